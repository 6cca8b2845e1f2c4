import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch } from "../../support/scratch.js";
import { contents, git, items, OTHER, project, refused } from "./project.js";

const SAVED_AS = {
  "with a BOM": (text) => Buffer.from(`\ufeff${text}`),
  "with CRLF": (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
  "as UTF-16LE": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "as UTF-16BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
};
for (const [how, encode] of Object.entries(SAVED_AS)) {
  test(`files saved ${how} read and change like clean ones`, async (t) => {
    const p = await project(t);
    const put = (file, value) => p.put(file, encode(JSON.stringify(value, null, 2)));
    put("todos.json", items("café"));
    put("project-memory.json", { a: "café" });
    put("m-state.json", { active: true, a: "café" });
    put("artifacts/s/a.json", { a: "café" });
    p.put("notepad.md", encode("café\n"));
    await p.todos("create", items("tea"));
    await p.context("updateMemory", { data: { b: 1 } });
    await p.context("appendNotepad", { data: { content: "tea" } });
    assert.deepEqual(contents(await p.todos("list")), ["café", "tea"]);
    assert.equal((await p.context("getMemory")).a, "café");
    assert.equal((await p.mode("stop", { mode: "m" })).state.a, "café");
    assert.deepEqual((await p.artifacts("load", { skillName: "s" })).data, { a: "café" });
    assert.match((await p.context("getNotepad")).content, /^café\r?\ntea\s*$/);
  });
}

test("an emptied file reads as none", async (t) => {
  const p = await project(t);
  for (const blank of ["", "\ufeff \r\n"]) {
    for (const file of ["todos.json", "project-memory.json", "m-state.json"]) p.put(file, blank);
    assert.equal((await p.todos("create", items("a"))).total, 1);
    assert.deepEqual((await p.context("getMemory")).customNotes, []);
    assert.equal((await p.mode("get", { mode: "m" })).state, null);
  }
});

const BROKEN = [
  ["broken JSON", Buffer.from('{\n  "a": 1,\n  "b": oops\n}\n'), /line 3\b|:3\b/],
  ["a merge conflict", Buffer.from('{\n<<<<<<< HEAD\n"a": 1\n=======\n"a": 2\n>>>>>>> b\n}'), /line 2\b|:2\b/],
  ["Latin-1", Buffer.from('{"a":"café"}', "latin1"), /UTF-8/],
] as const;
for (const [what, bytes, cause] of BROKEN) {
  test(`a file with ${what} is named in the error and stays untouched`, async (t) => {
    const p = await project(t);
    const data = { a: 1 };
    const calls = {
      "todos.json": ["list", "create", "clear"].map((action) => () => p.todos(action, items("a"))),
      "m-state.json": ["get", "start", "update", "stop"].map((action) => () => p.mode(action, { mode: "m", data })),
      "project-memory.json": ["getMemory", "setMemory", "updateMemory"].map((a) => () => p.context(a, { data })),
    };
    for (const [file, some] of Object.entries(calls)) {
      const path = p.put(file, bytes);
      for (const call of some) {
        const result = await call();
        refused(result, cause);
        assert.ok(result.error.includes(path), result.error);
      }
      assert.deepEqual(readFileSync(path), bytes);
    }
    const path = p.put("notepad.md", "kept");
    refused(await p.context("clearContext"), cause);
    assert.equal(readFileSync(path, "utf8"), "kept");
  });
}

test("JSON of another shape is refused as todos or a mode, and kept as memory", async (t) => {
  const p = await project(t);
  for (const file of ["todos.json", "m-state.json", "project-memory.json"]) p.put(file, "7");
  refused(await p.todos("create", items("a")), /todos\.json must hold/);
  refused(await p.mode("start", { mode: "m" }), /m-state\.json must hold/);
  assert.deepEqual([p.read("todos.json"), p.read("m-state.json")], ["7", "7"]);
  await p.context("updateMemory", { data: { a: 1 } });
  assert.equal((await p.context("getMemory")).value, 7);
});

test("one broken mode file is reported and hides no other mode", async (t) => {
  const p = await project(t);
  await p.mode("start", { mode: "good" });
  p.put("bad-state.json", "{");
  for (const result of [await p.mode("list"), await p.context("getActiveModes")]) {
    assert.ok(result.modes.some(({ name }) => name === "good"));
    assert.match(JSON.stringify(result), /bad-state\.json/);
  }
});

test("a JOC todo list gets ids that stay, and keeps unknown keys", async (t) => {
  const p = await project(t);
  const todos = [
    { content: "a", status: "done", priority: "high", ticket: 7 },
    { content: "b", status: "In Progress", priority: "Low" },
  ];
  p.put("todos.json", { todos, sprint: 3 });
  const rows = async () => (await p.todos("list")).todos.map((o) => `${o.id} ${o.content} ${o.status} ${o.priority}`);
  assert.deepEqual(await rows(), ["todo-1 a completed high", "todo-2 b in_progress low"]);
  await p.todos("update", { id: "todo-2", status: "done" });
  await p.todos("create", items("c"));
  assert.deepEqual(await rows(), ["todo-1 a completed high", "todo-2 b completed low", "todo-3 c pending medium"]);
  const file = JSON.parse(p.read("todos.json"));
  assert.deepEqual([file.sprint, file.todos[0].ticket], [3, 7]);
});

test("a todo that is copied or removed by hand leads to no id being used twice", async (t) => {
  const p = await project(t);
  await p.todos("create", items("a", "b"));
  const file = JSON.parse(p.read("todos.json"));
  p.put("todos.json", { ...file, todos: [file.todos[0], { ...file.todos[0], content: "copy" }] });
  await p.todos("create", items("c"));
  assert.deepEqual(
    (await p.todos("list")).todos.map(({ id }) => id),
    ["todo-1", "todo-3", "todo-4"],
  );
});

test("JOC memory of any shape, mode files and artifacts open whole", async (t) => {
  const p = await project(t);
  const memory = { techStack: ["Go"], customNotes: "an old note", build: { test: "make" } };
  p.put("project-memory.json", memory);
  const { techStack, customNotes, build } = await p.context("getMemory");
  assert.deepEqual({ techStack, customNotes, build }, memory);
  await p.context("updateMemory", { data: { customNotes: [{ note: "a new note" }] } });
  assert.match(p.read("project-memory.json"), /Go.*an old note.*a new note.*make/s);

  const state = { active: true, prompt: "go on", project_path: "/p", last_checked_at: "2025-01-01" };
  p.put("ralph-state.json", state);
  assert.deepEqual((await p.mode("get", { mode: "ralph" })).state, state);
  assert.equal((await p.mode("update", { mode: "ralph", data: { iteration: 1 } })).state.prompt, "go on");

  p.put("artifacts/plan/plan.md", "# Plan\n");
  p.put("artifacts/plan/steps.json", [1]);
  p.put("artifacts/plan/manifest.json", {});
  const { artifacts } = await p.artifacts("list", { skillName: "plan" });
  assert.deepEqual(artifacts.map(({ name }) => name).sort(), ["plan.md", "steps.json"]);
  assert.equal((await p.artifacts("load", { skillName: "plan", filename: "plan.md" })).data, "# Plan\n");
  assert.deepEqual((await p.artifacts("load", { skillName: "plan", filename: "steps.json" })).data, [1]);
});

test("worktrees and subfolders of a repository share state, and another project sees none of it", async (t) => {
  const top = scratch(t);
  git(top, "init", "main");
  git(join(top, "main"), "commit", "--allow-empty", "-m", "first");
  git(join(top, "main"), "worktree", "add", "../side");
  mkdirSync(join(top, "main/sub"));
  const [sub, side, apart] = await Promise.all(["main/sub", "side", "apart"].map((name) => project(t, top, name)));
  await sub.todos("create", items("from main"));
  await side.todos("create", items("from side"), OTHER);
  await side.mode("start", { mode: "m" }, OTHER);
  assert.deepEqual(contents(await sub.todos("list")), ["from main", "from side"]);
  refused(await sub.mode("start", { mode: "m" }), /ses_two/);
  assert.equal(git(side.directory, "status", "--porcelain", "--ignored"), "");
  assert.equal((await apart.todos("create", items("alone"))).total, 1);
  assert.equal((await apart.mode("start", { mode: "m" })).success, true);
});
