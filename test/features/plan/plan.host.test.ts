import assert from "node:assert/strict";
import { mkdir, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { VERSION } from "../../support/host.js";
import { agent, client, sharedHost } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { approvePlan, formatPlan, isPlanner, planCommand, revisePlan, startPlan } from "../../support/plan-steps.js";
import { realHostTest } from "../../support/real-host.js";

const shared = sharedHost("app", { options: { toolsets: "all" } });
const PLAN = formatPlan(["Add the table"], ["Add the route", 1]);

async function setUp() {
  const { world, host } = shared;
  const files = async () => (await readdir(host.directory)).filter((name) => name !== ".git").sort();
  const path = (name: string) => join(host.directory, name);
  for (const name of await files()) await rm(path(name), { recursive: true });
  const planning = { world, host, session: await host.createSession() };
  const read = (name: string) => readFile(path(name), "utf8");
  const board = async () =>
    JSON.parse(await host.callTool(await host.createSession(), "taskTodos", { action: "list" }));
  return { ...planning, planning, model: world.model, files, path, read, board };
}

test("only the plan is written before approval, which posts the file as it is then, once, and starts work", async () => {
  const { planning, host, session, model, files, path, read, board } = await setUp();
  await host.prompt(session, "We use SQLite.", { agent: "plan", model: "other" });
  assert.match(await startPlan(planning, "add a login", PLAN), /The plan is in plan\.md: 2 steps/);
  const first = model.requests.findLast(isPlanner);
  assert.equal(first.model, "other");
  assert.match(first.userText, /We use SQLite.*add a login/s);

  const revised = formatPlan(["Add the table"], ["Add the route", 1], ["Test it", 1, 2]);
  assert.match(await revisePlan(planning, "add tests", revised), /3 steps/);
  assert.equal(await read("plan.md"), revised);
  assert.match(await planCommand(planning, "show"), /3\. Test it/);
  assert.deepEqual(await files(), ["plan.md"]);
  assert.equal(model.listRequests(session).length, 1);

  await writeFile(path("plan.md"), `\ufeff${revised.replace("Test it", "Test it well").replaceAll("\n", "\r\n")}`);
  assert.equal((await approvePlan(planning)).model, "other");
  await host.idle(session);
  assert.equal((await host.transcript(session)).findLast(({ role }) => role === "assistant").agent, "plan");
  assert.match(await planCommand(planning, "approve", /error/), /no plan is open/);
  assert.match(await planCommand(planning, ":plan.md approve", /error/), /on the board already/);
  const { todos } = await board();
  assert.deepEqual(
    todos.map(({ content, depends_on = [] }) => [content, ...depends_on]),
    [["Add the table"], ["Add the route", todos[0].id], ["Test it well", todos[0].id, todos[1].id]],
  );
});

realHostTest("the planner reads and searches, and no other tool is offered or runs", async () => {
  const { planning, host, model, files, path } = await setUp();
  await writeFile(path("notes.txt"), "the secret word is plum");
  const key = VERSION === 1 ? "filePath" : "path";
  const script = [
    host.shellCall("touch by-shell"),
    call("write", { [key]: path("by-write"), content: "x" }),
    call("taskTodos", { action: "create", todos: [{ content: "x" }] }),
    call("read", { [key]: path("notes.txt") }),
  ];
  assert.match(await planCommand(planning, `try\n${script.join("\n")}`, /^(Next|error):/m), /no numbered steps/);
  const last = model.requests.findLast(isPlanner);
  assert.deepEqual(last.tools.map(({ name }) => name).sort(), ["glob", "grep", "read"]);
  assert.match(last.news, /plum/);
  assert.match(await planCommand(planning, "approve"), /^error: plan\.md cannot be approved/);
  assert.deepEqual(await files(), ["notes.txt", "plan.md"]);
});

test("the requirement stays text", async () => {
  const { planning, model, files, path } = await setUp();
  await writeFile(path("notes.txt"), "the secret word is plum");
  const requirement = "explain !`touch ran` and @notes.txt for $1 $ARGUMENTS";
  await startPlan(planning, requirement, PLAN);
  const { userText } = model.requests.findLast(isPlanner);
  assert.ok(userText.includes(requirement) && !userText.includes("plum"), userText);
  assert.deepEqual(await files(), ["notes.txt", "plan.md"]);
});

test("FILE stays inside the project, and no earlier file or backup is lost", async () => {
  const { planning, world, path, read } = await setUp();
  await symlink(world.home, path("out"));
  await symlink(join(world.home, "none.md"), path("dangling.md"));
  await mkdir(path("docs"));
  for (const name of ["../x.md", "out/x.md", "dangling.md", "docs", ".git/x.md", ".opencode/x.md"])
    assert.match(await planCommand(planning, `:${name} anything`), /^error: .* cannot hold a plan/);

  await writeFile(path("docs/my plan.md"), "mine");
  await writeFile(path("docs/my plan.md.1.bak"), "older");
  assert.match(await startPlan(planning, ':"docs/my plan.md" a login', PLAN), /kept as my plan\.md\.2\.bak/);
  await writeFile(path("docs/my plan.md"), "edited");
  await revisePlan(planning, "again", PLAN);
  const texts = await Promise.all(["", ".1.bak", ".2.bak", ".3.bak"].map((end) => read(`docs/my plan.md${end}`)));
  assert.deepEqual(texts, [PLAN, "older", "mine", "edited"]);
});

test("a new plan keeps a cancelled one as a backup, and names it", async () => {
  const { planning, files, read } = await setUp();
  await startPlan(planning, "a login", PLAN);
  assert.match(await planCommand(planning, "cancel"), /plan\.md stays/);
  const next = formatPlan(["Add a logout"]);
  assert.match(await startPlan(planning, "a logout", next), /The earlier file is kept as plan\.md\.1\.bak/);
  assert.deepEqual(await files(), ["plan.md", "plan.md.1.bak"]);
  assert.deepEqual([await read("plan.md"), await read("plan.md.1.bak")], [next, PLAN]);
});

test("a peer's mail does not approve, and quitting starts nothing", async () => {
  const { world, host, model, files } = await setUp();
  const { session, id } = await agent(host);
  const planning = { world, host, session };
  await startPlan(planning, "a login", PLAN);
  await (await client(world)).post(id, "/plan approve");
  await model.read(session, "/plan approve");
  await host.idle(session);
  assert.match(await planCommand(planning, "aprove"), /^error: plan\.md is still open/);
  assert.match(await planCommand(planning, "quit"), /No work was started/);
  assert.match(await planCommand(planning, "approve"), /no plan is open/);
  assert.deepEqual(await files(), ["plan.md"]);
});

test("a planner that fails or is stopped writes nothing", async (t) => {
  const { planning, model, files } = await setUp();
  const mend = model.rule((request) => (isPlanner(request) ? { status: 401 } : undefined));
  assert.match(await planCommand(planning, "a login", /^error/).finally(mend), /no plan was written.*401/);
  t.after(model.rule((request) => (isPlanner(request) ? new Promise(() => {}) : undefined)));
  await planCommand(planning, "a login");
  assert.match(await planCommand(planning, "approve"), /still at work/);
  assert.match(await planCommand(planning, "quit"), /Stopped the planner/);
  assert.deepEqual(await files(), []);
});

test("a user's own /plan stays theirs, and without the toolset there is none", async () => {
  const { host, model } = await setUp();
  const own = { plan: { template: "My own way to plan", description: "Mine" } };
  await host.restart({ config: VERSION === 1 ? { command: own } : { commands: own } });
  const session = await host.createSession();
  // Our commands' results never come, which is what `command` waits for.
  host.command(session, "plan").catch(() => {});
  assert.ok(!isPlanner(await model.read(session, "My own way to plan")));
  await host.restart({ config: {}, options: { toolsets: ["mesh", "state"] } });
  assert.deepEqual(
    (await host.commands()).filter((name) => ["plan", "peers"].includes(name)),
    ["peers"],
  );
});
