import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { jobsHost } from "../fetch/site.js";
import { items, OTHER, refused } from "../state/project.js";

async function board(t: TestContext) {
  const { call } = await jobsHost(t);
  const todos = (action: string, args = {}, who = {}) => call("taskTodos", { action, ...args }, who);
  const item = (given: string | object) => (typeof given === "string" ? { title: given, status: "pending" } : given);
  return {
    todos,
    stored: async () => (await todos("list")).todos,
    write: (list: (string | object)[], who = {}) => call("todo_write", { todos: list.map(item) }, who),
    update: (title: string, args = {}, who = {}) => call("todo_update", { title, ...args }, who),
  };
}

const ids = (todos) => todos.map(({ id }) => id);

test("both kinds of tool see one list, and a rewrite keeps ids, other fields and others' items", async (t) => {
  const { todos, stored, write, update } = await board(t);
  await todos("create", { todos: [{ content: "Plan", priority: "high" }, { content: "Drop" }] });
  const [theirs] = (await todos("create", items("Theirs"), OTHER)).todos;
  assert.deepEqual(ids((await update("Plan")).todos), ["todo-1", "todo-2"]);
  const result = await write(["New", { title: "plan", status: "done", notes: "easy" }]);
  assert.deepEqual(result.todos, [
    { id: "todo-4", title: "New", status: "pending" },
    { id: "todo-1", title: "plan", status: "done", notes: "easy" },
  ]);
  assert.deepEqual(result.removed, [{ id: "todo-2", title: "Drop" }]);
  assert.match(readFileSync(result.backup, "utf8"), /Drop/);
  const [added, untouched, plan] = await stored();
  assert.deepEqual([added.content, untouched, plan.priority, plan.status], ["New", theirs, "high", "completed"]);
  refused(await update("Theirs", { status: "done" }), /no todo of this session matches/);
});

test("an item that a peer has claimed, or that one which stays depends on, outlives a rewrite", async (t) => {
  const { todos, stored, write, update } = await board(t);
  await write(["Claimed", "Base", "Middle", "Loose"]);
  await todos("update", { todos: [{ id: "todo-3", depends_on: ["todo-2"] }] });
  await todos("create", { todos: [{ content: "Top", depends_on: ["todo-3"] }] }, OTHER);
  await todos("claim", { id: "todo-1" }, OTHER);
  const before = (await stored()).filter(({ id }) => id !== "todo-4");
  for (const list of [[], ["Claimed"], [{ title: "Claimed", status: "in_progress" }]]) {
    assert.deepEqual(ids((await write(list)).kept), ["todo-1", "todo-3", "todo-2"]);
    assert.deepEqual(await stored(), before);
  }
  refused(await update("Claimed", { status: "done" }), /todo-1 is claimed by/);
  await update("Claimed", { status: "done" }, OTHER);
  assert.equal((await write(["Claimed"])).todos[0].status, "done");
  assert.equal((await update("Claimed", { status: "pending" })).todos[0].status, "pending");
});

test("leaving out a claim on a peer's item gives it back, and an item in progress is a claim", async (t) => {
  const { todos, stored, write } = await board(t);
  await write(["Theirs"], OTHER);
  await todos("claim");
  assert.deepEqual(ids((await write([{ title: "Mine", status: "in_progress" }])).released), ["todo-1"]);
  assert.equal((await stored())[0].status, "pending");
  refused(await todos("claim", { id: "todo-2" }, OTHER), /claimed by/);
});

test("a near title says what it matched, and two close ones are an error that changes nothing", async (t) => {
  const { stored, write, update } = await board(t);
  await write(["Write the parser", "Fix test A", "Fix test B"]);
  for (const near of ["write teh parser", "parser"])
    assert.deepEqual((await update(near)).matched, { id: "todo-1", title: "Write the parser", exact: false });
  const before = await stored();
  refused(await update("Fix test", { status: "done" }), /"Fix test A" \(todo-2\), "Fix test B" \(todo-3\)/);
  refused(await update("write teh parser", { status: "done", fuzzy: false }), /no todo.*"Write the parser"/);
  refused(await update("Fix test A", { rename_to: "fix test b" }), /todo-3 has that title/);
  refused(await write(["Twice", "twice "]), /twice/);
  refused(await write([" "]), /todos.0.title.*empty/);
  assert.deepEqual(await stored(), before);
  assert.equal((await update("fix test a", { rename_to: "Mend", notes: "n" })).todos[1].notes, "n");
  assert.deepEqual((await update("todo-2", { notes: "" })).todos[1], {
    id: "todo-2",
    title: "Mend",
    status: "pending",
  });
});
