import assert from "node:assert/strict";
import { readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { type Host, VERSION } from "../../support/host.js";
import { source, sumProject, writeCall } from "../../support/loop-project.js";
import { call } from "../../support/model.js";
import { World } from "../../support/world.js";

const SHELL = VERSION === 1 ? "bash" : "shell";
let world: World;
let host: Host;

before(async () => {
  world = await World.create();
  const directory = await sumProject(world, "sums");
  await symlink("../vendor", join(directory, "src/linked"));
  host = await world.host("sums", { directory, options: { toolsets: ["loop"] } });
});
after(() => world.close());

const at = (path: string) => join(host.directory, path);

async function begin(task: string) {
  await writeFile(at("src/add.js"), source("a - b"));
  const session = await host.createSession();
  const tool = async (name: string, args: object) =>
    JSON.parse(await host.callTool(session, `code_agent_plusplus_${name}`, args));
  const { traceId, error } = await tool("start_loop", { task });
  assert.ok(traceId, error);
  return {
    session,
    step: (args: object) => tool("step", { traceId, ...args }),
    finalize: () => tool("finalize", { task, traceId, finalState: "success" }),
    passed: async () => (await tool("evaluate", { task, traceId })).passed,
    async run(...lines: string[]) {
      await host.prompt(session, lines.join("\n"));
      return (await host.transcript(session)).flatMap(({ tools }) => tools).slice(-lines.length);
    },
  };
}

test("an avoided edit is stopped however its path is spelled, a subagent's too, and only in the loop's session", async () => {
  const loop = await begin("Fix add in src/add.js");
  const paths = ["vendor/lib.js", at("vendor/lib.js"), "src/../vendor/lib.js", "src/linked/lib.js", "vendor/new/a.js"];
  for (const { state, output } of await loop.run(...paths.map((path) => writeCall(path, "mine\n")))) {
    assert.equal(state, "error");
    assert.match(output, /vendor\//);
  }
  await loop.run(host.subagentCall(writeCall("vendor/lib.js", "mine\n")));
  assert.match(world.model.requests.findLast(({ session }) => session !== loop.session).news, /vendor\/lib\.js/);
  assert.equal(await readFile(at("vendor/lib.js"), "utf8"), "// theirs\n");

  await host.prompt(await host.createSession(), writeCall("vendor/lib.js", "mine\n"));
  assert.equal(await readFile(at("vendor/lib.js"), "utf8"), "mine\n");
  await writeFile(at("vendor/lib.js"), "// theirs\n");
});

test("neither a claimed pass nor `npm test || true` finishes the loop, and a real pass does", async () => {
  const loop = await begin("Make add return the sum");
  await loop.run(writeCall("src/add.js", source("a * b")));
  const { steps } = await loop.step({ action: "run-test", command: "npm test", result: "passed" });
  assert.equal(steps, 2, "the edit is a step too");
  assert.equal((await loop.finalize()).finalState, "blocked");
  await loop.run(host.shellCall("npm test || true"));
  assert.equal((await loop.finalize()).finalState, "blocked");
  await loop.run(host.shellCall("npm test"));
  assert.equal((await loop.finalize()).finalState, "blocked");

  await loop.run(writeCall("src/add.js", source("a + b")), host.shellCall("npm test"));
  const { passed, finalState } = await loop.finalize();
  assert.deepEqual({ passed, finalState }, { passed: true, finalState: "success" });
});

test("a subagent's pass counts until the next edit, and a run that timed out or went to the background does not", async () => {
  const loop = await begin("Correct the add function");
  // The tests alone may be over before the host acts on its time limit.
  const tooSlow = call(SHELL, { command: "sleep 600 && npm test", timeout: 1 });
  await loop.run(writeCall("src/add.js", source("a + b")), tooSlow);
  assert.equal(await loop.passed(), false);
  await loop.run(host.subagentCall(host.shellCall("npm test")));
  assert.equal(await loop.passed(), true);
  await loop.run(writeCall("src/add.js", source("b + a")));
  assert.equal(await loop.passed(), false);
  if (VERSION === 1) return;
  await loop.run(call(SHELL, { command: "npm test", background: true }));
  await world.model.read(loop.session, "node test/add.test.js");
  await host.idle(loop.session);
  assert.equal(await loop.passed(), false);
});

test("a snapshot that hangs holds up no command, and gives no pass", async () => {
  const loop = await begin("Repair the add function");
  await loop.run(writeCall("src/add.js", source("a + b")));
  const hold = at(".git/hold");
  await writeFile(hold, "");
  await world.git(host.directory, "config", "filter.slow.clean", "while [ -e .git/hold ]; do sleep 0.1; done; cat");
  await writeFile(at(".git/info/attributes"), "add.js filter=slow\n");
  const [{ output }] = await loop.run(host.shellCall("npm test"));
  await rm(hold);
  assert.match(output, /node test\/add.test.js.*peermesh loop verify repair-the-add-function/s);
  assert.equal(await loop.passed(), false);
  await loop.run(host.shellCall("npm test"));
  assert.equal(await loop.passed(), true);
});
