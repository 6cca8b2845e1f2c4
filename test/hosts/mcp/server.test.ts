import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { CLI, homeEnv, peermesh } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch, until } from "../../support/scratch.js";

const idOf = (text: string) => /Tracking ID: (\S+)/.exec(text)[1];
const named = (t, env, name: string) => mcp(t, env, { args: ["--name", name] });

async function pair(t) {
  const env = homeEnv(scratch(t));
  const [ann, bob] = await Promise.all([named(t, env, "ann"), named(t, env, "bob")]);
  const status = (message_id: string) => ann.call("peer_message_status", { message_id });
  return { env, ann, bob, status };
}

/** A client of the first protocol version, written out by hand so that a test decides on each line. */
async function bare(t, env, name: string) {
  const child = spawn(process.execPath, [CLI, "mcp", "--name", name], { env, cwd: env.HOME });
  t.after(() => child.kill());
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const answer = (id: number) => until(() => lines.find((line) => line.id === id), `answer ${id}`);
  const clientInfo = { name: "bare", version: "1" };
  send({ id: 0, method: "initialize", params: { protocolVersion: "2024-11-05", capabilities: {}, clientInfo } });
  assert.equal((await answer(0)).result.protocolVersion, "2024-11-05");
  const read = (id: number, args = {}) =>
    send({ id, method: "tools/call", params: { name: "read_messages", arguments: args } });
  return { child, send, answer, read };
}

test("the tools are those of the chosen toolsets, without workers, for a client of the newest protocol too", async (t) => {
  const env = homeEnv(scratch(t));
  const [all, state] = await Promise.all([
    mcp(t, env, { clientOptions: { versionNegotiation: { mode: "auto" } } }),
    mcp(t, env, { args: ["--toolsets", "state"] }),
  ]);
  assert.equal(all.client.getProtocolEra(), "modern");
  const names = all.tools.map(({ name }) => name);
  for (const name of ["send_message", "read_messages", "taskTodos", "reserve_files"])
    assert.ok(names.includes(name), name);
  assert.doesNotMatch(names.join(), /worker|spawn/);
  assert.doesNotMatch(state.tools.map(({ name }) => name).join(), /message/);
  await state.close();
  await peermesh(env, ["send", await all.name(), "Modern mail"]);
  assert.match(await all.call("read_messages"), /\nModern mail\n/);
  await assert.rejects(all.call("read_mesages"), /nearest are read_messages/);
  for (const call of [{ name: "send_message" }, { name: "taskTodos", arguments: { action: "eat" } }]) {
    assert.equal((await all.client.callTool(call)).isError, true);
  }
});

test("mail is delivered only by being read, once, and a waiting sender gets the reply as its result", async (t) => {
  const { ann, bob, status } = await pair(t);
  const sent = await ann.call("send_message", { to: "bob", message: "First" });
  assert.match(sent, /^queued/);
  assert.match(await bob.call("read_messages"), /another agent, not the user[\s\S]*\nFirst\n-+ END PEER TEXT/);
  await until(async () => /final: delivered/.test(await status(idOf(sent))), "delivery");
  const reading = bob.call("read_messages", { wait_seconds: 50 });
  const asking = ann.call("send_message", { to: "bob", message: "Port?", wait_seconds: 50 });
  const question = await reading;
  assert.doesNotMatch(question, /First/);
  const reply = await bob.call("send_message", { reply_to: /reply_to "([^"]+)"/.exec(question)[1], message: "8080" });
  assert.match(await asking, /\n8080\n/);
  await until(
    async () => /final: delivered/.test(await bob.call("peer_message_status", { message_id: idOf(reply) })),
    "the reply",
  );
  assert.equal(await ann.call("read_messages", { wait_seconds: 0.05 }), "No message came within 0.05 s.");
});

test("a cancelled read or wait loses nothing", async (t) => {
  const { ann, bob } = await pair(t);
  const stop = new AbortController();
  const calls = [
    ann.call("read_messages", { wait_seconds: 50 }, { signal: stop.signal }),
    ann.call("send_message", { to: "bob", message: "Port?", wait_seconds: 50 }, { signal: stop.signal }),
  ];
  const question = await bob.call("read_messages", { wait_seconds: 50 });
  stop.abort();
  await Promise.all(calls.map((call) => assert.rejects(call)));
  await ann.name();
  await bob.call("send_message", { reply_to: /reply_to "([^"]+)"/.exec(question)[1], message: "Late" });
  assert.match(await ann.call("read_messages", { wait_seconds: 50 }), /\nLate\n/);
});

