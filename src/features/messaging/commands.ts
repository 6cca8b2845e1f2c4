import { z } from "zod";
import type { Caller, Command, CommandResult } from "../../api/command.js";
import type { TerminalRequest } from "../../api/feature.js";
import type { Tone } from "../../api/screen.js";
import type { OutboxRow } from "../../delivery/operations.js";
import { formatStatus, type SendResult } from "../../delivery/outcome.js";
import { vouchForUser } from "../../delivery/user-words.js";
import { POLICIES } from "../../mailbox/policy.js";
import { policyWord } from "../../mesh/options.js";
import { newMessageId } from "../../mesh/send-request.js";
import type { Frontend } from "../../sessions/frontend.js";
import { makePrintable, pluralize, toOneLine } from "../../util/text.js";
import { runInboxCommand } from "./inbox.js";
import { formatDuration, formatTerminals } from "./text.js";
import { formatSendResult } from "./tools.js";

const OUTBOX_ROWS = 30;
const OUTBOX_TEXT_LENGTH = 56;
const SEND_TONES: Record<SendResult["status"], Tone> = {
  delivered: "success",
  duplicate: "info",
  queued: "warning",
  held: "warning",
  refused: "error",
  full: "error",
  error: "error",
};

type Answer = Promise<string | CommandResult>;

async function listPeers(_: string, { me, frontend, problems }: Required<Caller>): Answer {
  const others = (await me.peers()).filter(
    (peer) => !peer.parts.some((part) => frontend.handles.some(({ id }) => id === part.id)),
  );
  const held = (await me.held()).length;
  return [
    formatTerminals(others, me.name, Date.now()),
    ...(held > 0 ? [`${pluralize(held, "message")} held for you: see /peers-inbox.`] : []),
    ...problems.map((problem) => `Problem: ${makePrintable(problem)}`),
  ].join("\n");
}

async function showOrSetName(words: string, { me, frontend }: Required<Caller>): Answer {
  if (words === "") return `You are "${me.name}" (id ${me.id}). Use /peers-name <name> to change it.`;
  await frontend.rename(words.replace(/^(["'])(.*)\1$/, "$2").trim());
  return { text: `You are now "${frontend.name}".`, tone: "success" };
}

function formatSent({ sentAt, text }: OutboxRow): string {
  const age = `${formatDuration(Date.now() - sentAt)} ago`;
  return text === undefined ? age : `${age} │ ${toOneLine(text.toWellFormed(), OUTBOX_TEXT_LENGTH)}`;
}

async function showOutbox(_: string, { me }: Required<Caller>): Answer {
  const { total, messages } = await me.outbox(OUTBOX_ROWS);
  const first = total - messages.length + 1;
  const text = [
    `Outbox (${pluralize(total, "message")}${first > 1 ? `, the latest ${messages.length}` : ""})${total ? ":" : "."}`,
    ...messages.flatMap((message, at) => [
      `  #${first + at} → "${message.toName}" — ${formatStatus(message)}`,
      `     ${formatSent(message)}`,
    ]),
  ].join("\n");
  return { text, tone: "info", isPage: true, ifEmpty: "Nothing has been sent." };
}

/** Only a terminal's own connection may lead here: the terminal's workers take the text as the user's words. */
async function sendAsUser(frontend: Frontend, to: string | undefined, text: string): Promise<CommandResult> {
  const [me, id] = [frontend.localPeer, newMessageId()];
  const parents = new Set([frontend.focus, ...frontend.behind].flatMap((session) => session?.info.id ?? []));
  const workers = (await me.peers(true)).flatMap(({ id, session }) =>
    session?.worker && parents.has(session.parent ?? "") ? id : [],
  );
  if (workers.length > 0) vouchForUser({ from: me.id, id, text }, workers);
  const result = await me.send({ id, to, text, byPerson: true });
  return { text: formatSendResult(result), tone: SEND_TONES[result.status] };
}

async function send(words: string, { frontend }: Required<Caller>): Answer {
  const [, doubleQuoted, singleQuoted, bare, text] =
    /^(?:"([^"]+)"|'([^']+)'|(\S+))(?:[ \t]*\r?\n|\s+)(.+)$/s.exec(words) ?? [];
  if (!text) throw new Error(`Use /peers-send <to> <message>, and quote a name that has spaces.`);
  return sendAsUser(frontend, doubleQuoted ?? singleQuoted ?? bare, text);
}

async function showOrSetPolicy(words: string, { me, frontend }: Required<Caller>): Answer {
  if (words === "")
    return `Inbound policy: ${await me.policy()}. Use /peers-policy ${POLICIES.join("|")} to change it.`;
  const wanted = policyWord.safeParse(words).data;
  if (!wanted)
    throw new Error(`${JSON.stringify(words.slice(0, 40))} is no policy. Use /peers-policy ${POLICIES.join("|")}.`);
  const before = (await me.held()).length;
  await (me === frontend.localPeer ? frontend.setPolicy(wanted) : me.setPolicy(wanted));
  const released = before - (await me.held()).length;
  return `Inbound policy: ${wanted}.${released > 0 ? ` It let in ${pluralize(released, "held message")}.` : ""}`;
}

function withCaller(run: (words: string, caller: Required<Caller>) => Answer): Command["run"] {
  return async (words, context) => {
    const { frontend, ...caller } = await context.caller();
    if (!frontend) throw new Error("this command needs OpenCode.");
    return run(words, { ...caller, frontend });
  };
}

export const COMMANDS: Command[] = [
  { name: "peers", description: "List the other sessions", run: withCaller(listPeers) },
  { name: "list-agents", description: "List the other sessions (same as /peers)", run: withCaller(listPeers) },
  { name: "peers-name", description: "Show or set your name: [name]", run: withCaller(showOrSetName) },
  { name: "peers-inbox", description: "Held messages: [accept|drop <n|all>]", run: withCaller(runInboxCommand) },
  { name: "peers-outbox", description: "What became of your messages", run: withCaller(showOutbox) },
  { name: "peers-send", description: "Write to a peer: <to> <message>", freeText: "terminal", run: withCaller(send) },
  {
    name: "peers-policy",
    description: `Show or set who gets in: [${POLICIES.join("|")}]`,
    run: withCaller(showOrSetPolicy),
  },
];

/** What the dialogs in terminal.ts ask of the server. Other releases use the same names and arguments. */
export const terminalRequests: Record<string, TerminalRequest> = {
  async send(args, frontend, attend) {
    const { to, text, typed } = z
      .object({ to: z.string(), text: z.string(), typed: z.boolean().optional() })
      .parse(args);
    await attend();
    const result = await sendAsUser(frontend, to, text);
    return typed ? result : result.text;
  },
  held: (_, { localPeer }) => localPeer.held(),
  async decide(args, { localPeer }) {
    const { key, accept } = z.object({ key: z.string(), accept: z.boolean() }).parse(args);
    const chosen = (await localPeer.held()).filter((message) => message.key === key);
    return (await localPeer.decide(accept, chosen)).length > 0;
  },
};
