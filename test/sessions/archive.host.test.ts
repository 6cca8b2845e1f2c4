import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, client, sharedHost } from "../support/mesh.js";
import { until } from "../support/scratch.js";

const shared = sharedHost("backend");

async function setUp() {
  const { world, host } = shared;
  const [bot, { session, id }] = [await client(world), await agent(host)];
  const becomes = (state: string) =>
    until(async () => (await bot.peer(id))?.state === state, `the session to be ${state}`, 20_000);
  return { host, model: world.model, bot, session, id, becomes };
}

test("an archived session is offline, is left out of @all, and gets its mail once it is restored", async () => {
  const { host, model, bot, session, id, becomes } = await setUp();
  const other = await agent(host);
  const before = model.listRequests(session).length;
  await host.archive(session, true);
  await becomes("offline");

  await bot.me.send("@all", "<to all>");
  await model.read(other.session, "<to all>");
  const sent = await bot.me.send(id, "<for later>");
  assert.equal(sent.status, "queued");
  assert.equal(model.listRequests(session).length, before);

  await host.archive(session, false);
  assert.doesNotMatch((await model.read(session, "<for later>")).userText, /<to all>/);
});

test("a session that is archived during a turn goes offline when the turn ends, and a prompt brings it back", async () => {
  const { host, model, bot, session, id, becomes } = await setUp();
  const gate = model.gate(session);
  await host.prompt(session, "work", { wait: false });
  await gate.reached();
  await host.archive(session, true);
  await becomes("busy");
  gate.open();
  await becomes("offline");

  await host.prompt(session, "one more thing");
  await bot.seen(await bot.post(id, "welcome back"));
});
