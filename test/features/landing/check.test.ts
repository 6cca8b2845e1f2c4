import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CLI, launch } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { until } from "../../support/scratch.js";
import { createSandbox, write } from "./sandbox.js";

/** Succeeds unless the process whose pid is in that file still runs. */
const hasEnded = (file: string) => `! ps -o stat= -p "$(cat ${file})" | grep -v Z`;

test("a check that hangs, or prints without end, fails at the time limit", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n" });
  box.setOptions({ landTimeoutMs: 500 });
  for (const check of ["trap '' TERM; sleep 600", "yes"]) {
    const { cause, output } = await box.expectUntouched("failed", ["w", "--check", check]);
    assert.equal(cause, "did not end within 0.5 s");
    assert.ok(output.length <= 3000);
  }
});

test("a check that fails without the checkout's installed packages names the option that installs them", async (t) => {
  const box = createSandbox(t, { ".gitignore": "node_modules\n" });
  write(box.root, { "node_modules/ms": "\n" });
  box.branch("w", { w: "w\n" });
  const words = ["w", "--check", "cat node_modules/ms"];
  const { cause } = await box.expectUntouched("failed", words);
  assert.match(cause, /^exited with 1 in a worktree without node_modules .*option worktreeSetup/);
  box.setOptions({ worktreeSetup: "true" });
  assert.equal((await box.expectUntouched("failed", words)).cause, "exited with 1");
});

test("a second landing reuses the prepared tree, until the dependencies change", async (t) => {
  const box = createSandbox(t, { "a.txt": "a\n", ".gitignore": "deps\n.env\n", ".worktreeinclude": ".env\n" });
  write(box.root, { ".env": "KEY=1\n" });
  const log = join(box.home, "log");
  box.setOptions({
    worktreeSetup: `echo installed >>${log}; mkdir -p deps '[env]'; touch deps/x '[env]/y'; echo changed >a.txt`,
    landCheck: `cat deps/x '[env]/y' .env && grep -x a a.txt && [ ! -e litter ] && [ "$PEERMESH_PORT" ] &&
      touch litter && echo broken >a.txt`,
  });
  for (const [file, installs] of Object.entries({ one: 1, two: 1, "package.json": 2 })) {
    box.branch(file, { [file]: "{}\n" });
    await box.expect("landed", [file]);
    assert.equal(readFileSync(log, "utf8"), "installed\n".repeat(installs));
  }
  box.branch("last", { last: "\n" });
  box.setOptions({ worktreeSetup: "echo offline; exit 7", landCheck: "true" });
  assert.match((await box.expectUntouched("blocked", ["last"])).cause, /worktreeSetup.*exited with 7.*\noffline/);
});

test("the check is the project's test command, or an option of the nearest config", async (t) => {
  const box = createSandbox(t, { Makefile: "test:\n\t@echo from make; false\n" });
  const tree = box.branch("w", { w: "w\n" });
  const fail = (options = {}) => box.expectUntouched("failed", ["w", "--into", "main"], options);
  box.setOptions({ landCheck: ["npm", "test"], landChek: "" });
  const { check, stderr } = await fail();
  assert.equal(check, "make test");
  assert.match(stderr, /opencode.json: option "landCheck" must be a shell command.*\n.*nearest is "landCheck"/);
  box.setOptions({ landCheck: "echo global; false" });
  box.setOptions({ landCheck: "echo {env:WORD} {file:word}; false" }, box.root);
  box.setOptions({ landCheck: "true" }, tree);
  write(box.root, { word: "config\n" });
  assert.equal((await fail({ cwd: tree, more: { WORD: "project" } })).output, "project config");
  write(box.root, { "opencode.json": "{ plugin" });
  assert.match((await box.expectUntouched("blocked", ["w"])).cause, /opencode\.json/);
});

test("nothing of a killed landing's check is left when the next check starts", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n" });
  const pid = join(box.home, "pid");
  // A daemon, which leaves the check's session and so outlives it.
  const daemon = `require("child_process").spawn("sh", ["-c", "echo $$ >${pid}; exec sleep 60"], { detached: true })`;
  const check = `touch "$(git rev-parse --git-dir)/index.lock"; ${process.execPath} -e '${daemon}'`;
  const { child, done } = launch([process.execPath, CLI, "land", "w", "--check", check], box.env, { cwd: box.root });
  await until(() => existsSync(pid) && readFileSync(pid, "utf8"), "the check's daemon");
  child.kill("SIGKILL");
  await done;
  await box.expect("landed", ["w", "--check", hasEnded(pid)]);
});

test("what a check leaves running in the background ends with it, also in a server that lives on", async (t) => {
  const box = createSandbox(t);
  box.worker("w", { w: "w\n" });
  const pid = join(box.home, "pid");
  box.setOptions({ landCheck: `sleep 60 & echo $! >${pid}` });
  const { json } = await mcp(t, box.env, { cwd: box.root });
  assert.equal((await json("land_work", { agent_id: "w" })).status, "landed");
  await until(() => spawnSync("sh", ["-c", hasEnded(pid)]).status === 0, "the end of the background process");
});

test("Ctrl-C ends the check and changes nothing", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n" });
  const [before, started] = [box.snapshot(), join(box.home, "started")];
  const args = ["land", "w", "--check", `touch ${started}; sleep 600`];
  const { child, done } = launch([process.execPath, CLI, ...args], box.env, { cwd: box.root });
  await until(() => existsSync(started), "the check");
  child.kill("SIGINT");
  const { code, stdout } = await done;
  assert.deepEqual([code, stdout, box.snapshot()], [1, "blocked: the landing was interrupted.\n", before]);
});
