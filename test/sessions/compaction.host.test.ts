import assert from "node:assert/strict";
import { test } from "node:test";
import { VERSION } from "../support/host.js";
import { agent, client, occurrences, sharedHost } from "../support/mesh.js";
import { call } from "../support/model.js";

// The host keeps as little as it can of the conversation beside the summary.
const compaction = VERSION === 1 ? { tail_turns: 0 } : { keep: { tokens: 0 } };
const shared = sharedHost("backend", { config: { compaction } });

async function setUp() {
  const { world, host } = shared;
  const { session, id } = await agent(host);
  /** How often each request of the working model held `text`, from the first that did. */
  const copies = (text: string) => {
    const counts = world.model
      .listRequests(session)
      .filter((request) => !request.isSummary)
      .map(({ messages }) => occurrences(messages.map((message) => message.text).join("\n"), text));
    return counts.slice(counts.findIndex(Boolean));
  };
  return { host, model: world.model, bot: await client(world), session, id, copies };
}

test("mail that arrives in the step before an automatic compaction reaches the working model once", async () => {
  const { host, model, bot, session, id, copies } = await setUp();
  const gate = model.gate(session);
  model.fillContext(session);
  await host.prompt(session, call("list_agents"), { wait: false });
  await gate.reached();
  const sent = [await bot.post(id, "<first>"), await bot.post(id, "<second>")];
  for (const each of sent) assert.equal(await bot.final(each), "delivered");
  gate.open();
  for (const each of sent) await bot.seen(each);
  await host.idle(session);

  assert.equal(model.listSummaries(session).length, 1);
  assert.deepEqual([copies("<first>"), copies("<second>")], [[1], [1]]);
  assert.match(model.listRequests(session).at(-1).news, /<first>[\s\S]*<second>/);
});

test("quiet mail is not seen by a manual compaction, and stays in the next turn's requests", async () => {
  const { host, model, bot, session, id, copies } = await setUp();
  const sent = await bot.post(id, "<quiet>", { wake: false });
  assert.equal(await bot.final(sent), "delivered");
  await host.compact(session);
  await host.idle(session);
  assert.equal(model.listSummaries(session).length, 1);
  // Version 2 goes on from a compaction to what waits in its inbox.
  const before = copies("<quiet>").filter(Boolean);
  assert.equal(before.length, VERSION === 1 ? 0 : 1);
  if (before.length === 0) assert.equal((await bot.me.status(sent)).seen, false);

  await host.callTool(session, "list_agents");
  await bot.seen(sent);
  assert.deepEqual(copies("<quiet>"), [...before, 1, 1]);
});

test("a reply that a tool returned just before a compaction reaches the working model once", async () => {
  const { host, model, bot, session, copies } = await setUp();
  model.fillContext(session);
  await host.prompt(session, call("send_message", { to: bot.name, message: "Port?", wait_seconds: 60 }), {
    wait: false,
  });
  const question = await bot.received("Port?");
  await bot.seen(await bot.post(undefined, "<8080>", { replyTo: question.id }));
  await host.idle(session);
  assert.equal(model.listSummaries(session).length, 1);
  assert.deepEqual(copies("<8080>"), [1]);
});

test("mail of a failed turn outlasts a compaction and a restart", async () => {
  const { host, model, bot, session, id, copies } = await setUp();
  const sent = await bot.post(id, "<old>", { wake: false });
  assert.equal(await bot.final(sent), "delivered");
  const recover = model.fail(session);
  for (const text of ["one", "two"]) await host.prompt(session, text);
  recover();
  await host.compact(session);
  await host.restart();
  assert.equal((await bot.me.status(sent)).seen, false);

  await host.prompt(session, "go on");
  await bot.seen(sent);
  assert.equal(model.listSummaries(session).length, 1);
  assert.equal(copies("<old>").at(-1), 1);
});
