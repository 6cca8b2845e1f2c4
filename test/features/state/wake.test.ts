import assert from "node:assert/strict";
import { test } from "node:test";
import { homeEnv } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch } from "../../support/scratch.js";

test("across processes, each ready todo wakes one waiting agent once, and a taken one wakes none", async (t) => {
  const env = homeEnv(scratch(t));
  const [lead, first, second] = await Promise.all(
    [1, 2, 3].map(() => mcp(t, env, { args: ["--toolsets", "mesh,state"] })),
  );
  const todos = (agent, action: string, args = {}) => agent.json("taskTodos", { action, ...args });
  const readOffers = async () => {
    const mail = [await first.call("read_messages"), await second.call("read_messages")];
    return mail.map((text) => text.match(/todo-\d+(?= is ready)/g) ?? []);
  };
  await todos(lead, "create", {
    todos: [
      { id: "a", content: "a" },
      { content: "b", depends_on: ["a"] },
    ],
  });
  await todos(lead, "claim");
  for (const agent of [first, second]) assert.match((await todos(agent, "claim")).error, /You get a message/);
  await todos(lead, "create", { todos: [{ content: "mine", status: "in_progress" }] });
  assert.deepEqual(await readOffers(), [[], []]);

  for (let times = 0; times < 2; times++) await todos(lead, "update", { id: "1", status: "completed" });
  assert.deepEqual(await readOffers(), [["todo-2"], []]);
  assert.equal((await todos(first, "claim")).todos[0].id, "todo-2");
  assert.deepEqual(await readOffers(), [[], []]);
  await todos(lead, "release", { id: "3" });
  assert.deepEqual(await readOffers(), [[], ["todo-3"]]);

  // An agent that makes a todo ready for itself reads that in its result.
  await todos(second, "claim");
  await todos(lead, "create", { todos: [{ content: "last", depends_on: ["2"] }] });
  assert.match((await todos(first, "claim", { id: "4" })).error, /waits for todo-2/);
  assert.match((await todos(first, "update", { id: "2", status: "completed" })).ready, /^todo-4 is ready/);
});
