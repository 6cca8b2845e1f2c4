import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm, symlink } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { type Host, VERSION } from "../../support/host.js";
import { sumProject } from "../../support/loop-project.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const DENIED = /permission denied|rule which prevents/i;
const RULES = {
  bash: { "*": "allow", "touch denied*": "deny", "touch asked*": "ask", "echo * > kept*": "deny" },
  edit: { "locked.txt": "deny" },
  external_directory: { "*": "deny" },
};
const CONFIG = {
  1: {
    permission: { ...RULES, webfetch: "deny" },
    agent: { reader: { mode: "primary", permission: { bash: "deny" } } },
  },
  2: {
    permissions: Object.entries({ ...RULES, webfetch: { "*": "deny" } }).flatMap(([action, rules]) =>
      Object.entries(rules).map(([resource, effect]) => ({
        action: action.replace("bash", "shell"),
        resource,
        effect,
      })),
    ),
    agents: { reader: { mode: "primary", permissions: [{ action: "shell", resource: "*", effect: "deny" }] } },
  },
};
let world: World;
let host: Host;

before(async () => {
  world = await World.create();
  const directory = await sumProject(world, "rules");
  await mkdir(join(world.root, "outside"));
  host = await world.host("rules", { directory, options: { toolsets: "all" }, config: CONFIG[VERSION] });
});
after(() => world.close());

const at = (path: string) => join(host.directory, path);
const exists = (path: string) => existsSync(at(path));

/** Makes the calls in one turn, and gives their results. */
async function turn(session: string, calls: string[], agent?: string) {
  const results = async () => (await host.transcript(session)).flatMap(({ tools }) => tools);
  const known = (await results()).length;
  await host.prompt(session, calls.join("\n"), { agent });
  const outputs = (await results()).slice(known).map(({ output }) => output);
  assert.equal(outputs.length, calls.length, outputs.join("\n"));
  return outputs;
}

async function assertRefused(calls: string[], why = DENIED, agent?: string, session?: string) {
  const outputs = await turn(session ?? (await host.createSession()), calls, agent);
  for (const [index, output] of outputs.entries()) assert.match(output, why, `${calls[index]} gave ${output}`);
}

async function opened(tool: string, args: object) {
  const session = await host.createSession();
  const { task_id } = JSON.parse(await host.callTool(session, tool, args));
  const field = tool === "Run" ? "command" : "cmd";
  const typed = (line: string, wait_for_pattern?: string) =>
    call(tool, { task_id, [field]: line, wait_for_pattern, timeout: wait_for_pattern ? 60 : 3 });
  return { session, typed };
}

test("Bash gives the verdict of the host's own shell tool, line by line", async () => {
  const refused = [
    "touch denied",
    "true && touch denied",
    "false || touch denied; true",
    "true | touch denied",
    "true\ntouch denied &",
    'echo "$(touch denied)"',
    "echo `touch denied`",
    "x=$(touch denied)",
    "cat <(touch denied)",
    "cat <<END\n$(touch denied)\nEND",
    "for i in 1; do touch denied; done",
    "if true; then (touch denied); fi",
    "f() { touch denied; }; f",
    "case a in a) touch denied;; esac",
    "echo a > kept",
    "cd ../outside && true",
  ];
  const allowed = [
    "touch near",
    "echo 'a; touch denied'",
    "true # ; touch denied",
    "cat <<'END'\n$(touch denied)\nEND",
    "cd src && true",
  ];
  const lines = [...refused, ...allowed];
  const session = await host.createSession();
  const refusedBy = async (callOf: (line: string) => string) => {
    const outputs = await turn(session, lines.map(callOf));
    return lines.filter((_, index) => DENIED.test(outputs[index]));
  };
  assert.deepEqual(await refusedBy((line) => host.shellCall(line)), refused);
  await rm(at("near"));
  assert.deepEqual(await refusedBy((cmd) => call("Bash", { cmd, timeout: 60 })), refused);
  assert.deepEqual(["denied", "kept", "near"].map(exists), [false, false, true]);
});

test("Run starts no denied program, by itself or through a shell, and stays in the project", async () => {
  await assertRefused([
    call("Run", { command: "touch", args: ["denied"] }),
    call("Run", { command: "touch", args: ["denied file"] }),
    call("Run", { command: "sh", args: ["-ec", "true; touch denied"] }),
    call("Run", { command: "env", args: ["bash", "-c", "sh -c 'touch denied'"] }),
    call("Run", { command: "touch", args: ["made"], cwd: "../outside" }),
    call("Run", { command: "touch", args: ["../outside/made"] }),
    call("Bash", { cmd: "touch denied", interactive: true }),
  ]);
  await host.callTool(await host.createSession(), "Run", {
    command: "touch",
    args: ["not; touch denied"],
    timeout: 60,
  });
  assert.deepEqual(["denied", "denied file", "../outside/made", "not; touch denied"].filter(exists), [
    "not; touch denied",
  ]);
});

