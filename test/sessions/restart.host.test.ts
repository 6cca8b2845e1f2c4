import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import {
  agent,
  client,
  occurrences,
  readProcessEntries,
  sharedHost,
  stored,
  trackingId,
  whoIs,
} from "../support/mesh.js";
import { until } from "../support/scratch.js";

const shared = sharedHost("backend");

async function setUp(clientOptions = {}) {
  const { world, host } = shared;
  return { world, host, model: world.model, bot: await client(world, clientOptions), ...(await agent(host)) };
}

const numbers = (text) => [...text.matchAll(/<note (\d+)>/g)].map((match) => Number(match[1]));

test("mail for a killed session is queued, and arrives once and in order although its sender has left", async () => {
  const { world, host, bot, session, id } = await setUp();
  await host.undo(session);
  const received = await bot.post(id, "<note 0>");
  await host.kill();
  assert.equal((await bot.peer(id)).state, "offline");
  const offline = await bot.me.send(id, "<note 1>");
  assert.equal(offline.status, "queued");
  assert.match(offline.detail, /offline/);
  assert.deepEqual(await bot.me.status(received), { receipt: "accepted", final: null, seen: false });
  assert.equal((await bot.me.status(offline.id)).final, null);
  await bot.me.close();

  await host.restart();
  await host.prompt(session, "I am back");
  await world.model.read(session, "<note 1>");
  assert.deepEqual(numbers(await stored(host, session)), [0, 1]);
  const again = await client(world, { name: bot.name });
  assert.deepEqual([await again.final(received), await again.final(offline.id)], ["delivered", "delivered"]);
});

test("a recipient killed in the middle of a burst has every message once, in order, after its restart", async () => {
  const { host, bot, session, id } = await setUp();
  const sends = Array.from({ length: 40 }, (_, n) => bot.post(id, `<note ${n}>`));
  await sends[3];
  await host.kill();
  const ids = await Promise.all(sends);
  const finals = await Promise.all(ids.map(async (sent) => (await bot.me.status(sent)).final));

  await host.restart();
  const survived = numbers(await stored(host, session));
  for (const [n, final] of finals.entries()) assert.ok(final === null || survived.includes(n), `note ${n}: ${final}`);
  await host.prompt(session, "I am back");
  for (const sent of ids) assert.equal(await bot.final(sent), "delivered");
  assert.deepEqual(numbers(await stored(host, session)), [...ids.keys()]);
});

test("a message that was stored but never recorded as delivered is not stored again", async () => {
  const { world, host, bot, session, id } = await setUp();
  const journal = join(world.meshDir, "mailboxes", id, "journal");
  await host.undo(session);
  const sent = await bot.post(id, "<note 0>");
  // With the sender away and the journal set back, the disk is as a kill right after the store leaves it.
  await bot.me.close();
  const beforeTheStore = await readFile(journal);
  await host.redo(session);
  await world.model.read(session, "<note 0>");
  await host.idle(session);
  await host.kill();
  await writeFile(journal, beforeTheStore);

  await host.restart();
  await host.prompt(session, "I am back");
  const again = await client(world, { name: bot.name });
  assert.equal(await again.final(sent), "delivered");
  await again.seen(await again.post(id, "<note 1>"));
  assert.deepEqual(numbers(await stored(host, session)), [0, 1]);
  assert.deepEqual(numbers(world.model.listRequests(session).at(-1).userText), [0, 1]);
});

test("a dead peer whose pid another process now has is offline, and that process is left alone", async () => {
  const { world, host, bot, session, id } = await setUp();
  const entries = await readProcessEntries(world, host.pid);
  await host.kill();
  const bystander = await world.spawn(["sleep", "600"]);
  for (const { file, entry } of entries) {
    entry.host.owner.pid = bystander.pid;
    await writeFile(file, JSON.stringify(entry));
  }
  assert.equal((await bot.peer(id)).state, "offline");
  const sent = await bot.post(id, "hello");
  await host.restart();
  await host.prompt(session, "I am back");
  assert.equal(await bot.final(sent), "delivered");
  assert.ok(bystander.running());
});

