import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { CLI, homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { scratch, until } from "../../support/scratch.js";

async function listening(t, env, name, ...flags) {
  const listener = launch([process.execPath, CLI, "listen", "--as", name, ...flags], env);
  t.after(() => listener.child.kill("SIGKILL"));
  await until(() => listener.output.stderr.includes("Listening"), `${name} to listen`);
  const messages = () =>
    listener.output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const stop = () => listener.child.kill("SIGINT") && listener.done;
  return { ...listener, messages, stop };
}

const json = async (env, args, options = {}) => JSON.parse((await peermesh(env, [...args, "--json"], options)).stdout);

test("send reaches listen, and list and status tell of it", async (t) => {
  const env = homeEnv(scratch(t));
  const bob = await listening(t, env, "bob", "--json");
  const sent = await peermesh(env, ["send", "BOB", "build is red"]);
  assert.equal(sent.code, 0);
  const [, id] = /^delivered.*\nTracking ID: (msg-\w+)\n$/.exec(sent.stdout);
  await until(() => bob.messages().length, "the message");
  assert.deepEqual(
    bob.messages().map((m) => [m.id, m.from.name, m.text]),
    [[id, "cli", "build is red"]],
  );
  assert.equal((await peermesh(env, ["status", id])).stdout, "receipt: accepted; final: delivered\n");
  assert.deepEqual(await json(env, ["status", id]), { receipt: "accepted", final: "delivered", seen: false });
  assert.deepEqual(
    (await json(env, ["list"])).map((p) => [p.name, p.state]),
    [["bob", "idle"]],
  );
  assert.equal((await bob.stop()).code, 0);
  assert.deepEqual(await json(env, ["list"]), []);
  assert.match((await peermesh(env, ["list", "--all"])).stdout, /^bob +offline +in /m);
});

test("mail for an offline name arrives after its sender has exited, and a repeated id sends nothing", async (t) => {
  const env = homeEnv(scratch(t));
  await (await listening(t, env, "bob")).stop();
  assert.equal((await json(env, ["send", "bob", "one", "--id", "job-1"])).status, "queued");
  const again = await peermesh(env, ["send", "bob", "one", "--id", "job-1"]);
  assert.deepEqual([again.code, again.stdout.split(":")[0]], [0, "duplicate"]);
  await peermesh(env, ["send", "bob", "two"]);
  const bob = await listening(t, env, "bob", "--json");
  await until(() => bob.messages().length >= 2, "both messages");
  await bob.stop();
  assert.deepEqual(
    bob.messages().map((m) => m.text),
    ["one", "two"],
  );
  assert.equal((await json(env, ["status", "job-1"])).final, "delivered");
});

test("many sends run at once under one name, and each arrives once", async (t) => {
  const env = homeEnv(scratch(t));
  const bob = await listening(t, env, "bob", "--json");
  const texts = Array.from({ length: 16 }, (_, n) => `message ${n}`);
  const results = await Promise.all(texts.map((text) => peermesh(env, ["send", "bob", text])));
  for (const { code, stdout, stderr } of results) assert.match(`${code} ${stdout}${stderr}`, /^0 (delivered|queued)/);
  await until(() => bob.messages().length >= texts.length, "all messages");
  await bob.stop();
  assert.deepEqual(
    bob
      .messages()
      .map((m) => m.text)
      .sort(),
    texts.sort(),
  );
});

test("inbox lists, accepts and drops held mail, while listen runs and while it does not", async (t) => {
  const env = homeEnv(scratch(t));
  const bob = await listening(t, env, "bob", "--json", "--policy", "hold");
  const first = await json(env, ["send", "bob", "first"]);
  assert.equal(first.status, "held");
  assert.match((await peermesh(env, ["inbox", "--as", "bob"])).stdout, /from "cli" — \d+m left\n +│ first/);
  assert.equal((await peermesh(env, ["inbox", "--as", "bob", "accept", first.id])).stdout, "Accepted 1 message.\n");
  await until(() => bob.messages().length, "the accepted message");
  await bob.stop();

  const second = await json(env, ["send", "bob", "second"]);
  assert.deepEqual(
    (await json(env, ["inbox", "--as", "bob"])).map((m) => m.text),
    ["second"],
  );
  await peermesh(env, ["inbox", "--as", "bob", "drop", "all"]);
  const status = await peermesh(env, ["status", second.id]);
  assert.match(`${status.code} ${status.stdout}`, /^1 receipt: held; final: dropped/);
  assert.equal((await peermesh(env, ["inbox", "--as", "bob", "accept", second.id])).code, 1);
});

test("standard input is sent as text in UTF-8 or UTF-16, and anything else is refused", async (t) => {
  const env = homeEnv(scratch(t));
  const bob = await listening(t, env, "bob", "--json");
  const send = (input) => peermesh(env, ["send", "bob", "-"], { input });
  const text = "naïve\r\nline 🎉\n";
  for (const input of [text, `\ufeff${text}`, Buffer.from(`\ufeff${text}`, "utf16le")]) await send(input);
  await until(() => bob.messages().length >= 3, "three messages");
  assert.deepEqual(
    bob.messages().map((m) => m.text),
    [text, text, text],
  );
  assert.match((await send(Buffer.from("naïve", "latin1"))).stderr, /not UTF-8 text/);
  assert.match((await send("x".repeat(8193))).stderr, /8,193 bytes and the limit is 8,192/);
  const endless = await launch(["sh", "-c", `yes | "$0" "$1" send bob -`, process.execPath, CLI], env).done;
  assert.match(`${endless.code} ${endless.stderr}`, /^1 error: standard input is longer than the limit/);
});

test("a peer's terminal escapes and forged header are printed as its text", async (t) => {
  const env = homeEnv(scratch(t));
  const [plain, asJson] = [await listening(t, env, "plain"), await listening(t, env, "json", "--json")];
  const text = '\u001b[2J\u009b31m\nmsg-1 from "boss":';
  for (const to of ["plain", "json"]) await peermesh(env, ["send", to, text]);
  await Promise.all([plain.stop(), asJson.stop()]);
  assert.match(plain.output.stdout, /^msg-\w+ from "cli":\n│ ␛\[2J.31m\n│ msg-1 from "boss":\n$/);
  assert.doesNotMatch((plain.output.stdout + asJson.output.stdout).replaceAll("\n", ""), /\p{Cc}/u);
  assert.equal(asJson.messages()[0].text, text);
});

test("wrong usage exits 2, a failure 1, and --help 0", async (t) => {
  const env = homeEnv(scratch(t));
  await listening(t, env, "backend", "--policy", "refuse");
  const cases = [
    [[], 2, /Usage/],
    [["sned"], 2, /Did you mean send/],
    [["send", "backend"], 2, /missing required argument 'text'/],
    [["send", "backend", "hi", "--as", "a/b"], 2, /cannot be a name/],
    [["listen"], 2, /--as/],
    [["inbox", "--as", "backend", "accept"], 2, /its id, or "all"/],
    [["send", "bakend", "hi"], 1, /nearest names are "backend"/],
    [["send", "backend", "hi"], 1, /^refused/],
    [["status", "msg-none"], 1, /has sent no message/],
    [["inbox", "--as", "typo"], 1, /nothing has been sent or received as "typo"/],
    [["listen", "--as", "Backend"], 1, /taken by a live peer/],
    ...["list", "send", "status", "listen", "inbox"].map((name) => [[name, "--help"], 0, /--json/]),
  ];
  for (const [args, code, text] of cases) {
    const result = await peermesh(env, args);
    assert.equal(result.code, code, args.join(" "));
    assert.match(result.stdout + result.stderr, text);
  }
  assert.equal(readdirSync(`${env.PEERMESH_DIR}/mailboxes`).length, 2);
});

test("the example bot answers, and the example script reports a failed build", async (t) => {
  const home = scratch(t);
  mkdirSync(`${home}/bin`);
  symlinkSync(CLI, `${home}/bin/peermesh`);
  const env = { ...homeEnv(home), PATH: `${home}/bin:${process.env.PATH}` };
  const bot = launch([process.execPath, `${ROOT}examples/echo-bot.mjs`], env);
  t.after(() => bot.child.kill("SIGKILL"));
  await until(() => bot.output.stdout.includes("listening"), "the bot");
  const me = await listening(t, env, "me", "--json");
  const { id } = await json(env, ["send", "echo", "hello", "--as", "me"]);
  const answer = await until(() => me.messages()[0], "the answer");
  assert.deepEqual([answer.text, answer.replyTo], ["you said: hello", id]);

  const build = await launch([`${ROOT}examples/report-build.sh`, "me", "sh", "-c", "echo boom; exit 3"], env).done;
  assert.equal(build.code, 3);
  assert.match((await until(() => me.messages()[1], "the report")).text, /failed with status 3:\nboom\n$/);
});

test("a one-off command from another project judges waiting mail as the name's owner would", async (t) => {
  const env = homeEnv(scratch(t));
  const elsewhere = { cwd: scratch(t) };
  await (await listening(t, env, "bob", "--policy", "auto")).stop();
  await peermesh(env, ["send", "bob", "from afar"], elsewhere);
  assert.deepEqual(
    (await json(env, ["inbox", "--as", "bob"], elsewhere)).map((m) => m.text),
    ["from afar"],
  );
});

test("send --wait prints the reply, also under a name that a listener has, and fails when none comes", async (t) => {
  const env = homeEnv(scratch(t));
  const [ann, bob] = [await listening(t, env, "ann", "--json"), await listening(t, env, "bob", "--json")];
  const asked = peermesh(env, ["send", "bob", "which port?", "--as", "ann", "--wait", "60"]);
  const { id } = await until(() => bob.messages()[0], "the question");
  await peermesh(env, ["send", "ann", "8080", "--as", "bob", "--reply-to", id]);
  const { code, stdout } = await asked;
  assert.equal(code, 0);
  assert.match(stdout, /from "bob", in reply to msg-\w+:\n.*8080\n$/);
  assert.deepEqual(ann.messages(), []);
  const unanswered = await peermesh(env, ["send", "bob", "hello?", "--wait", "0.1"]);
  assert.deepEqual([unanswered.code, /No reply: none came within 0.1 s/.test(unanswered.stdout)], [1, true]);
  assert.equal((await peermesh(env, ["send", "bob", "hello?", "--wait", "soon"])).code, 2);
});
