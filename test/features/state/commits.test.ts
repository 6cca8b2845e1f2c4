/** A completed todo's code reaches whoever claims a todo that depends on it. All on real git. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { pathToFileURL } from "node:url";
import { readTodos } from "../../../src/features/monitor/watch-view.js";
import { StateFolder, summarizeState } from "../../../src/features/state/actions.js";
import { markLanded } from "../../../src/features/state/todos/commits.js";
import { Queue } from "../../../src/project/worktrees/queue.js";
import { writeRecord } from "../../../src/project/worktrees/record.js";
import { Repository } from "../../../src/project/worktrees/repository.js";
import { buildRelease, skip } from "../../compat/release.js";
import { CLI, homeEnv } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";
import { git } from "./project.js";

// The machine's own git config, with its identity, must not decide a result.
Object.assign(process.env, { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" });

/** The board has todo-1, todo-2 that depends on it, todo-3 that depends on todo-2, and todo-4 that stands alone. */
async function setUp(t: TestContext) {
  const top = scratch(t);
  const root = join(top, "project");
  git(top, "init", "-q", "-b", "main", root);
  const options = { storageDir: join(top, "mesh"), toolsets: ["mesh", "state", "jobs"] };
  const host = await standIn({ directory: root, options });
  t.after(() => host.close());
  const enter = (directory: string, name: string) => {
    const call = (tool: string, args: object, more = {}) =>
      host.call(tool, args, { sessionID: `ses_${name}`, directory, worktree: directory, ...more });
    const run = (...args: string[]) => git(directory, ...args).trim();
    const write = (file: string, text = file) => writeFileSync(join(directory, file), `${text}\n`);
    const update = (id: string, status: string) => call("taskTodos", { action: "update", id, status });
    return {
      directory,
      call,
      run,
      write,
      update,
      read: (file: string) => existsSync(join(directory, file)) && readFileSync(join(directory, file), "utf8").trim(),
      commit(file: string, text = file) {
        write(file, text);
        run("add", "--", file);
        run("commit", "-qm", file);
        return run("rev-parse", "HEAD");
      },
      claim: (id: string, more = {}) => call("taskTodos", { action: "claim", id }, more),
      complete: async (id: string) => (await update(id, "completed")).todos[0],
      get: async (id: string) => (await call("taskTodos", { action: "get", id })).todos[0],
    };
  };
  const user = enter(root, "lead");
  user.commit("shared", "base");
  const addWorktree = async (name: string, isWorker = true) => {
    user.run("worktree", "add", "-q", "-b", `peermesh/${name}`, join(top, name));
    const record = { worker: name, sessionId: `ses_${name}`, target: "main" };
    if (isWorker) await writeRecord(join(root, ".git/worktrees", name), record);
    return enter(join(top, name), name);
  };
  const [a, b] = [await addWorktree("a"), await addWorktree("b")];
  const needs = [[], ["1"], ["2"], []];
  const todos = needs.map((depends_on, n) => ({ id: `${n + 1}`, content: `step ${n + 1}`, depends_on }));
  await a.call("taskTodos", { action: "create", todos });
  const [folder, repository] = [await StateFolder.of(root), await Repository.open(root)];
  const mark = (name: string) => markLanded(folder, repository, { branch: `peermesh/${name}`, target: "main" });
  const land = (name: string) => {
    user.run("merge", "-q", "--no-ff", "--no-edit", `peermesh/${name}`);
    return mark(name);
  };
  return { user, a, b, addWorktree, folder, repository, options, mark, land };
}

function assertMerged(result, ...ids: string[]) {
  assert.deepEqual([result.warning, result.merged ?? [], result.todos[0].status], [undefined, ids, "in_progress"]);
}

function assertWarned(result, warning: RegExp) {
  assert.equal(result.todos[0].status, "in_progress");
  assert.match(result.warning, warning);
}

