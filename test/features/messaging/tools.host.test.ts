import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, client, occurrences, sharedHost, stored, trackingId } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { scratch, until } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";

const shared = sharedHost("backend", { options: { maxHops: 4 } });

async function setUp(clientOptions = {}) {
  const { world, host } = shared;
  const me = await agent(host, { title: "Add login form" });
  const send = (args) => host.callTool(me.session, "send_message", args);
  const status = (message_id) => host.callTool(me.session, "peer_message_status", { message_id });
  return { world, host, model: world.model, bot: await client(world, clientOptions), send, status, ...me };
}

test("a server is listed with no active session until one is prompted, and unused sessions are not listed", async () => {
  const { world, host } = shared;
  const bot = await client(world);
  await host.createSession();
  const [server, ...others] = await until(async () => {
    const peers = await bot.me.peers();
    return peers.length > 0 && peers;
  }, "the server to register");
  assert.deepEqual([server.directory, server.state, others], [host.directory, "idle", []]);
  const { id, name } = await agent(host);
  assert.match(name, /^backend-[0-9a-f]{4}$/);
  assert.deepEqual(
    (await bot.me.peers()).map((peer) => peer.id),
    [id],
  );
});

test("the model is offered the three tools with their arguments", async () => {
  const { model, session } = await setUp();
  const { tools } = model.listRequests(session)[0];
  const argumentsOf = (name) => Object.keys(tools.find((tool) => tool.name === name).parameters.properties).sort();
  assert.deepEqual(argumentsOf("list_agents"), ["include_offline"]);
  assert.deepEqual(argumentsOf("send_message"), [
    "files",
    "message",
    "notify_when_idle",
    "reply_to",
    "to",
    "wait_seconds",
    "wake",
  ]);
  assert.deepEqual(argumentsOf("peer_message_status"), ["message_id"]);
});

test("list_agents describes the others, and the offline ones only when asked", async () => {
  const { host, bot, session, id, name } = await setUp();
  const other = await agent(host);
  await until(async () => (await bot.peer(id)).state === "idle", "the end of the turn to be published");
  await bot.me.close();
  await shared.world.git(host.directory, "branch", "--move", "trunk");
  const list = await host.callTool(other.session, "list_agents");
  assert.match(list, /^\d+ peer\(s\) online:/);
  const row = `- "${name}" (id ${id}) — ${host.directory} — session "Add login form" (${session}) — inbound: accept — idle — branch trunk`;
  assert.ok(list.split("\n").includes(row), list);
  assert.equal(occurrences(list, other.id), 1);
  assert.ok(!list.includes(`"${bot.name}"`), list);
  const all = await host.callTool(other.session, "list_agents", { include_offline: true });
  assert.match(all, RegExp(`"${bot.name}".*offline`));
});

test("send_message carries the largest text byte for byte to a name in any letter case", async () => {
  const { bot, send, status, id, name } = await setUp();
  const message = ` \r\n\u0000"é🙂`.padEnd(8188, "x").concat("\n");
  assert.equal(Buffer.byteLength(message), 8192);
  const result = await send({ to: bot.name.toUpperCase(), message });
  assert.match(result, /^delivered/);
  const received = await bot.received(message);
  assert.deepEqual([received.id, received.from], [trackingId(result), { id, name }]);
  assert.match(await status(received.id), /receipt: accepted; final: delivered/);
});

