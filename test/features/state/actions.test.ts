import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { contents, items, OTHER, project, refused } from "./project.js";

const isTime = (value) => assert.equal(new Date(value).toISOString(), value);

/** The text of a backup, be it a file or a folder of files. */
function kept(path: string): string {
  if (statSync(path).isFile()) return readFileSync(path, "utf8");
  return readdirSync(path)
    .map((name) => kept(join(path, name)))
    .join("\n");
}

test("a new project reads as empty, and reading creates nothing", async (t) => {
  const p = await project(t);
  const { techStack, customNotes } = await p.context("getMemory");
  assert.deepEqual([techStack, customNotes], [{ languages: [], frameworks: [], databases: [] }, []]);
  assert.deepEqual(await p.context("getNotepad"), { content: "", updatedAt: null });
  assert.deepEqual(await p.context("getActiveModes"), { modes: [] });
  assert.deepEqual(await p.mode("get", { mode: "ralph" }), { mode: "ralph", state: null });
  assert.deepEqual(await p.mode("list"), { modes: [] });
  assert.deepEqual(await p.todos("list"), { todos: [], total: 0, pending: 0, in_progress: 0, completed: 0 });
  refused(await p.todos("get", { id: "todo-1" }), /todo-1/);
  assert.deepEqual(await p.artifacts("list", { skillName: "plan" }), { artifacts: [] });
  refused(await p.artifacts("load", { skillName: "plan" }), /plan/);
  assert.deepEqual(await p.call("getCommitMessage"), { message: null, savedAt: null, sessionId: null });
  assert.equal(await p.text("getSessionID"), "ses_one");
  assert.deepEqual(readdirSync(p.directory), []);
});

test("setMemory replaces all but createdAt", async (t) => {
  const p = await project(t);
  p.put("project-memory.json", { old: 1, createdAt: "2020-01-01T00:00:00.000Z" });
  await p.context("setMemory", { data: { fresh: 2, createdAt: "never" } });
  const { old, fresh, createdAt, updatedAt } = await p.context("getMemory");
  assert.deepEqual([old, fresh, createdAt], [undefined, 2, "2020-01-01T00:00:00.000Z"]);
  isTime(updatedAt);
});

test("updateMemory merges objects deeply and named items by name, appends notes, and removes on null", async (t) => {
  const p = await project(t);
  const update = (data) => p.context("updateMemory", { data });
  const languages = [{ name: "Go", version: "1", role: "api" }, { name: "C" }];
  await update({ techStack: { languages }, a: { b: 1, c: 2 }, tags: [1, 2], customNotes: [{ note: "one" }] });
  await update({ techStack: { languages: [{ name: "go ", version: "2" }, { name: "Go" }, { name: "Zig" }] } });
  await update({ a: { b: null, d: { e: 3, f: null } }, tags: [3], customNotes: [{ note: "two" }] });
  const memory = await p.context("getMemory");
  assert.deepEqual(memory.techStack.languages, [{ ...languages[0], version: "2" }, { name: "C" }, { name: "Zig" }]);
  assert.deepEqual([memory.a, memory.tags], [{ c: 2, d: { e: 3 } }, [3]]);
  assert.deepEqual(
    memory.customNotes.map(({ note }) => note),
    ["one", "two"],
  );
  for (const { timestamp } of memory.customNotes) isTime(timestamp);
});

test("an empty list erases no named items, and replaces any other list", async (t) => {
  const p = await project(t);
  await p.context("updateMemory", { data: { techStack: { databases: [{ name: "SQLite" }] }, tags: [1] } });
  await p.context("updateMemory", { data: { techStack: { languages: [{ name: "Go" }], databases: [] }, tags: [] } });
  const { techStack, tags } = await p.context("getMemory");
  assert.deepEqual([techStack.databases, tags], [[{ name: "SQLite" }], []]);
});

test("a project's first changes all succeed when they come at once", async (t) => {
  const p = await project(t);
  await Promise.all(Array.from({ length: 20 }, (_, n) => p.todos("create", items(`${n}`))));
  assert.equal((await p.todos("list")).total, 20);
});

