/** Messaging in a terminal: the dialogs to write and to read held mail, and completion for /peers-send. */
import { z } from "zod";
import { toErrorResult } from "../../api/command.js";
import type { Row } from "../../api/rows.js";
import type { Dialogs } from "../../api/screen.js";
import { commandResult, listRows, type TerminalEnv, type TerminalParts } from "../../api/terminal.js";
import { makePrintable, pluralize, toOneLine } from "../../util/text.js";
import { COMMANDS } from "./commands.js";
import { describeDecision } from "./inbox.js";
import { formatDuration } from "./text.js";

const sender = z.object({ id: z.string(), name: z.string() });
const heldMessages = z.array(z.object({ key: z.string(), from: sender, text: z.string(), expiresAt: z.number() }));

/** If the send fails, the dialog opens again with the text, so that the user can change or copy it. */
export async function writeTo(env: TerminalEnv, dialogs: Dialogs, { name, to }: Row): Promise<void> {
  for (let text: string | undefined = ""; ; ) {
    text = await dialogs.prompt(`Message to "${name}"`, text, "Your message");
    if (!text?.trim()) return;
    const sending = env.ask("send", { to, text, typed: true });
    if (env.toast(await sending.then((answer) => commandResult.parse(answer)).catch(toErrorResult))) return;
  }
}

/** `peer` is the id of the peer that holds the mail, if that is not this terminal. */
export async function readInbox(env: TerminalEnv, dialogs: Dialogs, peer?: string): Promise<boolean> {
  const listHeld = async () => heldMessages.parse(await (peer ? env.ask("peerHeld", { peer }) : env.ask("held", null)));
  let held = await listHeld();
  if (held.length === 0) return env.toast({ text: "No messages are held.", tone: "info" });
  for (; held.length > 0; held = await listHeld()) {
    const choices = held.map((message) => ({
      title: message.from.name,
      value: message,
      description: toOneLine(message.text, 80),
      footer: `${formatDuration(message.expiresAt - Date.now())} left`,
    }));
    const message = await dialogs.select(`Held (${pluralize(held.length, "message")})`, "Pick one to read.", choices);
    if (!message) break;
    const { from, text, key } = message;
    const title = `From "${from.name}" (${from.id})`;
    const answer = await dialogs.page({ title, text: makePrintable(text), keys: { a: "accept", d: "drop" } });
    if (!answer) continue;
    const accept = answer === "a";
    if (await env.ask(peer ? "peerDecide" : "decide", { key, accept, peer }))
      env.toast(describeDecision(accept, `the message from "${from.name}"`));
    else env.toast(toErrorResult("that message is no longer held."));
  }
  return true;
}

/** Completes the recipient of a `/peers-send` as far as the names agree. Undefined if the prompt is not at that point. */
function completeRecipient({ view, screen }: TerminalEnv, prompt: string): string | undefined {
  const [, quotedStart, bareStart] = /^\/peers-send +(?:"([^"]*)|([^\s"]*))$/.exec(prompt) ?? [];
  const start = (quotedStart ?? bareStart)?.toLowerCase();
  if (start === undefined) return undefined;
  const matches = [...new Set(view ? listRows(view).map(({ name }) => name) : [])].filter((one) =>
    one.toLowerCase().startsWith(start),
  );
  if (matches.length !== 1) screen.toast(matches.slice(0, 20).join(", ") || "No peer online has such a name.", "info");
  const [first] = matches;
  if (first === undefined) return prompt;
  let common = first;
  while (!matches.every((name) => name.toLowerCase().startsWith(common.toLowerCase()))) common = common.slice(0, -1);
  const quote = common.includes(" ") || quotedStart !== undefined ? '"' : "";
  return `/peers-send ${quote}${common}${matches.length === 1 ? `${quote} ` : ""}`;
}

export function startTerminal(env: TerminalEnv): TerminalParts {
  const { dialogs } = env.screen;
  return {
    commands: COMMANDS,
    async run({ name, words }) {
      return dialogs && name === "peers-inbox" && words.trim() === "" ? readInbox(env, dialogs) : undefined;
    },
    complete: (prompt) => completeRecipient(env, prompt),
    takesPaste: (prompt) => /^\s*\/peers-se(nd?)?\s/i.test(prompt),
    onView(view, previous) {
      const known = new Set(previous?.held.map(({ key }) => key));
      const held = view.held.findLast(({ key }) => !known.has(key));
      if (held) env.screen.toast(`"${held.from}" sent a message that is held.\nRead it with /peers-inbox.`, "warning");
    },
  };
}
