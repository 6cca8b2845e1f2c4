import assert from "node:assert/strict";
import { test } from "node:test";
import { sharedHost } from "../../support/mesh.js";
import { planCommand, startPlan } from "../../support/plan-steps.js";
import { checkSpellings } from "../skills/spellings.js";

const shared = sharedHost("app", { options: { toolsets: "all" } });

async function newSession() {
  const { world, host } = shared;
  const session = await host.createSession();
  const call = async (tool: string, args: object) =>
    JSON.parse(await host.callTool(await host.createSession(), tool, args));
  return { world, host, session, call };
}

test("/plan shows the steps as they were read, and approval posts those", async () => {
  const planning = await newSession();
  const tasks = "## Open questions\n1. Which hash?\n\n### Task 1: Add table\n### Task 2: Add route\nAfter task 1.";
  const shown = await startPlan(planning, ":tasks.md a login", tasks);
  assert.match(
    shown,
    /1\. Add table \(depends on: none\)\n2\. Add route \(depends on: 1\)\n.*line 2 \(under "Open questions"\) is not read/,
  );

  const vague = "1. Add table\n2. Add route once the schema is ready";
  assert.match(await startPlan(planning, ":vague.md a login", vague), /Line 2 is read as text, not as a dependency/);

  const boxes =
    "- [ ] 1. Add table\n  Install the dependencies: pg and bcrypt.\n- [ ] 2. Add route. Depends on step 1.";
  await startPlan(planning, ":boxes.md a login", boxes);
  const read = /2\. Add route.* \(depends on: 1\)/;
  assert.match(await planCommand(planning, "show"), read);
  assert.match(await planCommand(planning, "approve", /Approved/), read);
  await planning.host.idle(planning.session);
  const { todos } = await planning.call("taskTodos", { action: "list" });
  assert.deepEqual(
    todos.map(({ content, depends_on = [] }) => [content, ...depends_on]),
    [["Add table\n  Install the dependencies: pg and bcrypt."], ["Add route. Depends on step 1.", todos[0].id]],
  );
});

test("other spellings of arguments pass through the host", async () => {
  const { host, call } = await newSession();
  await checkSpellings(host.directory, call);
});
