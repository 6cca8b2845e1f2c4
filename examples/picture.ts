/**
 * Runs two real OpenCode terminals that talk to each other, and draws their screens as docs/terminals.svg, or as the
 * file named on the command line. Only the model is scripted.
 */
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import type { Reply } from "../test/support/model.js";
import { sideBySide } from "../test/support/terminal-svg.js";
import { World } from "../test/support/world.js";

const PROMPT = "Ask backend which route logs a user in.";
const QUESTION = "Which route logs a user in?";
const ANSWER = "POST /api/session, with email and password.";
const CONCLUSION = "The login form will post to /api/session.";
const SIGN_OFF = "I told frontend about the login route.";
const ASKED = "I have asked backend.";
const ROWS = 32;
/** The host's footer shows the throw-away folder, so the picture ends above it. */
const FOOTER_ROWS = 2;

const file = process.argv[2] ?? fileURLToPath(new URL("../docs/terminals.svg", import.meta.url));
const world = await World.create();

const start = (name: string) => world.terminal(name, { columns: 64, rows: ROWS, options: { name } });

try {
  const frontend = await start("frontend");
  const backend = await start("backend");
  world.model.rule(async ({ news, userText }): Promise<Reply> => {
    if (news.includes(PROMPT)) return { tool: "send_message", args: { to: "backend", message: QUESTION } };
    if (news.includes(ANSWER)) return { text: CONCLUSION };
    if (userText.includes(PROMPT)) return { text: ASKED };
    if (!news.includes(QUESTION)) return { text: SIGN_OFF };
    await frontend.waitFor(ASKED);
    await frontend.waitForGone("interrupt");
    return { tool: "send_message", args: { reply_to: /msg-[\w-]+/.exec(news)?.[0], message: ANSWER } };
  });
  await frontend.waitFor("1 online");
  await backend.waitFor("1 online");
  await frontend.submit(PROMPT);
  await frontend.waitFor(CONCLUSION);
  await backend.waitFor(SIGN_OFF);
  for (const terminal of [frontend, backend]) await terminal.waitForGone("interrupt");

  const description = "Two OpenCode terminals: frontend asks backend a question and gets the answer.";
  const svg = sideBySide(description, { frontend, backend }, ROWS - FOOTER_ROWS);
  assert.ok(
    !svg.includes(basename(world.root)),
    `A screen shows ${world.root}:\n${frontend.screen()}\n${backend.screen()}`,
  );
  await writeFile(file, svg);
  console.log(`Wrote ${file}.`);
} finally {
  await world.close();
}
