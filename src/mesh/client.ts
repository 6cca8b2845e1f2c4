import type { HeldMessage } from "../delivery/operations.js";
import { describeFileLoss, type MessageStatus, type SendResult } from "../delivery/outcome.js";
import type { ExternalPeer } from "./external-peer.js";
import { type Held, type LocalPeer, UnknownMessageError } from "./peer.js";
import { type PeerInfo, toPeerInfos } from "./peer-info.js";
import { newMessageId } from "./send-request.js";

export interface SendOptions {
  /** Makes a retry safe: a second send with this id is a `duplicate`. */
  id?: string;
  /** The id of a received message. The reply goes to its sender, even if that peer has another name by now. */
  replyTo?: string;
  /** If false, the message starts no turn in the recipient's session. */
  wake?: boolean;
  /** Waits up to this long (at most 600) for a reply, which goes to the result's `reply` and not to `onMessage`. */
  waitSeconds?: number;
  /** Paths of files to attach as copies: up to 20, and 10 MiB together. */
  files?: readonly string[];
}

export interface Client {
  readonly id: string;
  readonly name: string;
  /** Lists the other peers. */
  peers(options?: { includeOffline?: boolean }): Promise<PeerInfo[]>;
  /** Never rejects. `to` may be left out of a reply. */
  send(to: string | undefined, text: string, options?: SendOptions): Promise<SendResult>;
  /** Rejects with `UnknownMessageError` for an id that this peer has not sent. */
  status(id: string): Promise<MessageStatus>;
  held(): Promise<HeldMessage[]>;
  /** Takes a message id or `"all"`. Rejects with `UnknownMessageError` for an id that is not held. */
  accept(id: string): Promise<void>;
  drop(id: string): Promise<void>;
  close(): Promise<void>;
}

function checkSendOptions(options: unknown): string | undefined {
  if (options === undefined || options === null) return undefined;
  if (typeof options !== "object") return `the options of a send must be an object such as { id: "job-1" }.`;
  const { id: _id, replyTo: _replyTo, waitSeconds: _waitSeconds, wake, files, ...rest } = options as SendOptions;
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined)
    return `a send has no option ${JSON.stringify(unknown)}. Use "id", "replyTo", "wake", "waitSeconds" or "files".`;
  if (files !== undefined && !(Array.isArray(files) && [...files].every((path) => typeof path === "string")))
    return `option "files" must be a list of paths, such as ["build.log"].`;
  return wake === undefined || typeof wake === "boolean" ? undefined : `option "wake" must be true or false.`;
}

/** `id` is a message id or "all", and `name` is that of the mailbox. Gives the messages that were decided. */
export async function decideById(
  box: Pick<LocalPeer, "held" | "decide">,
  name: string,
  accept: boolean,
  id: string,
): Promise<Held[]> {
  const held = await box.held();
  const one = held.find((message) => message.id === id);
  const decided = await box.decide(accept, one ? [one] : id === "all" ? held : []);
  if (decided.length > 0 || id === "all") return decided;
  throw new UnknownMessageError(
    `no message ${JSON.stringify(id)} is held for "${name}". It may have expired; list the held ones again.`,
  );
}

export function createClient({ localPeer, close }: ExternalPeer): Client {
  const decide = async (accept: boolean, id: string): Promise<void> => {
    await decideById(localPeer, localPeer.name, accept, id);
  };
  return {
    id: localPeer.id,
    name: localPeer.name,
    peers: async (options) => toPeerInfos(await localPeer.peers(), options?.includeOffline === true),
    async send(to, text, options) {
      const detail = checkSendOptions(options);
      if (detail) return { id: options?.id ?? newMessageId(), status: "error", detail };
      const { id, replyTo, wake, files, waitSeconds: seconds } = options ?? {};
      return localPeer.send({
        to,
        text,
        id,
        replyTo,
        wake,
        files,
        wait: seconds === undefined ? undefined : { seconds },
      });
    },
    async status(id) {
      const { receipt, final, seen, reason } = await localPeer.status(String(id));
      return { receipt, final, seen, ...describeFileLoss(reason) };
    },
    held: async () => (await localPeer.held()).map(({ key: _, ...message }) => message),
    accept: (id) => decide(true, id),
    drop: (id) => decide(false, id),
    close,
  };
}
