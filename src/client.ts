import type { Message } from "./delivery/outcome.js";
import { type Client, createClient } from "./mesh/client.js";
import { openExternalPeer } from "./mesh/external-peer.js";
import { type Options, readOptions } from "./mesh/options.js";

export type { HeldMessage } from "./delivery/operations.js";
export type { Message, MessageStatus, SendResult } from "./delivery/outcome.js";
export type { Client, PeerInfo, SendOptions } from "./mesh/client.js";

export interface JoinOptions extends Partial<Omit<Options, "toolsets" | "nats">> {
  nats?: Partial<NonNullable<Options["nats"]>>;
  /** Gets one message at a time, which is delivered when the call resolves. If it throws, it is called again later. */
  onMessage?(message: Message): unknown;
}

/** Joins the mesh as a peer, and keeps the process alive until `close`. Rejects a wrong option or a name in use. */
export async function join(given: JoinOptions = {}): Promise<Client> {
  if (typeof given !== "object") throw new TypeError(`join takes an object such as { name: "ci-bot" }`);
  const { onMessage, ...rest } = given ?? {};
  const { options, problems } = readOptions(rest, process.env);
  if (onMessage !== undefined && typeof onMessage !== "function")
    problems.push(`option "onMessage" must be a function`);
  if (problems.length > 0) throw new TypeError(problems.join("; "));
  const report = (problem: string): void => process.emitWarning(problem, "PeermeshWarning");
  return createClient(await openExternalPeer({ options, directory: process.cwd(), report, onMessage }));
}
