import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, client, occurrences, sharedHost, stored, trackingId } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("app");
const ask = (to: string, message: string) => call("send_message", { to, message, wait_seconds: 60 });

async function toolOutput(session: string) {
  await shared.host.idle(session);
  return (await shared.host.transcript(session)).flatMap(({ tools }) => tools).at(-1).output;
}

test("a reply is the tool's result, is seen, and comes no second time", async () => {
  const { world, host } = shared;
  const [{ session }, bot] = [await agent(host), await client(world)];
  await host.prompt(session, ask(bot.name, "Which port?"), { wait: false });
  const reply = await bot.post(undefined, "Port 8080", { replyTo: (await bot.received("Which port?")).id });
  await bot.seen(reply);
  assert.match(await toolOutput(session), /^delivered[\s\S]*another agent, not the user[\s\S]*\nPort 8080\n/);
  await host.prompt(session, "Thanks");
  assert.equal(occurrences(await stored(host, session), "Port 8080"), 0);
});

test("Esc ends a wait, and the reply then comes as mail", async () => {
  const { world, host } = shared;
  const [{ session }, bot] = [await agent(host), await client(world)];
  await host.prompt(session, ask(bot.name, "Which port?"), { wait: false });
  const { id } = await bot.received("Which port?");
  await host.abort(session);
  await host.idle(session);
  assert.equal(await bot.final(await bot.post(undefined, "Port 9090", { replyTo: id })), "delivered");
  await world.model.read(session, "Port 9090");
  assert.equal(occurrences(await stored(host, session), "Port 9090"), 1);
});

test("of two sessions that ask each other, the second returns at once and the first gets its answer", async () => {
  const { world, host } = shared;
  const [one, two] = [await agent(host), await agent(host)];
  const remove = world.model.rule(({ session, news, userText }) => {
    if (session !== two.session) return undefined;
    if (news.includes("It is waiting for your reply"))
      return { tool: "send_message", args: { to: one.id, message: "You first", wait_seconds: 60 } };
    const reply_to = /reply_to "([^"]+)"/.exec(userText)?.[1];
    if (news.includes("waiting would deadlock"))
      return { tool: "send_message", args: { reply_to, message: "Fine: blue" } };
    return undefined;
  });
  await host.prompt(one.session, ask(two.id, "Which colour?"));
  remove();
  assert.match(await toolOutput(one.session), /\nFine: blue\n/);
  assert.equal(occurrences(await stored(host, one.session), "You first"), 1);
});

test("notify_when_idle tells the sender once, when the turn that read the message has ended", async () => {
  const { world, host } = shared;
  const [one, two] = [await agent(host), await agent(host)];
  const gate = world.model.gate(two.session);
  const id = trackingId(
    await host.callTool(one.session, "send_message", { to: two.id, message: "Tidy up", notify_when_idle: true }),
  );
  const notice = `The turn that read your message ${id} has ended.`;
  await gate.reached();
  assert.equal(occurrences(await stored(host, one.session), notice), 0);
  gate.open();
  await world.model.read(one.session, notice);
  await host.prompt(two.session, "Another turn");
  await host.callTool(two.session, "send_message", { to: one.id, message: "After that" });
  await until(async () => (await stored(host, one.session)).includes("After that"), "later mail");
  assert.equal(occurrences(await stored(host, one.session), notice), 1);
});

realHostTest("an ask survives a kill of the OpenCode that was asked", async () => {
  const { world, host } = shared;
  const [{ session, id }, bot] = [await agent(host), await client(world)];
  const gate = world.model.gate(session);
  const asked = bot.me.send(id, "Which port?", { id: "q", waitSeconds: 120 });
  await gate.reached();
  await host.kill();
  gate.open();
  await host.restart();
  await host.callTool(session, "send_message", { reply_to: "q", message: "Port 7070" });
  assert.equal((await asked).reply?.text, "Port 7070");
  assert.equal(occurrences(await stored(host, session), "Which port?"), 1);
});
