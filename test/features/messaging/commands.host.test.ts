import assert from "node:assert/strict";
import { test } from "node:test";
import { VERSION } from "../../support/host.js";
import { agent, client, occurrences, sharedHost, stored } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("backend");

async function setUp(clientOptions = {}) {
  const { world, host } = shared;
  const me = await agent(host, { title: "Fix login bug" });
  const run = (name, args = "") => host.command(me.session, name, args);
  return { world, host, model: world.model, bot: await client(world, clientOptions), run, ...me };
}

const COMMANDS = [
  "list-agents",
  "peers",
  "peers-board",
  "peers-inbox",
  "peers-name",
  "peers-outbox",
  "peers-policy",
  "peers-stop",
];

test("the server entry has every command but /peers-send, whose text the host would interpret", async () => {
  const ours = (await shared.host.commands()).filter((name) => /^(peers|list-agents)/.test(name));
  assert.deepEqual(ours.sort(), COMMANDS);
});

test("no command calls a model, and no result reaches one later", async () => {
  const { host, world } = shared;
  const session = await host.createSession();
  const requests = () => world.model.requests.length + world.model.titleRequests.length;
  const before = requests();
  for (const name of COMMANDS) assert.notEqual(await host.command(session, name), "");
  await host.prompt(session, "hello");
  assert.equal(requests(), before + 1);
  assert.equal(world.model.requests.at(-1).userText.trim(), "hello");
});

test("/peers has one row for each other server, however many sessions it has", async () => {
  const { world, host, bot, id, name } = await setUp();
  await until(async () => (await bot.peer(id)).state === "idle", "the end of the turn to be published");
  const frontend = await world.host("frontend");
  const { session } = await agent(frontend);
  for (const command of ["peers", "list-agents"]) {
    const text = await frontend.command(session, command);
    assert.match(text, /^Other Opencode sessions \(\d+\):/);
    const rows = text.split("\n").filter((row) => row.includes(host.directory));
    assert.equal(rows.length, 1, text);
    assert.ok(rows[0].startsWith(`  [idle]  ·  ${name}  ·  "Fix login bug"  ·  ${host.directory}  ·  started `), text);
    assert.match(text, /You are "frontend-[0-9a-f]{4}"/);
  }
  await frontend.stop();
});

test("a command during a turn is a toast at once, and in version 1 is posted after it, at no model call", async () => {
  const { host, model, run, session } = await setUp();
  const before = model.listRequests(session).length;
  const gate = model.gate(session);
  await host.prompt(session, "work", { wait: false });
  await gate.reached();
  assert.match(await run("peers"), /You are/);
  gate.open();
  const posted = async () => /You are/.test((await host.transcript(session)).at(-1).shown);
  if (VERSION === 1) await until(posted, "the result to be posted");
  await host.idle(session);
  assert.equal(model.listRequests(session).length, before + 1);
});

test("/peers-policy sets the policy of this session alone, and rejects a wrong one", async () => {
  const { host, bot, run, id } = await setUp();
  const other = await agent(host);
  assert.match(await run("peers-policy"), /accept/);
  assert.match(await run("peers-policy", "refuse"), /refuse/);
  assert.match(await run("peers-policy", "sometimes"), /^error.*hold/is);
  assert.equal((await bot.me.send(id, "hello")).status, "refused");
  assert.equal(await bot.final(await bot.post(other.id, "hello")), "delivered");
});

test("held mail stays from the model until accepted, and a number means the message that the user saw", async () => {
  const { host, model, bot, run, session, id } = await setUp();
  await run("peers-policy", "hold");
  const before = model.listRequests(session).length;
  const results = [];
  for (const text of ["<first>", "<second>", "<third>"]) results.push(await bot.me.send(id, text));
  assert.deepEqual(
    results.map((result) => result.status),
    ["held", "held", "held"],
  );
  assert.match(await run("peers-inbox"), RegExp(`1\\b.*${bot.name}.*<first>.*2\\b.*<second>.*3\\b.*<third>`, "s"));
  for (const args of ["accept 9", "accept", "burn 1", "drop -1"])
    assert.match(await run("peers-inbox", args), /^error/i);

  await run("peers-inbox", "drop 1");
  assert.equal(await bot.final(results[0].id), "dropped");
  assert.equal(model.listRequests(session).length, before);
  await run("peers-inbox", "accept 3");
  await bot.seen(results[2].id);
  await host.idle(session);
  assert.equal((await bot.me.status(results[1].id)).final, null);
  await run("peers-inbox", "accept all");
  await bot.seen(results[1].id);
  assert.deepEqual((await stored(host, session)).match(/<(first|second|third)>/g), ["<third>", "<second>"]);
});

test("/peers-outbox shows each message's receipt and final ACK", async () => {
  const { world, host, bot, run, session } = await setUp();
  const wary = await client(world, { inboundPolicy: "hold" });
  for (const to of [bot.name, wary.name]) await host.callTool(session, "send_message", { to, message: "hello" });
  const text = await run("peers-outbox");
  assert.match(text, /^Outbox \(2 messages\):/);
  assert.ok(text.includes(`#1 → "${bot.name}" — receipt: accepted; final: delivered`), text);
  assert.ok(text.includes(`#2 → "${wary.name}" — receipt: held; final: awaiting ACK`), text);
  assert.match(text, /awaiting ACK\n +\d+[sm] ago │ hello$/m);
});

test("/peers-name refuses a malformed name and one that a live peer has", async () => {
  const { bot, run, id, name } = await setUp();
  for (const wrong of ["a/b", "x".repeat(33), "session-1", bot.name.toUpperCase()]) {
    assert.match(await run("peers-name", wrong), /^error/i, wrong);
  }
  assert.ok((await run("peers-name")).includes(name));
  assert.equal((await bot.peer(id)).name, name);
});

test("others see a chosen name at once, and it follows the session last prompted", async () => {
  const { world, host, bot, run, session, id } = await setUp();
  assert.match(await run("peers-name", "API team"), /API team/);
  assert.equal((await bot.peer(id)).name, "API team");
  await assert.rejects(client(world, { name: "api team" }), /api team/i);

  const next = await agent(host);
  assert.equal(next.name, "API team");
  await bot.seen(await bot.post("api team", "<for the second>"));
  await host.prompt(session, "back again");
  await agent(host, { parent: session });
  await bot.seen(await bot.post("api team", "<for the first>"));
  const [first, second] = [await stored(host, session), await stored(host, next.session)];
  assert.deepEqual([occurrences(first, "<for the first>"), occurrences(first, "<for the second>")], [1, 0]);
  assert.deepEqual([occurrences(second, "<for the first>"), occurrences(second, "<for the second>")], [0, 1]);
});