test("a note given as bare text, or an empty list of notes, erases no note", async (t) => {
  const p = await project(t);
  for (const customNotes of [["one"], "two", { note: "three" }, []])
    await p.context("updateMemory", { data: { customNotes } });
  const notes = (await p.context("getMemory")).customNotes.map(({ note }) => note);
  assert.deepEqual(notes, ["one", "two", "three"]);
});

test("the notepad is replaced by a set, and an append starts on its own line", async (t) => {
  const p = await project(t);
  await p.context("appendNotepad", { data: { content: "gone" } });
  await p.context("setNotepad", { data: { content: "one" } });
  for (const content of ["two\n", "three"]) await p.context("appendNotepad", { data: { content } });
  const { content, updatedAt } = await p.context("getNotepad");
  assert.match(content, /^one\ntwo\nthree\n?$/);
  assert.equal(p.read("notepad.md"), content);
  isTime(updatedAt);
});

test("clearContext empties memory and notepad, stops the modes, and keeps a backup", async (t) => {
  const p = await project(t);
  await p.context("updateMemory", { data: { fact: "remembered" } });
  await p.context("setNotepad", { data: { content: "jotted" } });
  await p.mode("start", { mode: "ralph" });
  await p.todos("create", items("stays"));
  const { backup } = await p.context("clearContext");
  await p.context("clearContext");
  for (const word of [/remembered/, /jotted/, /ralph|started_at/]) assert.match(kept(backup), word);
  assert.equal((await p.context("getMemory")).fact, undefined);
  assert.equal((await p.context("getNotepad")).content, "");
  assert.equal((await p.mode("get", { mode: "ralph" })).state.active, false);
  assert.deepEqual(contents(await p.todos("list")), ["stays"]);
});

test("a mode starts, merges shallowly, stops and keeps its file", async (t) => {
  const p = await project(t);
  const mode = "ralph";
  const { success, state } = await p.mode("start", { mode, data: { max_iterations: 5, deep: { a: 1 } } });
  assert.deepEqual([success, state.active, state.max_iterations, state.session_id], [true, true, 5, "ses_one"]);
  const active = { modes: [{ name: mode, active: true, startedAt: state.started_at }] };
  assert.deepEqual(await p.context("getActiveModes"), active);
  const updated = await p.mode("update", { mode, data: { iteration: 2, deep: { b: 2 } } });
  assert.deepEqual([updated.state.iteration, updated.state.deep, updated.state.max_iterations], [2, { b: 2 }, 5]);
  const stopped = await p.mode("stop", { mode });
  isTime(stopped.state.completed_at);
  assert.deepEqual(JSON.parse(p.read("ralph-state.json")), stopped.state);
  assert.deepEqual(await p.mode("list"), { modes: [{ name: mode, active: false, state: stopped.state }] });
  assert.deepEqual(await p.context("getActiveModes"), { modes: [] });
  assert.ok(!(await p.mode("start", { mode })).state.completed_at);
  refused(await p.mode("update", { mode: "unknown", data: { iteration: 1 } }), /unknown/);
});

test("a live session's mode is taken only by force, and an ended session's freely", async (t) => {
  const p = await project(t);
  const mode = "ralph";
  await p.mode("start", { mode, data: { session_id: "ses_fake" } });
  refused(await p.mode("start", { mode }, OTHER), /ses_one.*force/s);
  const { state } = await p.mode("start", { mode, data: { force: true } }, OTHER);
  assert.deepEqual([state.session_id, state.force], ["ses_two", undefined]);
  refused(await p.mode("start", { mode }), /ses_two/);
  await p.close();
  const next = await project(t, p.top);
  assert.equal((await next.mode("start", { mode })).state.session_id, "ses_one");
});

