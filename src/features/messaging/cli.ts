import { checkMayDecideHeld } from "../../api/agent-shell.js";
import { print, printJson, UsageError, warn } from "../../api/cli-output.js";
import { formatBody } from "../../delivery/consumer.js";
import type { Message, SendResult } from "../../delivery/outcome.js";
import { describeFileLoss, formatSentMessage } from "../../delivery/outcome.js";
import { mailboxId } from "../../mailbox/id.js";
import { decideById } from "../../mesh/client.js";
import { type ExternalPeer, openExternalPeer } from "../../mesh/external-peer.js";
import { decideHeld, listHeld } from "../../mesh/held-mail.js";
import { MeshNode } from "../../mesh/node.js";
import { type Options, readOptions } from "../../mesh/options.js";
import type { Held, LocalPeer } from "../../mesh/peer.js";
import { checkWaitSeconds } from "../../mesh/send-request.js";
import { findNameFault, sameName } from "../../registry/names.js";
import { countHeld } from "../../registry/needs.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { disk } from "../../storage/disk.js";
import { Paths } from "../../storage/paths.js";
import { decodeText } from "../../util/encoding.js";
import { errorText } from "../../util/errors.js";
import { pluralize } from "../../util/text.js";
import { describeDecision } from "./inbox.js";
import { formatHeld } from "./text.js";
import { formatSendResult } from "./tools.js";

interface Flags {
  as: string;
  json?: boolean;
}

const SUCCESS = new Set(["delivered", "queued", "held", "duplicate"]);
const report = (problem: string): void => warn(`peermesh: ${problem}`);

/** `PEERMESH_NAME` is left out: inside a session's shell it is that session's name. */
function readCliOptions(name?: string, inboundPolicy?: string): Options {
  const fault = name === undefined ? undefined : findNameFault(name);
  if (fault) throw new UsageError(`--as: ${fault}.`);
  const { options, problems } = readOptions({ name, inboundPolicy }, { ...process.env, PEERMESH_NAME: undefined });
  for (const problem of problems) report(problem);
  return options;
}

async function withPeer<T>(options: Options, work: (peer: ExternalPeer) => Promise<T>): Promise<T> {
  const peer = await openExternalPeer({ options, directory: process.cwd(), report, passing: true });
  return work(peer).finally(peer.close);
}

/** A mistyped name must not leave a new mailbox behind. */
async function withKnownPeer<T>(
  name: string,
  work: (peer: ExternalPeer) => Promise<T>,
  options = readCliOptions(name),
): Promise<T> {
  const { folder } = new Paths(options.storageDir).mailbox(mailboxId("client", name.toLowerCase()));
  if ((await disk.list(folder)).length === 0) {
    throw new Error(
      `nothing has been sent or received as "${name}". Give --as the name that was used with send, listen or join.`,
    );
  }
  return withPeer(options, work);
}

function formatMessage({ id, from, text, replyTo, files }: Message): string {
  const head = `${id} from "${from.name}"${replyTo ? `, in reply to ${replyTo}` : ""}:`;
  return `${head}\n${formatBody({ text: text.replace(/\r?\n$/, ""), files })}`;
}

async function readInput(limit: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    // As UTF-16, text within the limit takes up to twice as many bytes.
    if (size > 2 * limit + 2) {
      throw new Error(
        `standard input is longer than the limit of ${limit.toLocaleString("en-US")} bytes. Attach it as a file, with --file.`,
      );
    }
  }
  try {
    return decodeText(Buffer.concat(chunks));
  } catch (error) {
    throw new Error(`standard input cannot be sent: ${errorText(error)}.`);
  }
}

export async function send(
  to: string,
  text: string,
  flags: Flags & { id?: string; replyTo?: string; wake: boolean; wait?: string; file?: string[] },
): Promise<void> {
  const options = readCliOptions(flags.as);
  const { id, replyTo, wake, file: files } = flags;
  const wait = flags.wait === undefined ? undefined : { seconds: Number(flags.wait) };
  const fault = wait && checkWaitSeconds(wait.seconds);
  if (fault) throw new UsageError(`--wait: ${fault}`);
  const attempt = async () => {
    const body = text === "-" ? await readInput(options.maxMessageBytes) : text;
    return withPeer(options, ({ localPeer }) => localPeer.send({ to, text: body, files, id, replyTo, wake, wait }));
  };
  const result: SendResult = await attempt().catch((error: unknown) => ({
    id: id ?? "",
    status: "error" as const,
    detail: errorText(error),
  }));
  if (!SUCCESS.has(result.status) || result.noReply) process.exitCode = 1;
  if (flags.json) return printJson(result);
  const outcome = formatSendResult(result);
  if (result.status === "error") return warn(outcome);
  await print(result.reply ? `${outcome}\n${formatMessage(result.reply)}` : outcome);
}

export async function status(id: string, flags: Flags): Promise<void> {
  const message = await withKnownPeer(flags.as, ({ localPeer }) => localPeer.status(id));
  const { receipt, final, seen, reason } = message;
  if (final && final !== "delivered") process.exitCode = 1;
  await (flags.json
    ? printJson({ receipt, final, seen, ...describeFileLoss(reason) })
    : print(formatSentMessage(message)));
}

export async function listen(flags: Flags & { policy?: string }): Promise<void> {
  const stopped = new Promise((stop) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, stop);
    process.stdout.once("error", stop);
  });
  const onMessage = (message: Message): Promise<void> =>
    flags.json ? printJson(message) : print(formatMessage(message));
  const peer = await openExternalPeer({
    options: readCliOptions(flags.as, flags.policy),
    directory: process.cwd(),
    report,
    onMessage,
  });
  warn(`Listening as "${flags.as}". Ctrl-C stops.`);
  await stopped;
  await peer.close();
}

/** An OpenCode session or terminal of that name, unless the name means a client. */
function findSession(peers: readonly Peer[], name: string): Peer | undefined {
  const named = peers.filter((peer) => sameName(peer.name, name));
  const found = named.find(isOnline) ?? named.find((peer) => countHeld(peer) > 0) ?? named[0];
  return found?.parts[0]?.kind === "client" ? undefined : found;
}

type Inbox = Pick<LocalPeer, "held" | "decide">;

async function withInbox(name: string, work: (inbox: Inbox) => Promise<void>): Promise<void> {
  const options = readCliOptions(name);
  const { node, leave } = await MeshNode.join({ ...options, nats: undefined }, report);
  try {
    const peer = findSession(await node.roster({}), name);
    if (!peer) return await withKnownPeer(name, ({ localPeer }) => work(localPeer), options);
    await work({
      held: () => listHeld(node, options, peer),
      async decide(accept, messages) {
        checkMayDecideHeld();
        return decideHeld(node, options, peer, { accept, messages });
      },
    });
  } finally {
    await leave();
  }
}

export async function inbox(
  action: "accept" | "drop" | undefined,
  id: string | undefined,
  flags: Flags,
): Promise<void> {
  if (action && !id) throw new UsageError(`say which message to ${action}: its id, or "all".`);
  const printMessages = (messages: readonly Held[], text: string): Promise<void> =>
    flags.json ? printJson(messages.map(({ key: _, ...message }) => message)) : print(text);
  await withInbox(flags.as, async (box) => {
    if (!action || !id) {
      const held = await box.held();
      const rows = held.map((message) => formatHeld(message.id, message, Date.now()));
      return printMessages(held, rows.join("\n") || "No messages are held.");
    }
    const decided = await decideById(box, flags.as, action === "accept", id);
    await printMessages(decided, describeDecision(action === "accept", pluralize(decided.length, "message")).text);
  });
}
