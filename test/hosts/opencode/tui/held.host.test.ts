import assert from "node:assert/strict";
import { test } from "node:test";
import { dismiss, modelReads, run, sharedTerminal, withoutTheModel } from "../../../support/terminal-steps.js";

const shared = sharedTerminal("app", { columns: 80, options: { name: "app", inboundPolicy: "hold" } });
const FOOTER = "a accept · d drop · esc back";

async function openFirst(title = "Held (1 message)") {
  await run(shared.terminal, "/peers-inbox", title);
  await shared.terminal.press("enter");
  await shared.terminal.waitFor(FOOTER);
}

test("a held message shows in toast and badge, is read and accepted in the dialog, and is then delivered", async () => {
  const { world, terminal, bot } = shared;
  const text = `Please review the schema. ${"It has many tables. ".repeat(8)}\nThe last line.`;
  const id = await bot.post("app", text);
  await terminal.waitFor('"bot" sent a message that is held');
  await terminal.waitFor("1 held");
  await terminal.until(async () => (await bot.me.status(id)).receipt === "held", "the sender to learn of it");
  await withoutTheModel(world, openFirst);
  await terminal.waitFor("The last line.");
  assert.equal((await bot.me.status(id)).final, null);
  terminal.type("a");
  assert.equal(await bot.final(id), "delivered");
  await modelReads(world, terminal, text);
  await terminal.waitFor('Message from "bot"');
  await terminal.waitForGone(/1 held|interrupt/);
});

test("Esc goes back to the list, and d drops only the message that is open", async () => {
  const { world, terminal, bot } = shared;
  const [first, second] = [await bot.post("app", "Keep me"), await bot.post("app", "Drop me")];
  await terminal.waitFor("2 held");
  await withoutTheModel(world, async () => {
    await openFirst("Held (2 messages)");
    await dismiss(terminal, FOOTER);
    await terminal.waitFor("Held (2 messages)");
    await terminal.press("down", "enter");
    await terminal.waitFor(new RegExp(`Drop me[\\s\\S]*${FOOTER}`));
    terminal.type("d");
    assert.equal(await bot.final(second), "dropped");
    await terminal.waitFor("Held (1 message)");
  });
  assert.equal((await bot.me.status(first)).final, null);
});

test("/peers-inbox accept delivers with no dialog, and a and d are letters again", async () => {
  const { world, terminal } = shared;
  await terminal.waitFor("1 held");
  await run(terminal, "/peers-inbox accept all", "Accepted 1 message");
  await modelReads(world, terminal, "Keep me");
  await terminal.write("a dad");
});

test("the end of a message longer than the screen can be read before deciding", async () => {
  const { terminal, bot } = shared;
  const id = await bot.post("app", Array.from({ length: 80 }, (_, n) => `line ${n + 1} of 80`).join("\n"));
  await terminal.waitFor("1 held");
  await openFirst();
  await terminal.waitFor("line 1 of 80");
  await terminal.press(...Array(80).fill("down"));
  await terminal.waitFor(new RegExp(`line 80 of 80[\\s\\S]*${FOOTER}`));
  terminal.type("d");
  assert.equal(await bot.final(id), "dropped");
  await terminal.waitForGone("1 held");
});

test("a peer's control characters reach the terminal in no toast, dialog or transcript", async () => {
  const { world, terminal, bot } = shared;
  const sequences = ["\x1b]0;retitled\x07", "\x1b[38;5;201;4m", "\x9b7;7H", "\u202e"];
  const text = `start ${sequences.join(" ")} finish`;
  await bot.post("app", text);
  await terminal.waitFor("1 held");
  await openFirst();
  await terminal.waitFor("␛]0;retitled␇");
  terminal.type("a");
  await modelReads(world, terminal, text);
  await terminal.waitForGone(FOOTER);
  await terminal.waitFor(/Message from "bot":[\s\S]*│ start ␛/);
  assert.deepEqual(
    sequences.filter((sequence) => terminal.output().includes(sequence)),
    [],
  );
});