test("todos are added, changed, counted and never share an id", async (t) => {
  const p = await project(t);
  const [first] = (await p.todos("create", items("a"))).todos;
  assert.deepEqual([first.id, first.status, first.priority], ["todo-1", "pending", "medium"]);
  for (const time of [first.created_at, first.updated_at]) isTime(time);
  const more = [
    { content: "b", status: "done", priority: "high" },
    { content: "c", status: "cancelled" },
  ];
  assert.deepEqual(contents(await p.todos("create", { todos: more })), ["b", "c"]);
  const { todos, ...counts } = await p.todos("update", { id: "todo-1", status: "in_progress" });
  assert.deepEqual([todos.length, counts], [1, { total: 3, pending: 0, in_progress: 1, completed: 1 }]);
  await p.todos("update", { todos: [{ id: "todo-2", content: "B" }] });
  const [second, ...rest] = (await p.todos("get", { id: "todo-2" })).todos;
  assert.deepEqual([second.content, second.status, second.priority, rest], ["B", "completed", "high", []]);
  refused(await p.todos("update", { id: "todo-9", status: "done" }), /todo-9/);
  assert.equal((await p.todos("clear")).total, 0);
  assert.equal((await p.todos("create", items("d"))).todos[0].id, "todo-4");
});

test("clear spares a live session's todos, says so, and keeps a backup", async (t) => {
  const p = await project(t);
  await p.todos("create", items("mine"));
  await p.todos("create", items("theirs"), OTHER);
  const result = await p.todos("clear");
  assert.deepEqual(contents(result), ["theirs"]);
  assert.match(JSON.stringify({ ...result, todos: [] }), /spared|kept/i);
  assert.match(kept(result.backup), /mine/);
  await p.close();
  assert.equal((await (await project(t, p.top)).todos("clear")).total, 0);
});

test("a session loads its own artifact, else the newest, and deletes only its own", async (t) => {
  const p = await project(t);
  const skillName = "plan";
  const save = async (artifact, age, context = {}, filename = undefined) => {
    const { path } = await p.artifacts("save", { skillName, artifact, filename }, context);
    utimesSync(path, 2000 - age, 2000 - age);
    return path;
  };
  const load = async (filename, context = {}) => (await p.artifacts("load", { skillName, filename }, context)).data;
  assert.equal(await save({ by: 1 }, 3), p.stateFile("artifacts/plan/ses_one/artifact.json"));
  await save({ by: 2 }, 2, OTHER);
  await save("# Notes\n", 1, OTHER, "notes.md");
  assert.deepEqual(await load("artifact.json"), { by: 1 });
  assert.deepEqual(await load("artifact.json", { sessionID: "ses_three" }), { by: 2 });
  assert.equal(await load(undefined, { sessionID: "ses_three" }), "# Notes\n");
  const { artifacts } = await p.artifacts("list", { skillName });
  assert.deepEqual(artifacts.map(({ name }) => name).sort(), ["artifact.json", "artifact.json", "notes.md"]);
  for (const { path, size } of artifacts) assert.equal(statSync(path).size, size);
  refused(await p.artifacts("delete", { skillName, filename: "notes.md" }), /notes\.md/);
  assert.equal((await p.artifacts("delete", { skillName })).success, true);
  assert.deepEqual(await load("artifact.json"), { by: 2 });
});

test("each session has one commit message, kept byte for byte", async (t) => {
  const p = await project(t);
  for (const commitMessage of ["\ufeff Fix `$(x)`\r\n\r\n\tü 🙂 \n\n", '{"a":1}', "123"]) {
    const { success, savedAt } = await p.call("saveCommitMessage", { commitMessage });
    assert.equal(success, true);
    assert.deepEqual(await p.call("getCommitMessage"), { message: commitMessage, savedAt, sessionId: "ses_one" });
  }
  assert.equal((await p.call("getCommitMessage", {}, OTHER)).message, null);
});

test("the tools work on a host that adds progress, and on one that gives only a session id", async (t) => {
  const p = await project(t);
  const bare = { abort: undefined, directory: undefined, worktree: undefined, metadata: undefined, ask: undefined };
  for (const [n, context] of [bare, { progress() {} }].entries()) {
    assert.equal((await p.todos("create", items("a"), context)).total, n + 1);
    assert.equal((await p.mode("start", { mode: `m${n}` }, context)).success, true);
    assert.equal((await p.context("setNotepad", { data: { content: "a" } }, context)).success, true);
    assert.equal((await p.artifacts("save", { skillName: "s", artifact: {} }, context)).success, true);
    assert.equal((await p.call("saveCommitMessage", { commitMessage: "a" }, context)).success, true);
  }
});
