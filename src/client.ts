import type { Message } from "./delivery/outcome.js";
import { type Client, createClient } from "./mesh/client.js";
import { openExternalPeer } from "./mesh/external-peer.js";
import { type Options, readOptions } from "./mesh/options.js";

export type { HeldMessage } from "./delivery/operations.js";
export type { Message, MessageStatus, ReceivedFile, SendResult } from "./delivery/outcome.js";
export { DiskError } from "./delivery/store.js";
export type { Client, SendOptions } from "./mesh/client.js";
export { UnknownMessageError } from "./mesh/peer.js";
export type { PeerInfo } from "./mesh/peer-info.js";
export { NameTakenError } from "./registry/name-holder.js";
export { NewerJournalError } from "./storage/journal.js";
export { LockTimeoutError } from "./storage/lock/lock.js";
export { NoAnswerError } from "./transport/link.js";

type HostOption = "worktreeSetup" | "landCheck" | "landTimeoutMs" | "notify" | "stallMs" | "workerBudget";

export interface JoinOptions extends Partial<Omit<Options, "toolsets" | "nats" | HostOption>> {
  nats?: Partial<NonNullable<Options["nats"]>>;
  /** Gets one message at a time. The message counts as delivered when the call resolves, and comes again if it throws. */
  onMessage?(message: Message): unknown;
}

/** Joins the mesh, and keeps the process alive until `close`. A wrong option rejects with a `TypeError`. */
export async function join(given: JoinOptions = {}): Promise<Client> {
  if (typeof given !== "object") throw new TypeError(`join takes an object such as { name: "ci-bot" }`);
  const { onMessage, ...rest } = given ?? {};
  const { options, problems } = readOptions(rest, process.env, ["onMessage"]);
  if (onMessage !== undefined && typeof onMessage !== "function")
    problems.push(`option "onMessage" must be a function`);
  if (problems.length > 0) throw new TypeError(problems.join("; "));
  const report = (problem: string): void => process.emitWarning(problem, "PeermeshWarning");
  return createClient(await openExternalPeer({ options, directory: process.cwd(), report, onMessage }));
}
