import assert from "node:assert/strict";
import { test } from "node:test";
import { client } from "../../../support/mesh.js";
import {
  chat,
  dismiss,
  HOME_SCREEN,
  run,
  sharedTerminal,
  startTurn,
  withoutTheModel,
} from "../../../support/terminal-steps.js";

const shared = sharedTerminal("app", { options: { name: "app" } });
const PEERS = /Other OpenCode sessions \(1\)/;

/** Every command bare, by a unique prefix and with arguments. `place` keeps the results of two rounds apart. */
async function everyCommand(place) {
  const { terminal, bot } = shared;
  const dialogs = [
    ["/peers", PEERS],
    ["/list-agents", PEERS],
    ["/list-a", PEERS],
    ["/peers-send", PEERS],
    ["/peers-board", "Board (0 todos)"],
    ["/peers-outbox", "Outbox ("],
    ["/peers-o", "Outbox ("],
  ];
  await run(terminal, `/peers-send bot hello from ${place}`, "delivered: ");
  await bot.received(`hello from ${place}`);
  for (const [line, title] of dialogs) {
    await run(terminal, line, title);
    await dismiss(terminal, title);
  }
  await run(terminal, `/peers-name ${place}`, `You are now "${place}"`);
  await terminal.waitFor(`⇄ ${place} · 1 online`);
  await run(terminal, "/peers-name", `You are "${place}" (id`);
  await run(terminal, "/peers-n app", 'You are now "app"');
  await run(terminal, "/peers-policy hold", "Inbound policy: hold.");
  await run(terminal, "/peers-inbox", "No messages are held");
  await run(terminal, "/peers-policy", "Inbound policy: hold. Use");
  const id = await bot.post("app", `not wanted at ${place}`);
  await terminal.waitFor('"bot" sent a message that is held');
  await run(terminal, "/peers-inbox drop all", "Dropped 1 message");
  assert.equal(await bot.final(id), "dropped");
  await run(terminal, "/peers-p accept", "Inbound policy: accept.");
  await run(terminal, "/peers-i", "No messages are held");
}

test("autocomplete has one row for each command", async () => {
  const { terminal } = shared;
  await terminal.write("/peers");
  await terminal.waitFor("/peers-outbox");
  const rows = [...terminal.screen().matchAll(/┃ \/(peers\S*|list-agents) {2,}\S/g)].map((row) => row[1]);
  const ours = ["", "-board", "-inbox", "-name", "-outbox", "-policy", "-send", "-stop"].map((end) => `peers${end}`);
  assert.deepEqual(rows.filter((row) => row !== "list-agents").sort(), ours);
  assert.ok(rows.filter((row) => row === "list-agents").length <= 1);
});

test("at home each command runs on one Enter, with no model request and no session", async () => {
  const { world, terminal, bot } = shared;
  await withoutTheModel(world, () => everyCommand("home"));
  assert.ok(terminal.shows(HOME_SCREEN), terminal.screen());
  assert.deepEqual(world.model.titleRequests, []);
  assert.equal((await bot.me.peers()).length, 1);
});

test("in a session each command runs on one Enter, and the model never learns of it", async () => {
  const { world, terminal } = shared;
  await chat(world, terminal, "Open a session");
  await withoutTheModel(world, () => everyCommand("idle"));
  assert.equal((await chat(world, terminal, "Go on")).userText, "Open a session\nGo on");
});

test("during a turn each command runs on one Enter, and neither ends nor prolongs the turn", async () => {
  const { world, terminal } = shared;
  const finish = await startTurn(world, terminal, "Take your time");
  await withoutTheModel(world, async () => {
    await everyCommand("busy");
    assert.ok(terminal.shows("interrupt"), terminal.screen());
    await finish();
  });
});

test("wrong arguments are answered on screen, not by the model", async () => {
  const { world, terminal } = shared;
  await withoutTheModel(world, async () => {
    await run(terminal, "/peers-policy maybe", '"maybe" is no policy');
    await run(terminal, "/peers-inbox accept 7", "there is no #7");
    await run(terminal, "/peers-send nobody hello", /error: [\s\S]*"nobody"/);
  });
});

test("after an arrow key Enter means the row of the list", async () => {
  const { terminal } = shared;
  await terminal.write("/peers");
  await terminal.waitFor("/peers-outbox");
  await terminal.press("down", "enter");
  await terminal.waitFor(/┃ {2}\/(peers-\w+|list-agents)/);
  assert.ok(!terminal.shows(PEERS), terminal.screen());
});

test("/peers lets the user pick a peer and write to it", async () => {
  const { terminal, bot } = shared;
  await run(terminal, "/peers", PEERS);
  await terminal.press("enter");
  await terminal.waitFor('Message to "bot"');
  await terminal.submit("picked from the list");
  await terminal.waitFor("delivered: ");
  assert.equal((await bot.received("picked from the list")).from.name, "app");
});

test("/peers-send carries text that the host would interpret as it was typed", async () => {
  const { terminal, bot } = shared;
  const text = 'run !`echo no` on "$1" and  $ARGUMENTS';
  // In one burst from an empty prompt, the host would take the "!" for its shell key.
  await terminal.write("/peers-send bot ");
  await terminal.submit(text);
  await bot.received(text);
});

test("/peers-send carries a paste of many lines whole", async () => {
  const { terminal, bot } = shared;
  const pasted = "first line\n  second line costs $& more\n\nfourth line\nfifth line";
  await terminal.write("/peers-send bot 見て: ");
  terminal.paste(pasted);
  await terminal.waitFor("fifth line");
  await terminal.press("enter");
  await bot.received(`見て: ${pasted}`);
});

test("Tab completes a name after /peers-send, quoted where it has spaces, and keeps the agent", async () => {
  const { world, terminal, bot } = shared;
  const spaced = await client(world, { name: "night shift" });
  await terminal.waitFor("2 online");
  for (const [start, whole, peer] of [
    ["bo", "bot", bot],
    ["ni", '"night shift"', spaced],
  ]) {
    await terminal.write(`/peers-send ${start}`);
    await terminal.press("tab");
    await terminal.waitFor(`/peers-send ${whole}`);
    await terminal.submit("completed");
    await peer.received("completed");
  }
  assert.ok(!terminal.shows("Plan ·"), terminal.screen());
  await spaced.me.close();
});

test("with no peers /peers says so and opens no dialog", async () => {
  const { terminal, bot } = shared;
  await bot.me.close();
  await terminal.waitFor("0 online");
  await run(terminal, "/peers", "Other OpenCode sessions (0)");
  await run(terminal, "/peers-name", 'You are "app" (id');
});
