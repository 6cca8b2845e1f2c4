import type { Caller, Command } from "../../api/command.js";
import { formatStatus } from "../../delivery/outcome.js";
import { POLICIES } from "../../mailbox/policy.js";
import { policyWord } from "../../mesh/options.js";
import { makePrintable, pluralize } from "../../util/text.js";
import { inboxCommand } from "./inbox-command.js";
import { formatSendResult, formatTerminals } from "./text.js";

const OUTBOX_ROWS = 30;

async function peers(_: string, { me, frontend, problems }: Required<Caller>): Promise<string> {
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

async function name(words: string, { me, frontend }: Required<Caller>): Promise<string> {
  if (words === "") return `You are "${me.name}" (id ${me.id}). Use /peers-name <name> to change it.`;
  await frontend.rename(words.replace(/^(["'])(.*)\1$/, "$2").trim());
  return `You are now "${frontend.name}".`;
}

async function outbox(_: string, { me }: Required<Caller>): Promise<string> {
  const { total, messages } = await me.outbox(OUTBOX_ROWS);
  if (total === 0) return "Outbox (0 messages).";
  const first = total - messages.length + 1;
  return [
    `Outbox (${pluralize(total, "message")}${first > 1 ? `, the latest ${messages.length}` : ""}):`,
    ...messages.map((message, at) => `  #${first + at} → "${message.toName}" — ${formatStatus(message)}`),
  ].join("\n");
}

async function send(words: string, { me }: Required<Caller>): Promise<string> {
  const [, doubleQuoted, singleQuoted, bare, text] =
    /^(?:"([^"]+)"|'([^']+)'|(\S+))(?:[ \t]*\r?\n|\s+)(.+)$/s.exec(words) ?? [];
  if (!text) throw new Error(`Use /peers-send <to> <message>, and quote a name that has spaces.`);
  return formatSendResult(await me.send({ to: doubleQuoted ?? singleQuoted ?? bare, text, byPerson: true }));
}

async function policy(words: string, { me, frontend }: Required<Caller>): Promise<string> {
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

function withCaller(run: (words: string, caller: Required<Caller>) => Promise<string>): Command["run"] {
  return async (words, context) => {
    const { frontend, ...caller } = await context.caller();
    if (!frontend) throw new Error("this command needs OpenCode.");
    return run(words, { ...caller, frontend });
  };
}

export const COMMANDS: Command[] = [
  { name: "peers", description: "List the other sessions", run: withCaller(peers) },
  { name: "list-agents", description: "List the other sessions (same as /peers)", run: withCaller(peers) },
  { name: "peers-name", description: "Show or set your name: [name]", run: withCaller(name) },
  {
    name: "peers-inbox",
    description: "Held messages: [accept|drop <n|all>]",
    run: withCaller((words, { me }) => inboxCommand(words, me)),
  },
  { name: "peers-outbox", description: "What became of your messages", run: withCaller(outbox) },
  { name: "peers-send", description: "Write to a peer: <to> <message>", freeText: "terminal", run: withCaller(send) },
  { name: "peers-policy", description: `Show or set who gets in: [${POLICIES.join("|")}]`, run: withCaller(policy) },
];
