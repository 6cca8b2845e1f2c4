import assert from "node:assert/strict";
import { mkdirSync, watch } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { spawnGuarded } from "../../support/process.js";
import { until } from "../../support/scratch.js";
import { contents, git, items, project } from "./project.js";

const WRITER = fileURLToPath(new URL("writer.ts", import.meta.url));
const ROUNDS = 100;
const PATIENCE_MS = 180_000;

test("eight writers, three of them killed at work, lose and repeat no acknowledged change", async (t) => {
  const p = await project(t);
  git(p.directory, "init");
  mkdirSync(p.stateFile(), { recursive: true });
  const start = async (_, n: number) => {
    const command = [process.execPath, "--import", "tsx", WRITER, p.directory, p.storageDir, `w${n}`, `${ROUNDS}`];
    const writer = await spawnGuarded(command, process.cwd(), { PATH: process.env.PATH, HOME: p.top });
    t.after(() => writer.end("SIGKILL"));
    return writer;
  };
  const writers = await Promise.all(Array.from({ length: 8 }, start));
  const marks = (writer) => writer.output().match(/^\w+:w\d:\d+$/gm) ?? [];
  const [victims, survivors] = [writers.slice(0, 3), writers.slice(3)];
  // A victim is always inside three changes, and dies at a moment when the state folder is being written to.
  const watcher = watch(p.stateFile(), () => {
    for (const [n, victim] of victims.entries()) if (marks(victim).length > 20 + 40 * n) void victim.end("SIGKILL");
  });
  t.after(() => watcher.close());
  await until(() => writers.every((writer) => !writer.running()), "the writers to end", PATIENCE_MS);
  for (const writer of survivors) {
    await until(() => writer.output().includes("finished"), `a writer to finish: ${writer.output().slice(-600)}`);
    assert.equal(marks(writer).length, 3 * ROUNDS);
  }
  for (const victim of victims) assert.doesNotMatch(victim.output(), /finished|Error/);

  const list = JSON.parse(p.read("todos.json"));
  const notes = JSON.parse(p.read("project-memory.json")).customNotes.map(({ note }) => note);
  const found = [...p.read("notepad.md").trim().split("\n"), ...notes, ...contents(list)];
  const distinct = new Set(found);
  assert.equal(distinct.size, found.length);
  assert.deepEqual(
    writers.flatMap(marks).filter((mark) => !distinct.has(mark)),
    [],
  );
  assert.equal(new Set(list.todos.map(({ id }) => id)).size, list.todos.length);
  assert.deepEqual(
    git(p.directory, "status", "--porcelain", "--untracked-files=all").trim().split("\n"),
    ["notepad.md", "project-memory.json", "todos.json"].map((file) => `?? .opencode/state/${file}`),
  );

  assert.equal((await p.todos("create", items("after"))).total, list.todos.length + 1);
  assert.equal((await p.context("appendNotepad", { data: { content: "after" } })).success, true);
  assert.equal((await p.context("updateMemory", { data: { after: true } })).success, true);
  assert.equal((await p.todos("clear")).total, 0, "the killed sessions count as ended");
});
