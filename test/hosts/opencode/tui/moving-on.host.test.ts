import assert from "node:assert/strict";
import { test } from "node:test";
import { chat, goHome, modelReads, run, sharedTerminal } from "../../../support/terminal-steps.js";

const shared = sharedTerminal("app", { options: { name: "me" } });

test("a reply to a session that the user has left is shown as held, can be accepted, and is pointed out", async () => {
  const { world, terminal, bot } = shared;
  await chat(world, terminal, "hello");
  await run(terminal, "/peers-policy hold", "Inbound policy: hold");
  await run(terminal, " /peers-send bot a question", "delivered");
  const question = await bot.received("a question");
  await goHome(terminal);
  const reply = await bot.post(undefined, "the answer", { replyTo: question.id });
  await terminal.waitFor("1 held");
  await run(terminal, "/peers-inbox accept all", /Accepted 1|wrote to your session/);
  assert.equal(await bot.final(reply), "delivered");
  await run(terminal, "/peers-outbox", "Outbox (1 message)");
});

test("what is typed and pasted while mail opens a session ends up in the prompt", async () => {
  const { world, terminal, bot } = shared;
  await goHome(terminal);
  const sent = bot.post("me", "open up");
  await terminal.waitFor(/This session was opened|Message from/);
  terminal.type("abc");
  terminal.paste("PASTED");
  // Keys that come before the session is submitted call it off. The badge says "1 waiting" for a while either way.
  const findOutcome = () => {
    if (world.model.requests.some(({ userText }) => userText.includes("open up"))) return "opened";
    return terminal.shows('"bot" sent a message. It waits') && "waits";
  };
  const waits = (await terminal.until(findOutcome, "the session to open, or the mail to wait")) === "waits";
  await sent;
  // OpenCode 2 inserts a paste late, so a key that came at once could overtake it.
  await terminal.waitFor("abcPASTED");
  terminal.type("def");
  await terminal.waitFor("abcPASTEDdef");
  if (waits) await terminal.press("enter");
  assert.equal((await modelReads(world, terminal, "open up")).userText.includes("abc"), waits);
});
