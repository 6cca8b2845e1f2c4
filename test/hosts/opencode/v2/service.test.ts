import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import type { Host } from "../../../support/host.js";
import { agent, type Client, client, occurrences, stored } from "../../../support/mesh.js";
import type { OpenCode2 } from "../../../support/opencode2.js";
import { until } from "../../../support/scratch.js";
import type { Terminal } from "../../../support/terminal.js";
import { BADGE, chat, modelReads, readShownName, run } from "../../../support/terminal-steps.js";
import { World } from "../../../support/world.js";

interface User {
  terminal: Terminal;
  name: string;
  session: string;
  id: string;
}

let world: World;
let service: Host;
let bot: Client;
let left: User;
let right: User;

const attach = (host: Host, args: string[] = []) => world.terminal("", { version: 2, attach: host, args });

async function user(host: Host, greeting: string): Promise<User> {
  const terminal = await attach(host);
  await terminal.waitFor(BADGE);
  const { session } = await chat(world, terminal, greeting);
  const [, id] = /\(id\s+(session-\w+)\)/.exec(await run(terminal, "/peers-name", /\(id\s+session-\w+\)/)) ?? [];
  return { terminal, name: await readShownName(terminal), session, id };
}

before(async () => {
  world = await World.create();
  bot = await client(world, { name: "bot" });
  service = await world.host("app", { version: 2 });
  left = await user(service, "Left here");
  right = await user(service, "Right here");
});
after(() => world.close());

/** Writes to both names, runs `meanwhile`, and finds each message once, in its own session and on its own screen. */
async function assertOwnMail(round: string, meanwhile?: () => Promise<void>) {
  const textFor = ({ name }: User) => `${round} for ${name}`;
  const ids = [await bot.post(left.name, textFor(left)), await bot.post(right.name, textFor(right))];
  await meanwhile?.();
  for (const id of ids) assert.equal(await bot.final(id), "delivered");
  for (const [one, other] of [
    [left, right],
    [right, left],
  ]) {
    assert.equal((await modelReads(world, one.terminal, textFor(one))).session, one.session);
    await one.terminal.waitFor(textFor(one));
    await service.idle(one.session);
    const text = await stored(service, one.session);
    assert.deepEqual([occurrences(text, textFor(one)), occurrences(text, textFor(other))], [1, 0]);
    assert.equal(await readShownName(one.terminal), one.name);
  }
}

test("two terminals in one directory have their own names, and each gets only its own mail", async () => {
  assert.notEqual(left.name, right.name);
  await left.terminal.waitFor("2 online");
  assert.deepEqual(
    (await bot.me.peers()).map(({ id, name }) => [id, name]).sort(),
    [left, right].map(({ id, name }) => [id, name]).sort(),
  );
  await assertOwnMail("First");
});

test("a server command's answer shows only in the terminal that has its session", async () => {
  await service.command(right.session, "peers-policy", "accept");
  await right.terminal.waitFor("Inbound policy: accept");
  assert.ok(!left.terminal.output().includes("Inbound policy"));
});

test("a reload keeps both names, and loses and doubles no mail", async () => {
  await run(right.terminal, "/peers-name chosen", 'You are now "chosen"');
  right.name = "chosen";
  await assertOwnMail("During the reload", () => service.reload());
  await assertOwnMail("After the reload");
});

test("a killed and restarted service keeps both names, and loses and doubles no mail", async () => {
  await service.kill();
  await assertOwnMail("While it was down", () => service.restart());
  await assertOwnMail("After the restart");
});

test("a closed terminal's session is offline and its mail waits for it, while a headless session gets its mail", async () => {
  const headless = await agent(service);
  await right.terminal.quit();
  await until(async () => (await bot.peer(right.id))?.state === "offline", "the session to go offline");
  const waiting = await bot.post(right.id, "Nobody is looking");
  assert.equal(await bot.final(await bot.post(headless.id, "No terminal needed")), "delivered");
  await world.model.read(headless.session, "No terminal needed");
  await service.idle(headless.session);
  assert.equal((await bot.me.status(waiting)).final, null);
  assert.ok(!world.model.requests.some(({ userText }) => userText.includes("Nobody is looking")));

  const reopened = await attach(service, ["--session", right.session]);
  assert.equal((await modelReads(world, reopened, "Nobody is looking")).session, right.session);
  assert.equal(await bot.final(waiting), "delivered");
  await reopened.kill();
});

test("a terminal that changes its directory leaves the old one, and gets mail in the new one", async () => {
  const directory = await world.project("elsewhere");
  const terminal = await attach(service);
  const first = await readShownName(terminal);
  await terminal.write(`/cd ${directory}`);
  await terminal.waitFor(`┃ ${directory}/`);
  // The first Enter takes the row that the host offers.
  await terminal.press("enter");
  await terminal.waitFor(`/cd ${directory}/`);
  await terminal.press("enter");
  await terminal.waitFor("⇄ elsewhere-");
  const name = await readShownName(terminal);
  await until(async () => (await bot.me.peers()).every((peer) => peer.name !== first), "the first name to go");
  assert.equal((await bot.me.peers()).find((peer) => peer.name === name)?.directory, directory);
  assert.equal(await bot.final(await bot.post(name, "Found you")), "delivered");
  await terminal.waitFor("│ Found you");
  await terminal.kill();
});

/** Resolves when the service next unloads a directory, which it considers once a minute. */
async function eviction(host: Host) {
  const { url, password } = (host as OpenCode2).address;
  const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}` };
  const { body } = await fetch(`${url}/api/event`, { headers, signal: AbortSignal.timeout(150_000) });
  let events = "";
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    events += text;
    if (events.includes('"location.shutdown"')) return;
  }
  assert.fail("the events ended before an eviction");
}

test("an idle terminal still gets mail after its directory's idle time-out", async () => {
  await left.terminal.kill();
  await service.stop();
  const config = { experimental: { location_idle_timeout: "4 seconds" } };
  const host = await world.host("sleepy", { version: 2, config });
  const { terminal, name, session } = await user(host, "Good night");
  await eviction(host);
  const id = await bot.post(name, "Good morning");
  assert.equal((await modelReads(world, terminal, "Good morning")).session, session);
  assert.equal(await bot.final(id), "delivered");
  await terminal.waitFor("Good morning");
  assert.equal(await readShownName(terminal), name);
});
