/** Messaging in a terminal: the dialogs of /peers and /peers-inbox, and completion for /peers-send. */
import { z } from "zod";
import { toErrorResult } from "../../api/command.js";
import type { Dialogs } from "../../api/screen.js";
import { commandResult, type TerminalEnv, type TerminalParts, type View } from "../../api/terminal.js";
import { makePrintable, pluralize, toOneLine } from "../../util/text.js";
import { COMMANDS } from "./commands.js";
import { describeDecision } from "./inbox.js";
import { formatDuration } from "./text.js";

const sender = z.object({ id: z.string(), name: z.string() });
const heldMessages = z.array(z.object({ key: z.string(), from: sender, text: z.string(), expiresAt: z.number() }));

async function pickPeer(env: TerminalEnv, dialogs: Dialogs, { peers, name }: View): Promise<boolean> {
  const choices = peers.map((peer) => ({
    title: peer.name,
    value: peer,
    description: toOneLine(
      [peer.title && `"${toOneLine(peer.title, 30)}"`, peer.directory].filter(Boolean).join(" · "),
    ),
    footer: `[${peer.state}]${peer.queued > 0 ? ` ${peer.queued} queued` : ""}`,
  }));
  const title = `Other OpenCode sessions (${peers.length})`;
  const peer = await dialogs.select(title, `You are "${name}". Pick one to write to.`, choices);
  // If the send fails, the dialog opens again with the text, so that the user can change or copy it.
  for (let text: string | undefined = ""; peer; ) {
    text = await dialogs.prompt(`Message to "${peer.name}"`, text, "Your message");
    if (!text?.trim()) break;
    const sending = env.ask("send", { to: peer.to, text, typed: true });
    if (env.toast(await sending.then((answer) => commandResult.parse(answer)).catch(toErrorResult))) break;
  }
  return true;
}

async function readInbox(env: TerminalEnv, dialogs: Dialogs): Promise<boolean> {
  const listHeld = async () => heldMessages.parse(await env.ask("held", null));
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
    if (await env.ask("decide", { key, accept }))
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
  const matches = [...new Set(view?.peers.map(({ name }) => name))].filter((one) =>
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
      if (!dialogs || words.trim() !== "") return undefined;
      if (name === "peers-inbox") return readInbox(env, dialogs);
      const picksPeer = ["peers", "list-agents", "peers-send"].includes(name);
      return picksPeer && env.view?.peers.length ? pickPeer(env, dialogs, env.view) : undefined;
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
