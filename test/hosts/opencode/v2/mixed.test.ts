import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { agent, client, deliver, occurrences, stored } from "../../../support/mesh.js";
import { until } from "../../../support/scratch.js";
import { World } from "../../../support/world.js";

test("a version 1 session and a version 2 session exchange mail both ways and share their project's state", async (t) => {
  const world = await World.create(t);
  const one = await world.host("app", { version: 1, options: { name: "one" } });
  const directory = join(world.root, "feature");
  await world.git(one.directory, "worktree", "add", "--quiet", directory);
  const two = await world.host("feature", { version: 2, directory, options: { name: "two" } });
  const sides = [
    { host: one, ...(await agent(one)) },
    { host: two, ...(await agent(two)) },
  ];
  for (const [from, to] of [sides, sides.toReversed()]) {
    const message = `<from ${from.name}>`;
    await deliver(from.host, from.session, to.name, message);
    await world.model.read(to.session, message);
    await to.host.idle(to.session);
    assert.equal(occurrences(await stored(to.host, to.session), message), 1);
    await from.host.callTool(from.session, "taskTodos", { action: "create", todos: [{ content: message }] });
  }
  for (const { host, session } of sides) {
    const { todos } = JSON.parse(await host.callTool(session, "taskTodos", { action: "list" }));
    assert.deepEqual(
      todos.map(({ content }) => content),
      ["<from one>", "<from two>"],
    );
  }
});

test("a headless session gets a burst once and in order across hot reloads, with no prompt in between", async (t) => {
  const world = await World.create(t);
  const host = await world.host("app", { version: 2, options: { name: "app" } });
  const { session } = await agent(host);
  const bot = await client(world);
  const ids = [];
  for (let round = 0; round < 3; round++) {
    const sends = Array.from({ length: 10 }, (_, n) => bot.post("app", `<note ${round * 10 + n}>`));
    await host.reload();
    ids.push(...(await Promise.all(sends)));
  }
  for (const id of ids) assert.equal(await bot.final(id), "delivered");
  await bot.seen(ids.at(-1));
  const notes = [...(await stored(host, session)).matchAll(/<note (\d+)>/g)].map((match) => Number(match[1]));
  assert.deepEqual(notes, [...ids.keys()]);
  await until(
    async () => (await bot.me.peers()).map(({ name, state }) => `${name} ${state}`).join() === "app idle",
    "one idle peer",
  );
});

test("reloads during a turn that mail started cost no further model request", async (t) => {
  const world = await World.create(t);
  const host = await world.host("app", { version: 2 });
  const { session, id } = await agent(host);
  const bot = await client(world);
  const before = world.model.requests.length;
  const gate = world.model.gate(session);
  const sent = await bot.post(id, "think");
  await gate.reached();
  await host.reload();
  await host.reload();
  await until(async () => (await bot.peer(id)).state === "busy", "the session to be back");
  gate.open();
  await bot.seen(sent);
  await until(async () => (await bot.peer(id)).state === "idle", "the turn to end");
  assert.equal(world.model.requests.length, before + 1);
});
