import { formatStatus } from "../../delivery/outcome.js";
import { POLICIES } from "../../mailbox/policy.js";
import { policyWord } from "../../mesh/options.js";
import type { LocalPeer } from "../../mesh/peer.js";
import type { Frontend } from "../../sessions/frontend.js";
import { errorText } from "../../util/errors.js";
import { makePrintable, pluralize } from "../../util/text.js";
import { inboxCommand } from "./inbox-command.js";
import { formatSendResult, formatTerminals } from "./text.js";

const OUTBOX_ROWS = 30;

export interface CommandContext {
  frontend: Frontend;
  /** The session that it was typed in, or the seat itself at its home screen. */
  me: LocalPeer;
  /** Faults that the user should know of. */
  problems: readonly string[];
}

export interface Command {
  name: string;
  description: string;
  /** Its arguments are free text, which must not pass through a host that interprets them. */
  freeText?: boolean;
  run(words: string, context: CommandContext): Promise<string>;
}

async function peers(_: string, { me, frontend, problems }: CommandContext): Promise<string> {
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

async function name(words: string, { me, frontend }: CommandContext): Promise<string> {
  if (words === "") return `You are "${me.name}" (id ${me.id}). Use /peers-name <name> to change it.`;
  await frontend.rename(words.replace(/^(["'])(.*)\1$/, "$2").trim());
  return `You are now "${frontend.name}".`;
}

async function outbox(_: string, { me }: CommandContext): Promise<string> {
  const { total, messages } = await me.outbox(OUTBOX_ROWS);
  if (total === 0) return "Outbox (0 messages).";
  const first = total - messages.length + 1;
  return [
    `Outbox (${pluralize(total, "message")}${first > 1 ? `, the latest ${messages.length}` : ""}):`,
    ...messages.map((message, at) => `  #${first + at} → "${message.toName}" — ${formatStatus(message)}`),
  ].join("\n");
}

async function send(words: string, { me }: CommandContext): Promise<string> {
  const [, doubleQuoted, singleQuoted, bare, text] =
    /^(?:"([^"]+)"|'([^']+)'|(\S+))(?:[ \t]*\r?\n|\s+)(.+)$/s.exec(words) ?? [];
  if (!text) throw new Error(`Use /peers-send <to> <message>, and quote a name that has spaces.`);
  return formatSendResult(await me.send({ to: doubleQuoted ?? singleQuoted ?? bare, text, byPerson: true }));
}

async function policy(words: string, { me, frontend }: CommandContext): Promise<string> {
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

export const COMMANDS: readonly Command[] = [
  { name: "peers", description: "List the other sessions", run: peers },
  { name: "list-agents", description: "List the other sessions (same as /peers)", run: peers },
  { name: "peers-name", description: "Show or set your name: [name]", run: name },
  {
    name: "peers-inbox",
    description: "Held messages: [accept|drop <n|all>]",
    run: (words, { me }) => inboxCommand(words, me),
  },
  { name: "peers-outbox", description: "What became of your messages", run: outbox },
  { name: "peers-send", description: "Write to a peer: <to> <message>", freeText: true, run: send },
  { name: "peers-policy", description: `Show or set who gets in: [${POLICIES.join("|")}]`, run: policy },
];

/** It needs a session of the host, so each host adds it by itself, and only with the toolset `team`. */
export const PLAN_COMMAND = { name: "plan", description: "Plan work for the team: [:FILE] [requirement]" };

/** Never rejects: a failure is text for the user. */
export async function runCommand(
  command: Command,
  words: string,
  context: () => Promise<CommandContext>,
): Promise<string> {
  try {
    return await command.run(words.trim(), await context());
  } catch (error) {
    return `error: ${makePrintable(errorText(error))}`;
  }
}