test("a killed sender's message arrives, and its outbox and held mail are there after its restart", async () => {
  const { world, host, bot, session, id } = await setUp();
  await host.command(session, "peers-policy", "hold");
  const held = await bot.post(id, "<held>");
  await bot.me.close();
  const result = await host.callTool(session, "send_message", { to: bot.name, message: "last words" });
  assert.match(result, /^queued/);
  await host.kill();
  const again = await client(world, { name: bot.name });
  await again.received("last words");

  await host.restart();
  const status = () => host.callTool(session, "peer_message_status", { message_id: trackingId(result) });
  await until(async () => /final: delivered/.test(await status()), "the final ACK", 30_000);
  assert.match(await host.command(session, "peers-policy"), /hold/);
  assert.match(await host.command(session, "peers-inbox"), /<held>/);
  await host.command(session, "peers-inbox", "accept 1");
  assert.equal(await again.final(held), "delivered");
  assert.equal(again.inbox.length, 1);
});

test("an asker that quits and resumes under a new pid has the same name and gets the reply", async () => {
  const { host, model, bot, session, id } = await setUp();
  await host.command(session, "peers-name", "asker");
  await host.callTool(session, "send_message", { to: bot.name, message: "which port?" });
  const question = await bot.received("which port?");
  await host.stop();
  assert.equal((await bot.peer(id)).state, "offline");
  const reply = await bot.post(question.from.id, "port 8080", { replyTo: question.id });

  await host.restart();
  assert.deepEqual(await whoIs(host, session), { id, name: "asker" });
  await bot.seen(reply);
  assert.equal(occurrences(model.listRequests(session).at(-1).userText, "port 8080"), 1);
});

test("a name comes back with its directory, and mail that waited for it goes to the first session prompted", async () => {
  const { host, bot, session } = await setUp();
  await host.command(session, "peers-name", "api");
  await host.kill();
  const whileDown = await bot.post("api", "<note 0>");
  await host.restart();
  await until(async () => (await bot.me.peers()).some((peer) => peer.name === "api"), "the name to come back");
  const { id: whileEmpty, status } = await bot.me.send("api", "<note 1>");
  assert.equal(status, "queued");

  const fresh = await agent(host);
  assert.equal(fresh.name, "api");
  await bot.seen(whileDown);
  await bot.seen(whileEmpty);
  assert.deepEqual(numbers(await stored(host, fresh.session)), [0, 1]);
  await host.prompt(session, "the old session");
  assert.deepEqual(numbers(await stored(host, session)), []);
});

test("a plugin that the host reloads keeps its name, is listed once, and has its mail", async () => {
  const { host, bot, session, id } = await setUp();
  await host.command(session, "peers-name", "reloaded");
  await host.reload();
  const sent = await bot.post("reloaded", "<note 0>");
  assert.deepEqual(await whoIs(host, session), { id, name: "reloaded" });
  await bot.seen(sent);
  assert.deepEqual(numbers(await stored(host, session)), [0]);
  const listed = (await bot.me.peers()).filter((peer) => peer.name === "reloaded");
  assert.deepEqual(
    listed.map((peer) => peer.id),
    [id],
  );
});

test("a session open in two processes gets one delivery and one answer, where its user last typed", async () => {
  const { world, host, model, bot, session, id } = await setUp();
  const second = await world.host("backend", { directory: host.directory });
  for (const [n, [typedIn, other]] of [
    [second, host],
    [host, second],
  ].entries()) {
    await typedIn.prompt(session, "typed here");
    const before = model.listRequests(session).length;
    const gate = model.gate(session);
    const sent = await bot.post(id, `<note ${n}>`);
    await gate.reached();
    assert.deepEqual([await typedIn.status(session), await other.status(session)], ["busy", "idle"]);
    gate.open();
    await bot.seen(sent);
    await typedIn.idle(session);
    assert.equal(model.listRequests(session).length, before + 1);
  }
  assert.deepEqual(numbers(await stored(host, session)), [0, 1]);

  // The process that takes over last saw Build, and must keep the Plan that was chosen in the other.
  await host.prompt(session, "only plan", { agent: "plan" });
  await host.kill();
  await bot.seen(await bot.post(id, "<note 2>"));
  assert.deepEqual(numbers(await stored(second, session)), [0, 1, 2]);
  assert.equal((await second.transcript(session)).at(-1).agent, "plan");
});