test("no part of a script that does not parse is run", async () => {
  await assertRefused([call("Bash", { cmd: "touch early\necho 'open" })], /cannot be checked.*unterminated/);
  assert.equal(exists("early"), false);
});

for (const [tool, args] of [
  ["Bash", { interactive: true }],
  ["Run", { command: "sh", run_in_background: true }],
] as const)
  test(`a denied line is not typed into a shell from ${tool}: alone, chained or split`, async () => {
    const { session, typed } = await opened(tool, args);
    const lines = ["touch denied", "true && touch denied", "touch \\", "denied", `typed-${tool}`];
    lines.push("for i in 1; do", "touch denied", `touch looped-${tool}`, "done");
    const outputs = await turn(session, [...lines.map((line) => typed(line)), typed("echo over", "over")]);
    assert.deepEqual(
      outputs.flatMap((output, index) => (DENIED.test(output) ? index : [])),
      [0, 1, 3, 6],
    );
    assert.deepEqual(["denied", `typed-${tool}`, `looped-${tool}`].map(exists), [false, true, true]);
  });

test("input for a program that is no shell is judged too, and need not be shell syntax", async () => {
  const { session, typed } = await opened("Run", { command: "cat", run_in_background: true });
  const [denied, plain] = await turn(session, [typed("touch denied"), typed("print(1))", "print")]);
  assert.match(denied, DENIED);
  assert.equal(JSON.parse(plain).output, "print(1))\n");
});

async function answered(reply: "once" | "always" | "reject", cmd: string, marker: string) {
  const session = await host.createSession();
  await host.prompt(session, call("Bash", { cmd, timeout: 60 }), { wait: false });
  const prompt = await until(async () => (await host.permissions(session))[0], "the permission prompt");
  assert.equal(exists(marker), false);
  await host.replyPermission(prompt, reply);
  await host.idle(session);
}

test("a chain prompts once, and a rejection runs none of it", async () => {
  const chain = "touch first; touch asked-1; touch asked-2";
  await answered("reject", chain, "first");
  assert.deepEqual(["first", "asked-1", "asked-2"].filter(exists), []);
  await answered("once", chain, "first");
  assert.deepEqual(["first", "asked-1", "asked-2"].map(exists), [true, true, true]);
});

test("output_path is refused where an edit would be, also through a link", async () => {
  await symlink("locked.txt", at("to-locked"));
  await symlink("../outside/out.txt", at("to-outside"));
  const writing = (output_path: string) => call("Run", { command: "echo", args: ["hello"], output_path, timeout: 60 });
  await assertRefused(["locked.txt", "to-locked", "../outside/out.txt", "to-outside"].map(writing));
  await assertRefused(
    [writing("planned.txt"), call("Python", { code: "1", output_path: "planned.txt" })],
    DENIED,
    "plan",
  );

  const holder = await host.createSession();
  await host.callTool(holder, "reserve_files", { paths: ["held.txt"], reason: "a rewrite" });
  await assertRefused([writing("held.txt")], /reserved by/);
  const looping = await host.createSession();
  await host.callTool(looping, "code_agent_plusplus_start_loop", { task: "Fix add in src/add.js" });
  await assertRefused([writing("vendor/out.txt")], /"success":false.*vendor\//, undefined, looping);
  assert.deepEqual(
    ["locked.txt", "../outside/out.txt", "planned.txt", "held.txt", "vendor/out.txt"].filter(exists),
    [],
  );

  await turn(holder, [writing("held.txt")]);
  assert.equal(await readFile(at("held.txt"), "utf8"), "hello\n");
});

test("fetch_url sends no request when webfetch is denied", async (t) => {
  let requests = 0;
  const server = createServer((_, response) => response.end(`${++requests}`)).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  await assertRefused([call("fetch_url", { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` })]);
  assert.equal(requests, 0);
});

// Last, because "always" lasts as long as the host.
test('"always" covers the like of a command, but gives no shell to an agent that has none', async () => {
  await answered("always", "touch asked-3", "asked-3");
  await host.callTool(await host.createSession(), "Run", { command: "touch", args: ["asked-4"], timeout: 60 });
  assert.equal(exists("asked-4"), true);
  const calls = [
    call("Run", { command: "touch", args: ["read"] }),
    call("Bash", { cmd: "touch read" }),
    call("Bash", { cmd: "> read" }),
    call("Bash", { cmd: "x=1" }),
    call("Bash", { interactive: true }),
    call("Python", { code: "open('read', 'w')" }),
  ];
  await assertRefused(calls, DENIED, "reader");
  assert.equal(exists("read"), false);
});
