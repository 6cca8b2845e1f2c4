import assert from "node:assert/strict";
import { test } from "node:test";
import { agent } from "../../../support/mesh.js";
import { BADGE } from "../../../support/terminal-steps.js";
import { World } from "../../../support/world.js";

test("list_agents and the sidebar show a peer's branch, todo and files, and another project sees only the branch", async (t) => {
  const world = await World.create(t);
  const host = await world.host("app");
  await world.git(host.directory, "switch", "--quiet", "--create", "login");
  const [busy, other] = [await agent(host), await agent(host)];
  const terminal = await world.terminal("", { directory: host.directory, columns: 200, rows: 45 });
  await terminal.waitFor(BADGE);
  await terminal.submit("Hello");
  await terminal.waitFor("branch login");

  await host.callTool(other.session, "taskTodos", { action: "create", todos: [{ content: "Fix login" }] });
  await host.callTool(other.session, "taskTodos", { action: "claim" });
  await host.callTool(other.session, "reserve_files", { paths: ["src/auth/**"] });
  await terminal.waitFor(/todo todo-1: Fix login[\s\S]*reserved src\/auth\/\*\*/);
  const row = (list: string) => list.split("\n").find((line) => line.includes(other.id));
  assert.match(
    row(await host.callTool(busy.session, "list_agents")),
    /branch login — todo todo-1: Fix login — reserved src\/auth\/\*\*$/,
  );

  const elsewhere = await world.host("other");
  assert.match(row(await elsewhere.callTool(await elsewhere.createSession(), "list_agents")), /branch login$/);
});
