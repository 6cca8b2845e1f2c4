/** Another peer's held mail, for the user who supervises it. */
import type { MailboxHandle } from "../delivery/handle.js";
import type { Entry } from "../registry/entry.js";
import type { Peer } from "../registry/roster.js";
import { LONGEST_TIMER_MS } from "../util/async.js";
import type { MeshNode } from "./node.js";
import type { Options } from "./options.js";
import type { Held } from "./peer.js";

/** Calls go to the process that has the mailbox. If none has, it is opened here, with the settings of its entry. */
async function visit<T>(
  node: MeshNode,
  options: Options,
  entry: Entry,
  work: (handle: MailboxHandle) => Promise<T>,
): Promise<T> {
  const { MailboxHandle } = await import("../delivery/handle.js");
  const { id, project, policy, limits, trust, kind, heldSince: _, ...profile } = entry;
  const notices = kind !== "client" || entry.agentPid !== undefined;
  // It is not listed as online meanwhile, and its entry is left as it was found.
  let isPassing = true;
  const handle = new MailboxHandle(
    {
      id,
      settings: { ...options, ...limits, nats: undefined, trust, inboundPolicy: policy, project, notices },
      profile: () => ({ ...profile, kind, project, limits, passing: isPassing || entry.passing }),
      yields: true,
      onOpen: (mailbox) => mailbox.explain("the recipient is offline"),
    },
    node,
  );
  // A mailbox's own timers and sockets do not keep a process alive.
  const keepAlive = setInterval(() => {}, LONGEST_TIMER_MS);
  try {
    return await work(handle);
  } finally {
    isPassing = false;
    await handle.close().finally(() => clearInterval(keepAlive));
  }
}

/** The one that expires first comes first. */
export async function listHeld(node: MeshNode, options: Options, { parts }: Peer): Promise<Held[]> {
  const lists = parts.map((part) => visit(node, options, part, (handle) => handle.run("held", null)));
  return (await Promise.all(lists)).flat().sort((a, b) => a.expiresAt - b.expiresAt);
}

/** Gives those of the messages that were still held. */
export async function decideHeld(
  node: MeshNode,
  options: Options,
  { parts }: Peer,
  { accept, messages }: { accept: boolean; messages: readonly Held[] },
): Promise<Held[]> {
  const keys = messages.map(({ key }) => key);
  const lists = parts.map((part) => visit(node, options, part, (handle) => handle.run("decide", { accept, keys })));
  const decided = (await Promise.all(lists)).flat();
  return messages.filter(({ key }) => decided.includes(key));
}