test("a claim merges the commit, with merge.ff=only, no identity, and a landing that holds the queue", async (t) => {
  const { user, a, b, repository } = await setUp(t);
  user.run("config", "merge.ff", "only");
  user.run("config", "user.useConfigOnly", "true");
  const [main, commit, own] = [user.run("rev-parse", "HEAD"), a.commit("one"), b.commit("own")];
  const done = await a.complete("1");
  assert.deepEqual([done.status, done.commit, done.landed], ["completed", commit, false]);
  assertMerged(await Queue.run(repository, t.signal, () => b.claim("2")), "todo-1");
  assertMerged(await b.claim("2"));
  assert.deepEqual(
    [b.read("one"), b.run("log", "-1", "--format=%P"), b.run("status", "-s")],
    ["one", `${own} ${commit}`, ""],
  );
  assert.deepEqual([user.run("rev-parse", "HEAD"), user.read("one")], [main, false]);
});

test("the merge of a claim runs no git hook", async (t) => {
  const { user, a, b } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  const hooks = scratch(t);
  for (const name of ["reference-transaction", "post-index-change"])
    writeFileSync(join(hooks, name), `#!/bin/sh\ntouch "${hooks}/ran"\n`, { mode: 0o755 });
  user.run("config", "core.hooksPath", hooks);
  assertMerged(await b.claim("2"), "todo-1");
  assert.equal(existsSync(join(hooks, "ran")), false);
  b.commit("own");
  assert.equal(existsSync(join(hooks, "ran")), true);
});

test("work that is uncommitted at completion brings a warning, and comes once it is committed", async (t) => {
  const { a, b } = await setUp(t);
  a.commit("one");
  a.write("late");
  await a.complete("1");
  await a.claim("4");
  assertWarned(await b.claim("2"), /todo-1 .* not committed in .*\/a: late\./);
  assert.equal(b.read("one"), "one");
  a.commit("late");
  assertMerged(await b.claim("2"), "todo-1");
  assert.equal(b.read("late"), "late");
});

test("stashed work is neither brought nor landed, until the todo is completed again without it", async (t) => {
  const { a, b, mark } = await setUp(t);
  a.write("shared", "changed");
  await a.complete("1");
  a.run("stash");
  await mark("a");
  assert.equal((await a.get("1")).landed, false);
  assertWarned(await b.claim("2"), /never reached its branch: shared/);
  await a.complete("1");
  assertMerged(await b.claim("2"));
});

test("repairs and amends come along, but not the half of the worker's next todo", async (t) => {
  const { a, b, addWorktree } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  a.write("one", "amended");
  a.run("commit", "-qa", "--amend", "--no-edit");
  a.commit("repair");
  assertMerged(await b.claim("2"), "todo-1");
  assert.deepEqual([b.read("one"), b.read("repair")], ["amended", "repair"]);
  await b.complete("2");
  await b.claim("4");
  b.commit("half");
  const c = await addWorktree("c");
  assertMerged(await c.claim("3"), "todo-2", "todo-1");
  assert.deepEqual([c.read("repair"), c.read("half")], ["repair", false]);
});

test("a repair made during the next todo comes once it has landed", async (t) => {
  const { a, b, land } = await setUp(t);
  a.commit("one", "broken");
  await a.complete("1");
  await a.claim("4");
  a.commit("one", "repaired");
  assertMerged(await b.claim("2"), "todo-1");
  assert.equal(b.read("one"), "broken");
  await land("a");
  assertMerged(await b.claim("2"), "todo-1");
  assert.equal(b.read("one"), "repaired");
});

test("a dependency that was cleared from the board brings a warning", async (t) => {
  const { a, b } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  await b.call("taskTodos", { action: "create", todos: [{ content: "later", depends_on: ["1"] }] });
  assert.equal((await a.call("taskTodos", { action: "clear" })).removed, 4);
  assertWarned(await b.claim("5"), /code of todo-1 may be missing here/);
});

test("a dependency's own dependencies come too, also past a cancelled one", async (t) => {
  const { a, b } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  await a.update("2", "cancelled");
  assertMerged(await b.update("3", "in_progress"), "todo-1");
  assert.equal(b.read("one"), "one");
});

