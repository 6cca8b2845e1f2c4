import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { contents, items, project, refused } from "./project.js";

test("objects and lists sent as JSON text are understood", async (t) => {
  const p = await project(t);
  await p.context("updateMemory", { data: '{"a":{"b":1}}' });
  assert.deepEqual((await p.context("getMemory")).a, { b: 1 });
  await p.context("setNotepad", { data: '{"content":"text"}' });
  assert.equal(p.read("notepad.md"), "text");
  assert.equal((await p.mode("start", { mode: "m", data: '{"iteration":3}' })).state.iteration, 3);
  assert.deepEqual(contents(await p.todos("create", { todos: '[{"content":"a"}]', id: null })), ["a"]);
  await p.artifacts("save", { skillName: "s", artifact: '{"a":1}' });
  assert.deepEqual((await p.artifacts("load", { skillName: "s" })).data, { a: 1 });
});

test("wrong arguments are named, and write nothing", async (t) => {
  const p = await project(t);
  for (const name of ["agentContext", "modeState", "taskTodos", "artifacts"]) {
    refused(await p.call(name, {}), /action/);
    refused(await p.call(name, { action: "fly" }), /action/);
  }
  for (const action of ["setMemory", "updateMemory"])
    for (const data of [undefined, [1], "{broken", 7]) refused(await p.context(action, { data }), /data/);
  for (const action of ["setNotepad", "appendNotepad"])
    for (const data of [undefined, {}, { content: {} }]) refused(await p.context(action, { data }), /content/);
  for (const action of ["start", "update", "stop", "get"]) refused(await p.mode(action), /mode/);
  refused(await p.todos("create"), /todos/);
  refused(await p.todos("create", { todo: [] }), /todos/);
  refused(await p.todos("create", items("fine", " ")), /content/);
  refused(await p.todos("create", { todos: [{ content: "a", status: "soon" }] }), /pending/);
  refused(await p.todos("create", { todos: [{ content: "a", priority: "top" }] }), /high/);
  for (const action of ["get", "update"]) refused(await p.todos(action, { status: "done" }), /id/);
  refused(await p.artifacts("save", { skillName: "s" }), /artifact/);
  refused(await p.call("saveCommitMessage"), /commitMessage/);
  assert.deepEqual(readdirSync(p.directory), []);
});

test("an update with one unknown todo changes none", async (t) => {
  const p = await project(t);
  await p.todos("create", items("a"));
  const todos = ["todo-1", "todo-7"].map((id) => ({ id, status: "done" }));
  refused(await p.todos("update", { todos }), /todo-7/);
  assert.equal((await p.todos("list")).pending, 1);
});

test("input past a limit is refused, and what was there stays", async (t) => {
  const p = await project(t);
  const huge = "x".repeat(20 << 20);
  const limit = /limit|at most|too (big|large|long)/i;
  await p.context("setNotepad", { data: { content: "kept" } });
  refused(await p.context("appendNotepad", { data: { content: huge } }), limit);
  refused(await p.context("updateMemory", { data: { huge } }), limit);
  refused(await p.context("updateMemory", { data: `${'{"a":'.repeat(50_000)}1${"}".repeat(50_000)}` }), /deep|nest/);
  refused(await p.mode("start", { mode: "m", data: { huge } }), limit);
  refused(await p.todos("create", items(huge)), limit);
  refused(await p.artifacts("save", { skillName: "s", artifact: { huge } }), limit);
  refused(await p.call("saveCommitMessage", { commitMessage: huge }), limit);
  assert.equal(p.read("notepad.md"), "kept");
});

test("keys that objects inherit are plain keys", async (t) => {
  const p = await project(t);
  await p.context("updateMemory", { data: '{"a":{"__proto__":{"leak":1}},"constructor":{"prototype":{"leak":1}}}' });
  assert.equal({}.leak, undefined);
  assert.deepEqual((await p.context("getMemory")).constructor, { prototype: { leak: 1 } });
});

