import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Host } from "../../support/host.js";
import { source, sumProject, writeCall } from "../../support/loop-project.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

/** While .git/hold exists, the test waits after it has read the source. */
const HELD_TEST = `import assert from "node:assert";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { add } from "../src/add.js";
assert.equal(add(2, 3), 5);
writeFileSync(".git/running", "");
while (existsSync(".git/hold")) await setTimeout(20);
`;
let world: World;
let host: Host;

const at = (path: string) => join(host.directory, path);

before(async () => {
  world = await World.create();
  const directory = await sumProject(world, "sums");
  await writeFile(join(directory, "test/add.test.js"), HELD_TEST);
  await world.git(directory, "commit", "--quiet", "--all", "--message", "Let the test wait");
  host = await world.host("sums", { directory, options: { toolsets: ["loop", "jobs"] } });
});
after(() => world.close());

async function begin(task: string) {
  await world.git(host.directory, "checkout", "--quiet", ".");
  await world.git(host.directory, "clean", "-fdq", "--exclude=.opencode");
  const session = await host.createSession();
  const tool = async (name: string, args: object) =>
    JSON.parse(await host.callTool(session, `code_agent_plusplus_${name}`, { task, ...args }));
  const { traceId } = await tool("start_loop", {});
  await host.prompt(session, writeCall("src/add.js", source("a + b")));
  return { session, finalize: () => tool("finalize", { traceId }) };
}

/** Runs the tests at the end of a chain, while another session does `breaking`. */
async function testWhile(session: string, breaking: string) {
  const peer = await host.createSession();
  await rm(at(".git/running"), { force: true });
  await writeFile(at(".git/hold"), "");
  const testing = host.prompt(session, call("Bash", { cmd: "touch .git/built && npm test", timeout: 120 }));
  await until(() => existsSync(at(".git/running")), "the test runs", 60_000);
  await host.prompt(peer, breaking);
  await rm(at(".git/hold"));
  await testing;
}

test("after a job with output_path, a peer's edit while the tests run still cancels the pass", async () => {
  const loop = await begin("Fix add in src/add.js");
  await host.prompt(loop.session, call("Run", { command: "true", output_path: "src/run.log", timeout: 60 }));
  await testWhile(loop.session, writeCall("src/add.js", source("a * b")));
  assert.equal((await loop.finalize()).finalState, "blocked");
  await host.prompt(loop.session, writeCall("src/add.js", source("a + b")));
  await host.prompt(loop.session, call("Bash", { cmd: "touch .git/built && npm test", timeout: 120 }));
  assert.equal((await loop.finalize()).finalState, "success");
});

test("a peer's shell command while the tests run cancels the pass", async () => {
  const loop = await begin("Make src/add.js return the sum of two numbers");
  await testWhile(loop.session, host.shellCall("echo 'export const add = () => 0;' > src/add.js"));
  const { finalState, findings } = await loop.finalize();
  assert.deepEqual([finalState, findings.map(({ kind }) => kind)], ["blocked", ["evidence"]]);
});

test("a peer's edit is no finding, but it hides none of the loop's own changes", async () => {
  const loop = await begin("Correct the arithmetic of add");
  const peer = await host.createSession();
  await host.prompt(loop.session, host.shellCall("echo mine > vendor/lib.js"));
  await host.prompt(peer, [writeCall("vendor/lib.js", "both\n"), writeCall("vendor/new.js", "one\n")].join("\n"));
  await host.prompt(peer, writeCall("vendor/new.js", "two\n"));
  const { findings } = await loop.finalize();
  assert.deepEqual(
    findings.flatMap(({ file }) => file ?? []),
    ["vendor/lib.js"],
  );
  await host.prompt(loop.session, host.shellCall("git checkout vendor/lib.js && npm test"));
  assert.equal((await loop.finalize()).finalState, "success");
});
