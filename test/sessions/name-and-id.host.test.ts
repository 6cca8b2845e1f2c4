/** A session and its name are two mailboxes, and must behave as one. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, client, sharedHost, stored } from "../support/mesh.js";
import { realHostTest } from "../support/real-host.js";
import { until } from "../support/scratch.js";

const shared = sharedHost("app", { options: { name: "lead" } });

async function setUp() {
  const { world, host } = shared;
  const bot = await client(world);
  const { session, id } = await agent(host);
  const notes = async (sent) => {
    for (const one of sent) assert.equal(await bot.final(one), "delivered");
    return [...(await stored(host, session)).matchAll(/<note (\d+)>/g)].map((match) => Number(match[1]));
  };
  const postEach = async (targets) => {
    const sent = [];
    for (const [n, to] of targets.entries()) sent.push(await bot.post(to, `<note ${n}>`));
    return sent;
  };
  return { host, model: world.model, bot, session, id, notes, postEach };
}

test("sends made at once to a name and to its session keep their order", async () => {
  const { bot, id, notes } = await setUp();
  const targets = [id, "lead", id, "lead", id];
  assert.deepEqual(
    await notes(await Promise.all(targets.map((to, n) => bot.post(to, `<note ${n}>`)))),
    [0, 1, 2, 3, 4],
  );
});

test("accepting all keeps the order across name and id", async () => {
  const { host, session, id, notes, postEach } = await setUp();
  await host.command(session, "peers-policy", "hold");
  const sent = await postEach(["lead", id, "lead", id]);
  await host.command(session, "peers-inbox", "accept all");
  assert.deepEqual(await notes(sent), [0, 1, 2, 3]);
});

realHostTest("mail that waited for the name and for the id goes in in order when the session is resumed", async () => {
  const { host, session, id, notes, postEach } = await setUp();
  await host.kill();
  const sent = await postEach(["lead", "lead", id, "lead"]);
  await host.restart();
  await host.prompt(session, "I am back");
  assert.deepEqual(await notes(sent), [0, 1, 2, 3]);
});

test("mail that waited for the name meets the policy of the session that is resumed", async () => {
  const { host, bot, session } = await setUp();
  await host.command(session, "peers-policy", "refuse");
  await agent(host);
  await host.restart();
  const sent = await bot.post("lead", "not wanted");
  await host.prompt(session, "I am back");
  assert.equal(await bot.final(sent), "refused");
  assert.doesNotMatch(await stored(host, session), /not wanted/);
});

test("Esc holds across a restart", async () => {
  const { host, model, bot, session, id } = await setUp();
  const becomes = (state: string) => until(async () => (await bot.peer(id)).state === state, `the state ${state}`);
  const gate = model.gate(session);
  await host.prompt(session, "work", { wait: false });
  await gate.reached();
  await bot.final(await bot.post("lead", "sent before Esc"));
  await becomes("busy");
  await host.abort(session);
  // The host tells its plugins of Esc after it has answered.
  await becomes("idle");
  await host.restart();
  const before = model.listRequests(session).length;
  await host.command(session, "peers");
  await sleep(3000);
  assert.equal(model.listRequests(session).length, before);
});