test("a name that looks like a path is refused", async (t) => {
  const p = await project(t);
  for (const name of ["..", ".", "../out", "a/b", "a\\b", join(p.top, "out"), "a\0b", "a\nb", "x".repeat(300)]) {
    refused(await p.mode("start", { mode: name }), /mode/);
    refused(await p.mode("get", { mode: name }), /mode/);
    for (const action of ["save", "load", "delete"]) {
      refused(await p.artifacts(action, { skillName: name, artifact: {} }), /skill/i);
      refused(await p.artifacts(action, { skillName: "s", filename: name, artifact: {} }), /file ?name/i);
    }
  }
  assert.deepEqual(readdirSync(p.directory), []);
});

test("a session id does not lead out of its folder", async (t) => {
  const p = await project(t);
  const context = { sessionID: "../../../../escaped" };
  await p.call("saveCommitMessage", { commitMessage: "a" }, context);
  await p.artifacts("save", { skillName: "s", artifact: {} }, context);
  const all = readdirSync(p.top, { recursive: true }) as string[];
  assert.deepEqual(
    all.filter((path) => /(^|\/)escaped/.test(path)),
    [],
  );
});

const LINKS = {
  "notepad.md": "notepad.md",
  "project-memory.json": "artifact.json",
  "m-state.json": "artifact.json",
  artifacts: "",
  "artifacts/s": "",
  "artifacts/s/ses_one": "",
  "artifacts/s/ses_one/artifact.json": "artifact.json",
  backups: "",
};
for (const [link, target] of Object.entries(LINKS)) {
  test(`nothing outside is read or written through a link at state/${link}`, async (t) => {
    const p = await project(t);
    const outside = join(p.top, "outside");
    const files = ["artifact.json", "notepad.md"];
    mkdirSync(outside);
    for (const file of files) writeFileSync(join(outside, file), '{"private":1}');
    mkdirSync(dirname(p.stateFile(link)), { recursive: true });
    symlinkSync(join(outside, target), p.stateFile(link));
    const results = [
      await p.context("getNotepad"),
      await p.context("getMemory"),
      await p.mode("list"),
      await p.context("appendNotepad", { data: { content: "a" } }),
      await p.context("updateMemory", { data: { a: 1 } }),
      await p.context("clearContext"),
      await p.artifacts("load", { skillName: "s" }),
      await p.artifacts("delete", { skillName: "s" }),
      await p.artifacts("save", { skillName: "s", artifact: {} }),
    ];
    assert.doesNotMatch(JSON.stringify(results), /private/);
    assert.deepEqual(readdirSync(outside).sort(), files);
    for (const file of files) assert.equal(readFileSync(join(outside, file), "utf8"), '{"private":1}');
  });
}

test("the state folder itself may be a link", async (t) => {
  const p = await project(t);
  for (const folder of [join(p.top, "elsewhere"), dirname(p.stateFile())]) mkdirSync(folder);
  symlinkSync(join(p.top, "elsewhere"), p.stateFile());
  await p.context("setNotepad", { data: { content: "a" } });
  assert.equal(readFileSync(join(p.top, "elsewhere/notepad.md"), "utf8"), "a");
});

test("a result too large for the host is valid JSON that says so and names the file", async (t) => {
  const p = await project(t);
  const long = "é\n".repeat(40_000);
  const many = Array.from({ length: 900 }, (_, n) => ({ content: `${n} ${"x".repeat(80)}` }));
  const cases = [
    [p.put("notepad.md", long), "agentContext", { action: "getNotepad" }],
    [p.put("project-memory.json", { long }), "agentContext", { action: "getMemory" }],
    [p.put("m-state.json", { long }), "modeState", { action: "get", mode: "m" }],
    [p.put("todos.json", { todos: many }), "taskTodos", { action: "list" }],
    [p.put("artifacts/s/big.md", long), "artifacts", { action: "load", skillName: "s" }],
  ] as const;
  for (const [path, name, args] of cases) {
    const text = await p.text(name, args);
    assert.ok(Buffer.byteLength(text) < 50 * 1024);
    assert.ok(JSON.parse(text).truncated.includes(path), text.slice(0, 300));
  }
  assert.equal((await p.todos("list")).total, 900);
});
