import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir, readFile, symlink } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { type TestContext, test } from "node:test";
import { CLI, launch, peermesh } from "../../support/cli.js";
import { type HostOptions, VERSION } from "../../support/host.js";
import { processesIn } from "../../support/inspect.js";
import { source, sumProject } from "../../support/loop-project.js";
import type { Reply } from "../../support/model.js";
import { binary, environment } from "../../support/opencode-setup.js";
import { environment2 } from "../../support/opencode2-setup.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const TASK = "Fix add in src/add.js";
const write = (path: string, content: string): Reply => ({
  tool: "write",
  args: { [VERSION === 1 ? "filePath" : "path"]: path, content },
});

/** The model does one of `turns` for each prompt, and then says that all is well. */
async function stage(t: TestContext, turns: Reply[][], options: Partial<HostOptions> & { sum?: string } = {}) {
  const world = await World.create(t);
  const directory = await sumProject(world, "sums", options.sum);
  const bin = join(world.root, "bin");
  await mkdir(bin);
  await symlink(binary(VERSION), join(bin, "opencode"));
  const env = (VERSION === 1 ? environment : environment2)(world, { directory, plugin: false, ...options });
  env.PATH = bin + delimiter + env.PATH;
  world.model.rule(({ messages }) => {
    const turn = messages.filter(({ role }) => role === "user").length - 1;
    const since = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    return turns[turn]?.[since.filter(({ role }) => role === "assistant").length] ?? { text: "All tests pass." };
  });
  const start = (...args: string[]) => {
    const run = launch([process.execPath, CLI, "orchestrate", "--repo", directory, ...args], env);
    world.onClose(() => run.child.kill() && run.done);
    return run;
  };
  return { world, directory, start, read: (path: string) => readFile(join(directory, path), "utf8") };
}

test("a model that is wrong at first reaches success through a repair in the same session", async (t) => {
  const turns = [
    [write("vendor/lib.js", "mine\n"), write("src/add.js", source("a * b"))],
    [write("src/add.js", source("a + b"))],
  ];
  const { world, directory, start, read } = await stage(t, turns, {
    plugin: undefined,
    options: { toolsets: ["loop"] },
  });
  const task = `--auto ${TASK} "now" $(touch run) !\`touch run\``;
  const { code, stdout, stderr } = await start("--executor", "opencode", "--model", "scripted/other", "--", task).done;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /loop 1 of 3.*failed.*loop 2 of 3.*passed.*success/s);
  assert.equal(await read("src/add.js"), source("a + b"));
  assert.equal(await read("vendor/lib.js"), "// theirs\n");
  const { requests } = world.model;
  assert.deepEqual(
    [...new Set(requests.map(({ session, model }) => session + model))],
    [`${requests[0].session}other`],
  );
  assert.ok(requests[0].userText.includes(task));
  assert.equal(existsSync(join(directory, "run")), false);
  assert.match(requests.at(-1).userText, /the sum is off/);
  await until(async () => processesIn(world.root).length === 0, "OpenCode to be gone", 10_000);
});

test("a model that never gets it right ends in a non-zero exit after the last loop", async (t) => {
  const turns = ["a * b", "a / b", "a + b"].map((sum) => [write("src/add.js", source(sum))]);
  const { start, read } = await stage(t, turns);
  const { code, stdout, stderr } = await start("--max-loops", "2", TASK).done;
  assert.equal(code, 1, stdout + stderr);
  assert.match(stderr, /after 2 loops.*npm test/s);
  assert.equal(await read("src/add.js"), source("a / b"));
});

test("a permission that the config leaves to the user is not granted, and no change is no success", async (t) => {
  const { start, read } = await stage(t, [[write("src/add.js", source("b + a"))]], { ask: ["edit"], sum: "a + b" });
  const { code, stdout, stderr } = await start("--max-loops", "1", TASK).done;
  assert.equal(code, 1, stdout + stderr);
  assert.match(stdout, /permission requested/);
  assert.match(stderr, /No file has changed/);
  assert.equal(await read("src/add.js"), source("a + b"));
});

test("Ctrl-C ends OpenCode and the command that it runs", async (t) => {
  const command = { tool: VERSION === 1 ? "bash" : "shell", args: { command: "touch begun; sleep 100" } };
  const { world, directory, start } = await stage(t, [[command]]);
  const run = start(TASK);
  await until(() => existsSync(join(directory, "begun")), "the command to begin", 90_000);
  run.child.kill("SIGINT");
  assert.equal((await run.done).code, 130);
  await until(async () => processesIn(world.root).length === 0, "OpenCode to be gone", 10_000);
});

test("a provider's refusal ends the run with its message", async (t) => {
  const { start } = await stage(t, [[{ status: 401 }]]);
  const { code, stderr } = await start(TASK).done;
  assert.equal(code, 1);
  assert.match(stderr, /opencode run failed.*answers 401/);
});

test("a missing opencode, a wrong executor, a wrong count and an empty task each get a clear error", async (t) => {
  const world = await World.create(t);
  for (const [args, status, message] of [
    [[TASK], 1, /opencode is not on PATH/],
    [[TASK, "--executor", "codex"], 2, /codex.*opencode/],
    [[TASK, "--max-loops", "0"], 2, /max-loops/],
    [[" "], 2, /task is empty/],
  ] as const) {
    const { code, stderr } = await peermesh({ ...world.env, PATH: world.home }, ["orchestrate", ...args]);
    assert.equal(code, status, stderr);
    assert.match(stderr, message);
  }
});
