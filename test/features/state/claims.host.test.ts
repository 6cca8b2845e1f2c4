import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, occurrences, sharedHost, stored } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("backend", { options: { toolsets: ["mesh", "state", "team"] } });

test("a session claims a todo, a loser learns its name, and the creator hears once of the completion", async () => {
  const { host, world } = shared;
  const [lead, worker] = [await agent(host), await agent(host)];
  const todos = async ({ session }, args) => JSON.parse(await host.callTool(session, "taskTodos", args));
  const steps = [
    { content: "deploy", depends_on: ["build"] },
    { id: "build", content: "build it" },
  ];
  await todos(lead, { action: "create", todos: steps });
  const [{ id, content, owner }] = (await todos(worker, { action: "claim" })).todos;
  assert.deepEqual([content, owner], ["build it", worker.session]);
  assert.ok((await todos(lead, { action: "claim", id })).error.includes(`claimed by "${worker.name}"`));

  for (let times = 0; times < 2; times++) await todos(worker, { action: "update", id, status: "completed" });
  const notice = `I completed your ${id}: build it`;
  await until(() => world.model.listRequests(lead.session).some(({ news }) => news.includes(notice)), "the notice");
  await host.idle(lead.session);
  assert.equal(occurrences(await stored(host, lead.session), notice), 1);
  assert.equal((await todos(lead, { action: "claim" })).todos[0].content, "deploy");
});

test("a worker that found no todo ready is woken when one is, and the user's own session is not", async () => {
  const { host, world } = shared;
  const [lead, other] = [await agent(host), await agent(host)];
  const use = async ({ session }, tool: string, args) => JSON.parse(await host.callTool(session, tool, args));
  assert.doesNotMatch((await use(other, "taskTodos", { action: "claim" })).error, /You get a message/);
  const worker = await use(lead, "spawn_agent", { name: "idler", prompt: call("taskTodos", { action: "claim" }) });
  await until(
    () => JSON.stringify(world.model.listRequests(worker.session_id)).includes("You get a message"),
    "the claim",
  );
  await host.idle(worker.session_id);
  await use(other, "taskTodos", { action: "create", todos: [{ content: "late work" }] });
  await world.model.read(worker.session_id, "is ready: late work");
  await host.idle(worker.session_id);
  assert.equal(occurrences(await stored(host, worker.session_id), "is ready: late work"), 1);
});
