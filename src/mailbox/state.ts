/** What a mailbox knows, and the events that can change it. `apply.ts` carries them out. */
import type { Final, Frame, Letter, Mail, Receipt } from "./frame.js";
import type { Policy } from "./policy.js";
import type { RateWindow } from "./rate-window.js";

export type Said = Pick<Mail, "id" | "name" | "text" | "replyTo">;

/** Has every field of `T`, so the compiler notices one that a copy leaves out. */
export type Whole<T> = T & Record<keyof T, unknown>;

export interface Progress {
  receipt: Receipt;
  final?: Final;
  seen?: boolean;
  /** Why it is held, or why it ended undelivered. */
  reason?: string;
}

/** Orders what can be known of a message. Knowledge only ever moves to a higher stage. */
export function toStage({ receipt, final, seen }: Progress): number {
  if (seen) return 5;
  if (final) return final === "unknown" ? 3 : 4;
  if (receipt === "pending") return 0;
  return receipt === "held" ? 1 : 2;
}

export function toMessageKey(sender: string, { epoch, seq }: { epoch: string; seq: number }): string {
  return `${sender}/${epoch}/${seq}`;
}

/** The part after the `@` of a remote id or name. */
export function parseMachine(idOrName: string): string | undefined {
  const at = idOrName.indexOf("@");
  return at < 0 ? undefined : idOrName.slice(at + 1);
}

export interface Outgoing extends Progress {
  id: string;
  to: string;
  toName: string;
  seq: number;
  sentAt: number;
  expiresAt: number;
  /** Kept until the recipient answers. */
  letter?: Letter;
  /** It lies in the recipient's drop folder: as the `sole` copy that ever left, or as one `copy` of several. */
  parked?: "sole" | "copy";
  /** The id of its attachment, which outlasts the letter. */
  copies?: string;
}

export interface Incoming
  extends Progress,
    Letter,
    Pick<Mail, "id" | "from" | "epoch" | "seq" | "sentAt" | "expiresAt"> {
  key: string;
  /** The stage that the sender is known to have on disk. */
  told: number;
  /** Set once it may have reached a reader. From then on it goes to that reader alone. */
  reader?: string;
  /** Written by this mailbox itself, about mail that it sent. */
  notice?: true;
  /** Where its files are. */
  folder?: string;
}

export interface Pair {
  sendRate: RateWindow;
  receiveRate: RateWindow;
  /** The last `seq` taken in, by epoch. */
  cursors: Map<string, number>;
  unanswered: Set<Outgoing>;
  lastSent?: Outgoing;
  /** Mail whose latest ack the sender has not confirmed. */
  untold: Set<Incoming>;
}

export interface Head {
  epoch: string;
  /** The last `seq` given out. One counter serves all recipients; `prev` chains each pair. */
  seq: number;
  /** When the journal was begun. An earlier one may have been cleared away. */
  since?: number;
  policy?: Policy | null;
  /** A reader that leaves no record of what it has begun is attached. */
  reading?: boolean;
  deleted?: boolean;
  /** Its session has had mail from another machine since a person's last prompt. */
  far?: boolean;
}

/** `outbox` and `inbox` are in order of arrival. What follows `pairs` is derived from them. */
export interface MailboxState {
  readonly id: string;
  head: Head;
  /** Events applied since the state was loaded. */
  version: number;
  outbox: Map<string, Outgoing>;
  inbox: Map<string, Incoming>;
  /** The texts of the latest sent messages: at least `SAID` of them. */
  said: Said[];
  pairs: Map<string, Pair>;
  inboxById: Map<string, Incoming[]>;
  awaited: Set<Outgoing>;
  held: Set<Incoming>;
  unseen: Set<Incoming>;
  /** Delivered, with a sender that has yet to hear of the end of the turn. */
  watched: Set<Incoming>;
  /** In order of acceptance, each with the version that accepted it. */
  ready: Map<Incoming, number>;
}

export type MailboxEvent =
  | ["head", Partial<Head>]
  | ["sent", Outgoing]
  | ["sent+", string, Partial<Outgoing>]
  | ["received", Incoming]
  | ["received+", string, Partial<Incoming>]
  | ["said", Said[]]
  | ["pair", string, RateWindow, RateWindow, [string, number][]];

/** The events go to the journal as one unit. The frames leave only after that is on disk. */
export interface Decision {
  events: MailboxEvent[];
  frames: Frame[];
}

export function merge(decisions: Iterable<Decision>): Decision {
  const all: Decision = { events: [], frames: [] };
  for (const { events, frames } of decisions) {
    for (const event of events) all.events.push(event);
    for (const frame of frames) all.frames.push(frame);
  }
  return all;
}

export function emptyState(id: string): MailboxState {
  return {
    id,
    head: { epoch: "", seq: 0 },
    version: 0,
    outbox: new Map(),
    inbox: new Map(),
    said: [],
    pairs: new Map(),
    inboxById: new Map(),
    awaited: new Set(),
    held: new Set(),
    unseen: new Set(),
    watched: new Set(),
    ready: new Map(),
  };
}