test("each unsafe merge leaves the claimant as it was, and says why and how to get the code", async (t) => {
  const { user, a, b, addWorktree } = await setUp(t);
  a.commit("secret");
  const commit = a.commit("shared", "theirs");
  await a.complete("1");
  const expectRefusal = async (who, cause: RegExp, context = {}) => {
    const readState = () => [who.run("rev-parse", "HEAD"), who.run("status", "-s"), who.read("shared")];
    const before = readState();
    const result = await who.claim("2", context);
    assertWarned(result, cause);
    assert.ok(result.warning.endsWith(`\`git merge --no-edit --ff ${commit}\`.`));
    assert.deepEqual(readState(), before);
    await who.update("2", "pending");
  };
  await expectRefusal(user, /user's own/);
  await expectRefusal(await addWorktree("mine", false), /user's own/);
  await expectRefusal(b, /may not edit/, { ask: () => Promise.reject(new Error("denied")) });
  writeFileSync(join(user.directory, ".git/info/exclude"), "secret\n");
  b.write("secret", "ignored");
  await expectRefusal(b, /would overwrite secret/);
  rmSync(join(b.directory, "secret"));
  b.run("switch", "-qc", "release");
  await expectRefusal(b, /not on its own branch/);
  b.run("switch", "-q", "peermesh/b");
  b.commit("own");
  user.run("config", "commit.gpgsign", "true");
  user.run("config", "gpg.program", "false");
  await expectRefusal(b, /gpg failed/);
  user.run("config", "commit.gpgsign", "false");
  b.write("shared", "ours");
  await expectRefusal(b, /uncommitted changes in shared/);
  b.commit("shared", "ours");
  await expectRefusal(b, /conflicts with your branch in shared/);
});

test("a todo completed in the user's checkout gives its commit, and has nothing to land", async (t) => {
  const { user, b } = await setUp(t);
  user.commit("one");
  user.write("shared", "draft");
  assert.equal((await user.complete("1")).landed, undefined);
  assertMerged(await user.claim("2"));
  await user.update("2", "pending");
  assertWarned(await b.claim("2"), /not committed in .*project: shared\./);
  assert.deepEqual([b.read("one"), user.read("shared")], ["one", "draft"]);
});

test("a lead that completes a worker's todo records the worker's commit, and whether it has landed", async (t) => {
  const { user, a, land } = await setUp(t);
  await a.claim("1");
  const commit = a.commit("one");
  const first = await user.complete("1");
  assert.deepEqual([first.commit, first.landed], [commit, false]);
  await a.claim("4");
  a.commit("four");
  await land("a");
  assert.equal((await user.complete("4")).landed, true);
});

test("every view shows completed and landed apart, and only git makes a todo landed", async (t) => {
  const { user, a, folder, mark, land } = await setUp(t);
  a.commit("one");
  await a.call("todo_update", { title: "step 1", status: "done" });
  await mark("a");
  await a.call("taskTodos", { action: "update", todos: ["1", "4"].map((id) => ({ id, landed: true })) });
  const readViews = async () => {
    const { completed, landed } = await user.call("taskTodos", { action: "list" });
    const { title, rows } = await readTodos(folder, async () => undefined);
    const [item] = (await a.call("todo_update", { title: "step 1" })).todos;
    const isNoted = /have not landed.*todo-1/.test(await summarizeState(folder, "ses_a"));
    return [completed, landed, title, rows.length, item.landed, isNoted];
  };
  assert.deepEqual(await readViews(), [1, 0, "Todos: 3 open, 1 completed, 0 landed", 4, false, true]);
  await land("a");
  const stored = await folder.text("todos.json");
  await mark("a");
  assert.deepEqual(await folder.text("todos.json"), stored);
  assert.deepEqual(await readViews(), [1, 1, "Todos: 3 open, 1 completed, 1 landed", 3, true, false]);
  const [reopened] = (await a.update("1", "pending")).todos;
  assert.deepEqual([reopened.commit, reopened.landed], [undefined, undefined]);
  const commit = a.commit("again");
  const again = await a.complete("1");
  assert.deepEqual([again.commit, again.landed], [commit, false]);
});

test("a dependency lands with the branch that merged it, and discarded work never lands", async (t) => {
  const { a, b, mark, land } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  await b.claim("2");
  b.commit("two");
  await b.complete("2");
  await land("b");
  a.commit("four");
  await a.complete("4");
  a.run("reset", "-q", "--hard", "HEAD~");
  await mark("a");
  const { todos } = await a.call("taskTodos", { action: "list", status: "completed" });
  assert.deepEqual(
    todos.map(({ landed }) => landed),
    [true, true, false],
  );
});

for (const [how, isMarked, isPruned, warning] of [
  ["squashed by hand", false, false],
  ["squashed, landed and pruned", true, true],
  ["squashed by hand and pruned", false, true, /no longer in the repository/],
] as const) {
  test(`a dependency that was ${how} ${warning ? "brings a warning" : "comes from the target"}`, async (t) => {
    const { user, a, b, mark } = await setUp(t);
    a.commit("one");
    await a.complete("1");
    a.commit("repair");
    user.run("merge", "-q", "--squash", "peermesh/a");
    user.run("commit", "-qm", "squash");
    if (isMarked) await mark("a");
    if (isPruned) {
      user.run("worktree", "remove", a.directory);
      user.run("branch", "-D", "peermesh/a");
      user.run("prune", "--expire=now");
    }
    const result = await b.claim("2");
    if (warning) return assertWarned(result, warning);
    assertMerged(result, "todo-1");
    assert.equal(b.run("rev-parse", "HEAD"), user.run("rev-parse", "HEAD"));
  });
}

test("the checklist records a commit and brings one, as the board does", async (t) => {
  const { a, b } = await setUp(t);
  await b.claim("1");
  b.commit("one");
  await b.call("todo_write", { todos: [{ title: "step 1", status: "done" }] });
  const result = await a.call("todo_update", { title: "step 2", status: "in_progress" });
  assert.deepEqual([result.merged, a.read("one")], [["todo-1"], "one"]);
});

test("the last release keeps our fields, and a todo that it completes again is not landed", { skip }, async (t) => {
  const { a, b, options, land } = await setUp(t);
  a.commit("one");
  await a.complete("1");
  await land("a");
  const { default: plugin } = await import(pathToFileURL(join(buildRelease(), "dist/server.js")).href);
  // A process serves a directory once, so the old release works in a worktree.
  const { directory } = a;
  const answer = async (data: unknown) => ({ data, response: new Response() });
  const client = {
    app: { log: answer },
    tui: { showToast: answer },
    session: { get: ({ path }) => answer({ id: path.id }) },
  };
  const old = await plugin.server({ client, directory, worktree: directory }, { storageDir: `${options.storageDir}2` });
  t.after(() => old.dispose());
  const context = { sessionID: "ses_old", directory, worktree: directory, abort: t.signal };
  const update = async (id: string, status: string) =>
    JSON.parse(await old.tool.taskTodos.execute({ action: "update", id, status }, context));
  assert.equal((await update("4", "cancelled")).completed, 1);
  assert.equal((await a.get("1")).landed, true);
  await update("1", "pending");
  await update("1", "completed");
  assert.equal((await a.get("1")).landed, undefined);
  assertWarned(await b.claim("2"), /todo-1 has no recorded commit/);
});

test("over MCP a claim brings the code, and peermesh land marks both todos", async (t) => {
  const { user, a, b } = await setUp(t);
  const env = homeEnv(scratch(t));
  for (const key of ["name", "email"]) user.run("config", `user.${key}`, "test");
  a.commit("one");
  await a.complete("1");
  const { json } = await mcp(t, env, { cwd: b.directory });
  assertMerged(await json("taskTodos", { action: "claim" }), "todo-1");
  b.write("two");
  await json("taskTodos", { action: "update", id: "2", status: "completed" });
  execFileSync(process.execPath, [CLI, "land", "b"], { cwd: user.directory, env });
  const { completed, landed } = await json("taskTodos", { action: "list" });
  assert.deepEqual([completed, landed, user.read("one"), user.read("two")], [2, 2, "one", "two"]);
  assert.equal((await user.get("2")).commit, user.run("rev-parse", "HEAD^2"));
});