test("a result that crossed its cancellation is given again, but only once, and the server ends with its input", async (t) => {
  const env = homeEnv(scratch(t));
  const { child, send, answer, read } = await bare(t, env, "bob");
  await peermesh(env, ["send", "bob", "Crossed"]);
  read(1);
  await answer(1);
  send({ method: "notifications/cancelled", params: { requestId: 1 } });
  read(2);
  assert.match((await answer(2)).result.content[0].text, /cancelled call[\s\S]*\nCrossed\n/);
  send({ method: "notifications/cancelled", params: { requestId: 2 } });
  read(3);
  assert.equal((await answer(3)).result.content[0].text, "No messages.");
  read(4, { wait_seconds: 600 });
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
});

test("mail that could not be written out waits for the next server", async (t) => {
  const env = homeEnv(scratch(t));
  const { child, read } = await bare(t, env, "bob");
  await peermesh(env, ["send", "bob", "Unwritten"]);
  child.stdout.destroy();
  await once(child.stdout, "close");
  read(1);
  await once(child, "exit");
  assert.match(await (await named(t, env, "bob")).call("read_messages"), /\nUnwritten\n/);
});

test("unnamed servers in one directory differ, and get their names and mail back in any order of kinds", async (t) => {
  const env = homeEnv(scratch(t));
  const start = (client: string) => mcp(t, env, { client });
  const first = await Promise.all(["claude", "claude", "codex"].map(start));
  const names = await Promise.all(first.map((one) => one.name()));
  assert.equal(new Set(names).size, 3);
  await Promise.all([first[1].close(), first[2].close()]);
  for (const n of [1, 2]) await first[0].call("send_message", { to: names[n], message: `For ${n}` });
  for (const [n, client] of [
    [2, "codex"],
    [1, "claude"],
  ] as const) {
    const again = await start(client);
    assert.equal(await again.name(), names[n]);
    assert.deepEqual((await again.call("read_messages")).match(/For \d/g), [`For ${n}`]);
  }
});

test("claims and reservations bind and show while their server lives, and are free once it is killed", async (t) => {
  const { ann, bob } = await pair(t);
  await bob.call("taskTodos", {
    action: "create",
    todos: [{ content: "Parser" }, { content: "Docs" }],
  });
  const take = (who) =>
    Promise.all([
      who.call("taskTodos", { action: "claim", id: "todo-1" }),
      who.call("reserve_files", { paths: ["src/a.ts"] }),
    ]);
  await ann.call("taskTodos", { action: "claim", id: "todo-2" });
  await ann.call("taskTodos", { action: "update", id: "todo-2", status: "completed" });
  assert.match(await bob.call("read_messages", { wait_seconds: 50 }), /I completed your todo-2/);
  await take(ann);
  for (const refusal of await take(bob)) assert.match(refusal, /"success":\s*false[\s\S]*ann/);
  assert.match(await bob.call("list_agents"), /"ann".*todo todo-1: Parser — reserved src\/a\.ts/);
  process.kill(ann.pid, "SIGKILL");
  await until(async () => (await bob.call("list_agents")).startsWith("0 peer"), "its death");
  for (const grant of await take(bob)) assert.doesNotMatch(grant, /"success":false/);
  assert.match(await bob.call("reserve_files", { action: "list" }), /src\/a\.ts/);
});

test("a bad flag or a taken name ends it with the cause, and nothing on standard output", async (t) => {
  const env = homeEnv(scratch(t));
  await named(t, env, "ann");
  for (const [args, code, cause] of [
    [["--toolsets", "mesh,lop"], 2, /--toolsets must be.*the nearest to "lop" is "loop"/],
    [["--name", "a/b"], 2, /--name is not usable/],
    [["--name", "ann"], 1, /"ann" is taken/],
  ] as const) {
    const run = await peermesh(env, ["mcp", ...args]);
    assert.deepEqual([run.code, run.stdout], [code, ""]);
    assert.match(run.stderr, cause);
  }
  assert.match(await (await mcp(t, { ...env, PEERMESH_NAME: "ann" })).name(), /^pm-/);
});
