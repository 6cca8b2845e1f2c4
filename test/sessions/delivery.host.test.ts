import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { agent, client, occurrences, sharedHost, stored } from "../support/mesh.js";
import { call } from "../support/model.js";
import { until } from "../support/scratch.js";

const shared = sharedHost("backend", { options: { recvRatePerMin: 150 } });

async function setUp(clientOptions = {}) {
  const { world, host } = shared;
  return { world, host, model: world.model, bot: await client(world, clientOptions), ...(await agent(host)) };
}

test("a message wakes an idle session, is shown with its sender, and costs one model request", async () => {
  const { host, model, bot, session, id } = await setUp();
  const before = model.listRequests(session).length;
  const sent = await bot.post(id, "the build is red");
  assert.equal(await bot.final(sent), "delivered");
  await bot.seen(sent);
  await host.idle(session);

  const [request, ...more] = model.listRequests(session).slice(before);
  assert.equal(more.length, 0);
  assert.equal(occurrences(request.userText, "the build is red"), 1);
  for (const fact of [bot.name, sent, /session-/, /not (from )?(the|your) user/i])
    assert.match(request.news, RegExp(fact));
  const mail = (await host.transcript(session)).filter((entry) => entry.shown.includes("the build is red"));
  assert.equal(mail.length, 1);
  assert.ok(mail[0].shown.includes(bot.name));
});

test("a message is seen only once the model has answered a request that holds it", async () => {
  const { model, bot, session, id } = await setUp();
  const gate = model.gate(session);
  const sent = await bot.post(id, "think hard");
  await gate.reached();
  assert.equal(await bot.final(sent), "delivered");
  assert.equal((await bot.me.status(sent)).seen, false);
  gate.open();
  await bot.seen(sent);
});

test("a message that arrives during a turn's last request is read once, with no key pressed", async () => {
  const { host, model, bot, session, id } = await setUp();
  const gate = model.gate(session);
  await host.prompt(session, "wrap up", { wait: false });
  await gate.reached();
  const sent = await bot.post(id, "one more thing");
  assert.equal(await bot.final(sent), "delivered");
  assert.equal((await bot.me.status(sent)).seen, false);
  gate.open();
  await bot.seen(sent);
  await host.idle(session);
  assert.equal(model.listRequests(session).filter((request) => request.userText.includes("one more thing")).length, 1);
});

test("messages that race the end of a turn are each read with no key pressed", async () => {
  const { host, model, bot, session, id } = await setUp();
  for (let round = 0; round < 12; round++) {
    const gate = model.gate(session);
    await host.prompt(session, `turn ${round}`, { wait: false });
    await gate.reached();
    gate.open();
    // The delay moves the message across the moment at which the turn ends.
    await new Promise((resolve) => setTimeout(resolve, round * 6));
    await bot.seen(await bot.post(id, `<race ${round}>`));
    await host.idle(session);
    assert.equal(occurrences(await stored(host, session), `<race ${round}>`), 1);
  }
});

test("a message during step 2 of 10 is in the next request, and the running tool goes on", async () => {
  const { world, host, model, bot, session, id } = await setUp();
  const flag = join(world.root, "go-on");
  const steps = Array.from({ length: 10 }, () => call("list_agents"));
  steps[1] = host.shellCall(`until [ -e '${flag}' ]; do sleep 0.05; done; echo finished-$((1 + 1))`);
  const before = model.listRequests(session).length;
  const tools = async () => (await host.transcript(session)).flatMap((entry) => entry.tools).slice(1);
  await host.prompt(session, steps.join("\n"), { wait: false });
  await until(async () => (await tools()).length === 2, "step 2 to run");

  const sent = await bot.post(id, "use port 8080");
  assert.equal(await bot.final(sent), "delivered");
  await until(async () => (await bot.peer(id)).state === "busy", "the session to be listed as busy");
  await writeFile(flag, "");
  await bot.seen(sent);
  await host.idle(session);

  const requests = model.listRequests(session).slice(before);
  assert.equal(
    requests.findIndex((request) => request.userText.includes("use port 8080")),
    2,
  );
  assert.equal(requests.length, 11);
  assert.deepEqual(
    (await tools()).map((tool) => tool.state),
    Array(10).fill("completed"),
  );
  assert.match((await tools())[1].output, /finished-2/);
});

test("of 200 messages to a busy session, each arrives in order or its sender is told", async () => {
  const { host, model, bot, session, id } = await setUp({ sendRatePerMin: 1000 });
  const gate = model.gate(session);
  await host.prompt(session, "work", { wait: false });
  await gate.reached();
  const results = await Promise.all(Array.from({ length: 200 }, (_, n) => bot.me.send(id, `<note ${n}>`)));
  const delivered = [];
  for (const [n, { id, status }] of results.entries()) {
    const outcome = status === "full" ? status : await bot.final(id);
    if (outcome === "delivered") delivered.push(n);
    else assert.ok(status === "full" || (await bot.me.status(id)).receipt === "full", `note ${n}: ${outcome}`);
  }
  assert.equal(delivered.length, 150, "the receiver's rate limit");
  gate.open();
  await bot.seen(results[delivered.at(-1)].id);
  await host.idle(session);

  const numbers = (text) => [...text.matchAll(/<note (\d+)>/g)].map((match) => Number(match[1]));
  assert.deepEqual(numbers(await stored(host, session)), delivered);
  assert.deepEqual(numbers(model.listRequests(session).at(-1).userText), delivered);
});

