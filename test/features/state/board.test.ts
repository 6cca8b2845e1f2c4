import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { readClaims, releaseClaims, StateFolder } from "../../../src/features/state/actions.js";
import { peermesh } from "../../support/cli.js";
import { contents, items, OTHER, project, refused } from "./project.js";

const step = (id: string, ...depends_on: string[]) => ({ id, content: `step ${id}`, depends_on });

test("claim takes ready todos by priority and then age, and says why none is left", async (t) => {
  const p = await project(t);
  refused(await p.todos("claim"), /none is pending/);
  const todos = [
    { content: "low", priority: "low" },
    { content: "first" },
    { content: "second" },
    { content: "blocked", priority: "high", depends_on: ["todo-1"] },
    { content: "high", priority: "high" },
  ];
  await p.todos("create", { todos });
  for (const content of ["high", "first", "second", "low"])
    assert.deepEqual(contents(await p.todos("claim")), [content]);
  refused(await p.todos("claim", {}, OTHER), /todo-5 is claimed by/);
  refused(await p.todos("claim", { id: "4" }), /todo-4 waits for todo-1/);
  await p.todos("update", { id: "todo-1", status: "done" });
  assert.deepEqual(contents(await p.todos("claim", {}, OTHER)), ["blocked"]);
  refused(await p.todos("claim", { id: "todo-1" }), /is completed/);
});

test("ids given in a create name its own todos before stored ones, and a cancelled one holds nothing up", async (t) => {
  const p = await project(t);
  await p.todos("create", items("old", "older"));
  const { todos } = await p.todos("create", { todos: [step("b", "1", "todo-2", "1"), step("1")] });
  assert.deepEqual(todos[0].depends_on, ["todo-4", "todo-2"]);
  await p.todos("update", { id: "todo-4", status: "completed" });
  refused(await p.todos("claim", { id: "todo-3" }), /waits for todo-2\./);
  await p.todos("update", { id: "todo-2", status: "cancelled" });
  assert.deepEqual(contents(await p.todos("claim", { id: "todo-3" })), ["step b"]);
});

test("a cycle or an unknown todo is refused and changes nothing", async (t) => {
  const p = await project(t);
  await p.todos("create", { todos: [step("a"), step("b", "a")] });
  const before = p.read("todos.json");
  const ring = Array.from({ length: 1000 }, (_, n) => step(`s${n}`, `s${(n + 1) % 1000}`));
  for (const [action, args, cause] of [
    ["create", { todos: [step("x", "x")] }, /cycle: x → x\./],
    ["create", { todos: [step("w", "x"), step("x", "y"), step("y", "x")] }, /cycle: x → y → x\./],
    ["create", { todos: ring }, /cycle: s0 → .* and 991 more/],
    ["create", { todos: [step("x"), step("y", "nope")] }, /"nope", and there is no such todo/],
    ["create", { todos: [step("x"), step("x"), step("y", "x")] }, /several .* "x"/],
    ["update", { todos: [{ id: "1", depends_on: ["2"] }] }, /cycle: todo-1 → todo-2 → todo-1/],
    ["update", { todos: [{ id: "1", depends_on: ["9"] }] }, /no such todo/],
    ["claim", { id: "todo-9" }, /no todo "todo-9"/],
    ["release", { id: "todo-9" }, /no todo "todo-9"/],
    ["release", { id: "todo-1" }, /no claim to release/],
  ] as const) {
    refused(await p.todos(action, args), cause);
    assert.equal(p.read("todos.json"), before);
  }
});

test("only its owner releases a claim, and setting it in progress does not win it", async (t) => {
  const p = await project(t);
  const id = "todo-1";
  await p.todos("create", items("a", "b", "c"));
  for (const wanted of [id, id, "2", "3"])
    assert.equal((await p.todos("claim", { id: wanted })).todos[0].owner, "ses_one");
  refused(await p.todos("release", { id }, OTHER), /claimed by ".+" \(ses_one\)/);
  refused(await p.todos("update", { id, status: "in_progress" }, OTHER), /claimed by/);
  const { content } = (await p.todos("get", { id })).todos[0];
  refused(await p.todos("update", { todos: [{ id, content, status: "in_progress" }] }, OTHER), /claimed by/);
  const [freed] = (await p.todos("release", { id })).todos;
  assert.deepEqual([freed.status, freed.owner], ["pending", undefined]);
  await p.todos("claim", { id }, OTHER);
  assert.deepEqual(contents(await p.todos("release")), ["b", "c"]);
  assert.equal((await p.todos("get", { id })).todos[0].owner, OTHER.sessionID);
});

test("a closed owner's todo can be claimed again", async (t) => {
  const first = await project(t);
  await first.todos("create", items("a"));
  await first.todos("claim");
  await first.close();
  const second = await project(t, first.top);
  assert.equal((await second.todos("claim", {}, OTHER)).todos[0].owner, OTHER.sessionID);
});

test("one session's claims can be read and freed, and freeing none writes nothing", async (t) => {
  const p = await project(t);
  const folder = await StateFolder.of(p.directory);
  assert.deepEqual(await releaseClaims(folder, "ses_one"), []);
  assert.equal(existsSync(p.stateFile()), false);
  await p.todos("create", items("a", "b"));
  await p.todos("claim");
  await p.todos("claim", {}, OTHER);
  assert.deepEqual(contents({ todos: await releaseClaims(folder, "ses_one") }), ["a"]);
  const claims = [...(await readClaims(folder))].map(([session, todos]) => [session, contents({ todos })]);
  assert.deepEqual(claims, [[OTHER.sessionID, ["b"]]]);
});

test("a creator that is away gets one message for a completion, and none for its own", async (t) => {
  const first = await project(t);
  await first.todos("create", items("theirs", "mine"));
  await first.todos("update", { id: "2", status: "completed" });
  await first.close();
  const p = await project(t, first.top);
  for (const id of ["1", "1", "2"])
    assert.equal((await p.todos("update", { id, status: "completed" }, OTHER)).warning, undefined);
  const { stdout } = await peermesh({ HOME: p.top, PEERMESH_DIR: p.storageDir }, ["log", "--json"]);
  assert.deepEqual(
    JSON.parse(stdout).map(({ text }) => text),
    ["I completed your todo-1: theirs"],
  );
});

test("a completion stands when its creator cannot be told, and the result says so", async (t) => {
  const p = await project(t);
  p.put("todos.json", [{ content: "from another machine", created_by: "ses_far" }]);
  const result = await p.todos("update", { id: "1", status: "completed" });
  assert.equal(result.completed, 1);
  assert.match(result.warning, /creator of todo-1 was not told/);
});
