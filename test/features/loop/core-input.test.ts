import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { homeEnv, peermesh } from "../../support/cli.js";
import { scratch } from "../../support/scratch.js";
import { refused } from "../state/project.js";
import { BROKEN, FIXED, LOGIN, repo, sessionIn, started, TRACE } from "./repo.js";

test("no repository, an unknown base or trace, and a traceId that is a path each get a clear error", async (t) => {
  const nowhere = await sessionIn(scratch(t));
  refused(await nowhere.start(), /not in a git repository/);
  refused(await nowhere.start({ repo: "gone" }), /is not a folder/);
  assert.equal(await nowhere.active(), undefined);
  assert.deepEqual(readdirSync(nowhere.directory), []);
  const shop = await started(t);
  refused(await shop.start({ task: " " }), /task is empty/);
  for (const call of [shop.start, shop.evaluate, shop.repair, shop.finalize])
    for (const base of ["nope", "--all"]) refused(await call({ base }), /is no branch, tag or commit/);
  for (const call of [shop.step, shop.evaluate, shop.repair, shop.finalize]) {
    refused(await call({ traceId: "fix-login" }), /no trace "fix-login".*fix-login-timeout-bug/);
    for (const traceId of ["../x", "/tmp/x", "a\\b"]) refused(await call({ traceId }), /never a path/);
  }
});

test("binary files, renames and odd names are judged by their true paths", async (t) => {
  const shop = await started(t);
  const odd = ['a "b".txt', "-n", "line\nbreak", "日本語 [x]*.txt"];
  for (const name of odd) shop.write({ [`src/auth/${name}`]: name, [`vendor/${name}`]: Buffer.from([0, 255, 1]) });
  writeFileSync(Buffer.concat([Buffer.from(`${shop.directory}/src/auth/`), Buffer.from([0xff])]), "not UTF-8");
  shop.git("mv", "vendor/left.js", "src/auth/left.js");
  const expected = [...odd, "left.js"].map((name) => `forbidden vendor/${name}`);
  assert.deepEqual((await shop.found("policy")).sort(), expected.sort());
});

test("a whole loop leaves the content of .git as it was, and git sees nothing of ours", async (t) => {
  const shop = await repo(t);
  shop.git("update-index", "--split-index");
  shop.write({ [LOGIN]: FIXED, "src/auth/new.js": "export {};\n" });
  const status = shop.git("status", "--porcelain");
  const contents = () =>
    readdirSync(join(shop.directory, ".git"), { recursive: true, encoding: "utf8" })
      .map((name) => join(shop.directory, ".git", name))
      .map((path) => [path, statSync(path).isFile() && readFileSync(path, "hex")]);
  const before = contents();
  await shop.start();
  await shop.verify();
  assert.equal((await shop.finalize()).finalState, "success");
  assert.deepEqual(contents(), before);
  assert.equal(shop.git("status", "--porcelain"), status);
});

test("state is no change, committed or not, but the user's own files in .opencode are", async (t) => {
  const shop = await started(t, { ".opencode/.gitignore": "", ".opencode/state/todos.json": "[]" });
  await shop.observe("npm test", 0);
  shop.write({ ".opencode/state/todos.json": "[1]", ".opencode/state/notes.md": "x" });
  assert.deepEqual((await shop.evaluate()).findings, []);
  shop.write({ ".opencode/agent/a.md": "x" });
  assert.deepEqual(await shop.found("policy"), ["required .opencode/agent/a.md"]);
});

test("two worktrees with the same task keep their traces apart", async (t) => {
  const shop = await started(t);
  const top = join(scratch(t), "second");
  shop.git("worktree", "add", "-q", top);
  const second = await sessionIn(top, { sessionId: "ses_two" });
  assert.equal(await second.active(), undefined);
  assert.equal((await second.start()).resumed, false);
  await second.observe("npm test", 0);
  assert.deepEqual([(await second.evaluate()).passed, (await shop.evaluate()).passed], [true, false]);
  assert.equal(existsSync(join(top, ".opencode")), false);
});

test("repo may be a sub-folder or another repository, even one with no commit", async (t) => {
  const shop = await started(t, {}, { binding: true });
  assert.equal((await shop.start({ repo: "src/auth" })).resumed, true);
  const other = await sessionIn(scratch(t));
  other.git("init", "-q");
  other.write({ "login.js": FIXED });
  assert.equal((await other.evaluate()).passed, true);
  assert.deepEqual((await shop.start({ repo: other.directory })).requiredCommands, []);
  assert.equal((await shop.active()).workspace.root, other.directory);
});

test("a task that was never started is judged from where its branch left the base", async (t) => {
  const shop = await repo(t);
  shop.git("checkout", "-qb", "work");
  shop.write({ "vendor/left.js": "" });
  shop.git("commit", "-qam", "Work");
  assert.deepEqual(await shop.found("policy"), ["forbidden vendor/left.js"]);
  assert.deepEqual(await shop.found("policy", { base: "HEAD" }), []);
  refused(await shop.step(), /no trace/);
});

test("long tasks and tasks in any script get ids of their own, and parallel steps are all kept", async (t) => {
  const shop = await repo(t);
  const tasks = ["修复登录", "?!", `${"é ".repeat(99)}a`, `${"é ".repeat(99)}b`];
  const ids = await Promise.all(tasks.map(async (task) => (await shop.start({ task })).traceId));
  assert.equal(new Set(ids).size, tasks.length);
  for (const traceId of ids) {
    const results = await Promise.all([1, 2, 3].map(() => shop.step({ traceId, action: "edit" })));
    assert.deepEqual(results.map(({ steps }) => steps).sort(), [1, 2, 3]);
  }
});

test("peermesh loop verify exits as the commands do, and its pass is an observed one", async (t) => {
  const shop = await started(t, {}, { binding: true });
  const env = homeEnv(scratch(t));
  const verify = (traceId = TRACE) => peermesh(env, ["loop", "verify", traceId], { cwd: join(shop.directory, "src") });
  assert.match((await verify("../x")).stderr, /never a path/);
  shop.write({ [LOGIN]: BROKEN });
  const failed = await verify();
  assert.equal(failed.code, 1);
  assert.match(failed.stdout, /failed: npm test \(exit code 1/);
  shop.write({ [LOGIN]: FIXED });
  assert.equal((await verify()).code, 0);
  assert.equal((await shop.finalize()).finalState, "success");
});
