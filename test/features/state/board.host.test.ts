import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { agent, sharedHost } from "../../support/mesh.js";

const shared = sharedHost("app");

test("/peers-board groups the todos, with owners, dependencies and what has landed", async () => {
  const { host } = shared;
  const { session, name } = await agent(host);
  assert.equal((await host.command(session, "peers-board")).trim(), "Board (0 todos).");

  const commit = "a".repeat(40);
  const completed = (landing?: object) => ({
    status: "completed",
    completed_at: "then",
    completed_by: session,
    commit,
    landed: landing !== undefined,
    completed_in: { at: "then", checkout: "/tree", branch: "peermesh/ann", landing },
  });
  const todos = [
    { content: "Schema", ...completed({ target: "main", commit, tip: commit }) },
    { content: "Routes", ...completed() },
    { content: "Client", status: "in_progress", owner: session, depends_on: ["todo-1"] },
    { content: "Docs\x1b[2J\nLanded (9)", depends_on: ["todo-2", "todo-3"] },
    { content: "Logo", priority: "high" },
    { content: "Lost", status: "in_progress", owner: "ses_gone" },
  ];
  const folder = join(host.directory, ".opencode/state");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "todos.json"), JSON.stringify({ todos }));
  assert.equal(
    (await host.command(session, "peers-board")).trim(),
    `Board (6 todos, 2 completed, 1 landed):
  In progress (2)
    todo-3: Client
      owner ${name} · after todo-1
    todo-6: Lost
      its owner is gone
  Ready (1)
    todo-5: Logo
      high priority
  Waiting (1)
    todo-4: Docs␛[2J Landed (9)
      waits for todo-3 · after todo-2
  Completed, not landed (1)
    todo-2: Routes
      by ${name} · on peermesh/ann
  Landed (1)
    todo-1: Schema
      by ${name} · in main as aaaaaaa`,
  );

  await writeFile(join(folder, "todos.json"), JSON.stringify({ todos: 7 }));
  assert.match(await host.command(session, "peers-board"), /^error: .*todos\.json/);
});