test("wrong arguments get an error that says what to do, and nothing is sent", async () => {
  const { host, bot, send, session } = await setUp({ name: "frontend" });
  const cases = [
    [{ to: "frontend" }, /message/],
    [{ to: "frontend", message: "" }, /message/],
    [{ to: "frontend", message: 7 }, /message/],
    [{ message: "hi" }, /\bto\b/],
    [{ to: "frontend", message: "hi", wake: "perhaps" }, /wake/],
    [{ to: "frontend", message: "é".repeat(4560) }, /9,120.*8,192/],
    [{ to: "frontnd", message: "hi" }, /"?frontend/],
    [{ to: "../../registry", message: "hi" }, /registry/],
    [{ reply_to: "msg-unheard-of", message: "hi" }, /msg-unheard-of/],
  ];
  for (const [args, hint] of cases) {
    const result = await send(args);
    assert.match(result, /^error/, JSON.stringify(args).slice(0, 80));
    assert.match(result, hint);
    assert.doesNotMatch(result, /Tracking ID/);
  }
  assert.match(await host.callTool(session, "list_agents", { include_offline: 3 }), /^error.*include_offline/);
  assert.match(await host.callTool(session, "peer_message_status", {}), /^error.*message_id/);
  assert.match(await host.callTool(session, "peer_message_status", { message_id: "msg-nope" }), /^error.*msg-nope/);
  assert.deepEqual(bot.inbox, []);
});

test("a directory name with several sessions is ambiguous, and the error lists their ids", async () => {
  const { host, bot, id } = await setUp();
  const twin = await agent(host);
  const { status, detail } = await bot.me.send("backend", "which of you?");
  assert.equal(status, "error");
  assert.ok(detail.includes(id) && detail.includes(twin.id), detail);
});

test("of two sessions in one directory with like titles, only the sender gets the reply", async () => {
  const { host, model, send, session } = await setUp();
  const twin = await agent(host, { title: "Add login form" });
  const third = await agent(host);
  const question = trackingId(await send({ to: third.id, message: "which port?" }));
  await model.read(third.session, "which port?");
  await host.idle(third.session);
  await host.prompt(twin.session, "I was prompted last");
  const result = await host.callTool(third.session, "send_message", { reply_to: question, message: "port 8080" });
  assert.match(result, /^delivered/);
  await model.read(session, "port 8080");
  assert.doesNotMatch(await stored(host, twin.session), /port 8080/);
});

test("a child session speaks as itself and gets its own replies", async () => {
  const { host, model, bot, session, id } = await setUp();
  const child = await agent(host, { parent: session });
  assert.notEqual(child.id, id);
  await host.callTool(child.session, "send_message", { to: bot.name, message: "from the child" });
  const received = await bot.received("from the child");
  assert.equal(received.from.id, child.id);
  await bot.post(received.from.id, "for the child", { replyTo: received.id });
  await model.read(child.session, "for the child");
  assert.doesNotMatch(await stored(host, session), /for the child/);
});

test("a refused message says so, and a status follows a held one to its end", async () => {
  const { world, bot, send, status } = await setUp({ inboundPolicy: "hold" });
  const closed = await client(world, { inboundPolicy: "refuse" });
  const refused = await send({ to: closed.name, message: "hello?" });
  assert.match(refused, /^refused/);
  assert.match(await status(trackingId(refused)), /receipt: refused/);

  const held = await send({ to: bot.name, message: "may I?" });
  assert.match(held, /^held/);
  assert.match(await status(trackingId(held)), /receipt: held; final: awaiting ACK/);
  await bot.me.accept(trackingId(held));
  await until(async () => /final: delivered/.test(await status(trackingId(held))), "the final ACK");
});

for (const [final, heldExpiryMs] of [
  ["dropped", 60_000],
  ["expired", 1000],
]) {
  test(`a session is told, with no model call, that its held message ended as ${final}`, async () => {
    const { host, model, bot, send, status, session } = await setUp({ inboundPolicy: "hold", heldExpiryMs });
    const sent = trackingId(await send({ to: bot.name, message: "may I?" }));
    const before = model.listRequests(session).length;
    if (final === "dropped") await bot.me.drop(sent);
    await until(async () => (await stored(host, session)).includes(sent), "the notice", 30_000);
    await host.command(session, "peers");
    assert.equal(model.listRequests(session).length, before);
    assert.match(await status(sent), RegExp(`final: ${final}`));
    assert.match(model.listRequests(session)[before].news, RegExp(final));
  });
}

test("two sessions that answer each other stop at maxHops, and a person's prompt starts a new chain", async (t) => {
  const { host, model, send, status, session, id } = await setUp();
  const other = await agent(host);
  const partner = { [session]: other.id, [other.session]: id };
  const returned = new Set<number>();
  // Mail that comes as a request is put together stands before that request's answer, so `news` may never hold it.
  const stop = model.rule((request) => {
    const n = Number([...request.userText.matchAll(/^ball (\d+)$/gm)].at(-1)?.[1]);
    const to = partner[request.session];
    if (!n || !to || returned.has(n)) return undefined;
    returned.add(n);
    return { tool: "send_message", args: { to, message: `ball ${n + 1}` } };
  });
  t.after(stop);
  await host.prompt(session, call("send_message", { to: other.id, message: "ball 1" }));
  const results = async () => (await host.transcript(session)).flatMap((entry) => entry.tools);
  const held = await until(async () => (await results()).find((tool) => /^held/.test(tool.output)), "a held message");
  await Promise.all([host.idle(session), host.idle(other.session)]);
  stop();

  const balls = async (of) => (await stored(host, of)).match(/^ball \d+$/gm);
  assert.deepEqual(
    [await balls(other.session), await balls(session)],
    [
      ["ball 1", "ball 3"],
      ["ball 2", "ball 4"],
    ],
  );
  assert.match(await status(trackingId(held.output)), /receipt: held/);
  await host.command(other.session, "peers-inbox", "drop all");
  assert.match(await send({ to: other.id, message: "a new topic" }), /^delivered/);
});

test("the schemas of the default toolsets take at most 9,000 bytes of a request", async (t) => {
  const plugin = await standIn({ directory: scratch(t), options: { storageDir: scratch(t) } });
  const names = Object.keys(plugin.hooks.tool);
  await plugin.close();
  const { session } = await agent(shared.host);
  const tools = shared.world.model.listRequests(session)[0].tools.filter(({ name }) => names.includes(name));
  const bytes = Buffer.byteLength(JSON.stringify(tools.map((tool) => ({ type: "function", function: tool }))));
  t.diagnostic(`${tools.length} tools, ${bytes} bytes`);
  assert.equal(tools.length, names.length);
  assert.ok(bytes <= 9000, `${bytes} bytes`);
});