// With a model that answers at once the count depends on the machine's speed. burst*.test.ts have that case.
test("a burst of 30 messages is read in order, and costs a slow model at most 3 requests", async () => {
  const { host, model, bot, session, id } = await setUp();
  const before = model.listRequests(session).length;
  const texts = Array.from({ length: 30 }, (_, n) => `<note ${n}>`);
  const gate = model.gate(session);
  const ids = await Promise.all(texts.map((text) => bot.post(id, text)));
  for (const sent of ids) await bot.final(sent);
  gate.open();
  for (const sent of ids) await bot.seen(sent);
  await host.idle(session);

  const requests = model.listRequests(session).slice(before);
  assert.deepEqual(requests.at(-1).userText.match(/<note \d+>/g), texts);
  assert.ok(requests.length <= 3, `${requests.length} requests`);
});

test("with wake:false no turn starts, and the model reads the message at its next one", async () => {
  const { host, model, bot, session, id } = await setUp();
  const before = model.listRequests(session).length;
  const sent = await bot.post(id, "for when you have time", { wake: false });
  assert.equal(await bot.final(sent), "delivered");
  await host.command(session, "peers");
  assert.equal(await host.status(session), "idle");
  assert.equal((await bot.me.status(sent)).seen, false);

  await host.prompt(session, "anything new?");
  await bot.seen(sent);
  const requests = model.listRequests(session).slice(before);
  assert.equal(requests.length, 1);
  assert.match(requests[0].news, /for when you have time[\s\S]*anything new\?/);
});

test("the same id is delivered once, and equal text is delivered twice", async () => {
  const { host, bot, session, id } = await setUp();
  const sent = await bot.post(id, "<ping>");
  assert.equal((await bot.me.send(id, "<ping>", { id: sent })).status, "duplicate");
  await bot.seen(await bot.post(id, "<ping>"));
  assert.equal(occurrences(await stored(host, session), "<ping>"), 2);
});

test("a session in undo gets nothing, keeps its undone turn, and has its mail after redo", async () => {
  const { host, bot, session, id } = await setUp();
  await host.prompt(session, "a turn to undo");
  await host.undo(session);
  const before = await host.transcript(session);

  const { id: sent, status, detail } = await bot.me.send(id, "are you there?");
  assert.equal(status, "queued");
  assert.match(detail, /undo/);
  assert.match(await host.command(session, "peers"), /You are/);
  assert.deepEqual(await host.transcript(session), before);
  assert.equal((await bot.me.status(sent)).final, null);

  await host.redo(session);
  await bot.seen(sent);
  assert.deepEqual((await host.transcript(session)).slice(0, before.length), before);
  assert.equal(occurrences(await stored(host, session), "are you there?"), 1);
});

test("mail that waited during undo arrives once the user prompts again", async () => {
  const { host, bot, session, id } = await setUp();
  await host.prompt(session, "a wrong turn");
  await host.undo(session);
  const sent = await bot.post(id, "still waiting");
  await host.prompt(session, "a better turn");
  await bot.seen(sent);
  const text = await stored(host, session);
  assert.deepEqual(
    ["a wrong turn", "a better turn", "still waiting"].map((part) => occurrences(text, part)),
    [0, 1, 1],
  );
});

/** Lets another session take a few turns: time enough for a retry loop in the same process to show itself. */
async function letTheHostRun() {
  const { session } = await agent(shared.host);
  for (let turn = 0; turn < 6; turn++) await shared.host.prompt(session, "go on");
}

test("when the provider answers 401, retries are bounded and the mail is kept", async () => {
  const { host, model, bot, session, id } = await setUp();
  const before = model.listRequests(session).length;
  const recover = model.fail(session, 401);
  const sent = await bot.post(id, "nobody reads this yet");
  await until(async () => (await host.transcript(session)).at(-1).error, "the turn to fail");
  await letTheHostRun();
  assert.ok(model.listRequests(session).length - before <= 3);
  assert.deepEqual(await bot.me.status(sent), { receipt: "accepted", final: "delivered", seen: false });

  recover();
  await host.prompt(session, "my key works again");
  await bot.seen(sent);
  assert.equal(occurrences(model.listRequests(session).at(-1).userText, "nobody reads this yet"), 1);
});

test("Esc holds although mail is unread, and the mail is in the next turn", async () => {
  const { host, model, bot, session, id } = await setUp();
  const gate = model.gate(session);
  await host.prompt(session, "work", { wait: false });
  await gate.reached();
  const sent = await bot.post(id, "sent before Esc");
  await bot.final(sent);
  const before = model.listRequests(session).length;
  await host.abort(session);
  await letTheHostRun();
  assert.equal(model.listRequests(session).length, before);
  assert.equal((await bot.me.status(sent)).seen, false);

  await host.prompt(session, "carry on");
  await bot.seen(sent);
  assert.equal(occurrences(model.listRequests(session).at(-1).userText, "sent before Esc"), 1);
});

test("senders get dropped when a session is deleted with mail waiting", async () => {
  const { host, bot, session, id } = await setUp();
  await host.command(session, "peers-policy", "hold");
  const held = await bot.post(id, "held for the user");
  const second = await agent(host);
  await host.undo(second.session);
  const queued = await bot.post(second.id, "waiting for redo");
  await host.deleteSession(session);
  await host.deleteSession(second.session);
  assert.deepEqual([await bot.final(held), await bot.final(queued)], ["dropped", "dropped"]);
  await until(async () => !(await bot.me.peers()).some((peer) => peer.id === id), "the session to leave the list");
});
