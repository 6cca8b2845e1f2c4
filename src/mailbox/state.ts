import type { Final, Frame, Letter, Mail, Receipt } from "./frame.js";
import type { Policy } from "./policy.js";

/** Finished messages that a mailbox remembers in each direction, for status, `reply_to` and repeated ids. */
const HISTORY = 10_000;

/** Sent messages whose text a mailbox keeps for the log. Of all but the latest it keeps less, to bound its size. */
export const SAID = HISTORY;
const LATEST_SAID = 200;
const LOGGED_LENGTH = 8192;
const OLDER_LOGGED_LENGTH = 500;

export type Said = Pick<Mail, "id" | "name" | "text" | "replyTo">;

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

/** Messages per second of the last minute, as `[second, count]`. Its size does not grow with the rate. */
export type RateWindow = [number, number][];

const SPAN_SECONDS = 60;

/** Seconds on either side count, so a clock that is set back blocks nobody for longer than a minute. */
function isNear(second: number, at: number): boolean {
  return Math.abs(Math.floor(at / 1000) - second) < SPAN_SECONDS;
}

export function countAt(window: RateWindow, at: number): number {
  let total = 0;
  for (const [second, count] of window) if (isNear(second, at)) total += count;
  return total;
}

function addToWindow(window: RateWindow, at: number): RateWindow {
  const second = Math.floor(at / 1000);
  const last = window.at(-1);
  if (last?.[0] !== second) return [...window.filter(([earlier]) => isNear(earlier, at)), [second, 1]];
  last[1] += 1;
  return window;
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

function ensurePair(state: MailboxState, peer: string): Pair {
  let pair = state.pairs.get(peer);
  if (!pair) {
    pair = { sendRate: [], receiveRate: [], cursors: new Map(), unanswered: new Set(), untold: new Set() };
    state.pairs.set(peer, pair);
  }
  return pair;
}

function include<T>(set: Set<T>, item: T, isIncluded: boolean): void {
  if (isIncluded) set.add(item);
  else set.delete(item);
}

function indexOutgoing(state: MailboxState, message: Outgoing): void {
  const unanswered = toStage(message) === 0;
  include(ensurePair(state, message.to).unanswered, message, unanswered);
  include(state.awaited, message, !message.final);
  if (!unanswered) message.letter = undefined;
}

function indexIncoming(state: MailboxState, message: Incoming): void {
  const { final, receipt } = message;
  if (final || receipt !== "accepted") state.ready.delete(message);
  else if (!state.ready.has(message)) state.ready.set(message, state.version);
  include(state.held, message, !final && receipt === "held");
  include(state.unseen, message, final === "delivered" && !message.seen && Boolean(message.reader));
  if (message.notify !== undefined) include(state.watched, message, message.notify && final === "delivered");
  if (!message.notice) include(ensurePair(state, message.from).untold, message, message.told < toStage(message));
  // A compaction may remove unseen mail from the conversation, and the model then needs the text again.
  if (final && !state.unseen.has(message)) message.text = "";
}

/** Trims in batches: taking the first entry of a map that is drained from the front is not cheap. */
function forgetOldest<T>(messages: Map<string, T>, open: number, forget: (message: T) => boolean): void {
  let excess = messages.size - open - HISTORY;
  if (excess < HISTORY / 10) return;
  for (const [key, message] of messages) {
    if (!forget(message)) continue;
    messages.delete(key);
    if (--excess === 0) return;
  }
}

/** Has every field of `T`, so the compiler notices one that a copy leaves out. */
export type Whole<T> = T & Record<keyof T, unknown>;

/** Records are copied field by field, so that all have one shape, which the JavaScript engine handles much faster. */
function copyOutgoing(given: Outgoing): Outgoing {
  const { id, to, toName, seq, sentAt, expiresAt, receipt, final, seen, reason, letter, parked, copies } = given;
  return { id, to, toName, seq, sentAt, expiresAt, receipt, final, seen, reason, letter, parked, copies };
}

function copyIncoming(given: Incoming): Whole<Incoming> {
  return {
    key: given.key,
    id: given.id,
    from: given.from,
    epoch: given.epoch,
    seq: given.seq,
    sentAt: given.sentAt,
    expiresAt: given.expiresAt,
    told: given.told,
    receipt: given.receipt,
    final: given.final,
    seen: given.seen,
    reason: given.reason,
    reader: given.reader,
    notice: given.notice,
    name: given.name,
    project: given.project,
    text: given.text,
    replyTo: given.replyTo,
    wake: given.wake,
    hops: given.hops,
    waits: given.waits,
    notify: given.notify,
    kin: given.kin,
    far: given.far,
    attached: given.attached,
    folder: given.folder,
  };
}

function applySent(state: MailboxState, message: Outgoing): void {
  const pair = ensurePair(state, message.to);
  state.outbox.delete(message.id);
  state.outbox.set(message.id, message);
  state.head.seq = Math.max(state.head.seq, message.seq);
  if (message.seq > 0) {
    pair.sendRate = addToWindow(pair.sendRate, message.sentAt);
    pair.lastSent = message;
  }
  if (message.letter) {
    const { name, text, replyTo } = message.letter;
    const kept = state.said.push({ id: message.id, name, text: text.slice(0, LOGGED_LENGTH), replyTo });
    const older = state.said[kept - 1 - LATEST_SAID];
    if (older && older.text.length > OLDER_LOGGED_LENGTH)
      state.said[kept - 1 - LATEST_SAID] = { ...older, text: `${older.text.slice(0, OLDER_LOGGED_LENGTH - 1)}…` };
    if (kept >= 1.1 * SAID) state.said.splice(0, kept - SAID);
  }
  indexOutgoing(state, message);
  forgetOldest(state.outbox, state.awaited.size, (old) => Boolean(old.final));
}

function applyReceived(state: MailboxState, message: Incoming): void {
  state.inbox.set(message.key, message);
  if (!message.notice) {
    const pair = ensurePair(state, message.from);
    pair.cursors.set(message.epoch, message.seq);
    if (!state.inboxById.get(message.id)?.push(message)) state.inboxById.set(message.id, [message]);
    if (!message.final) pair.receiveRate = addToWindow(pair.receiveRate, message.sentAt);
  }
  indexIncoming(state, message);
  forgetOldest(state.inbox, state.ready.size + state.held.size, (old) => {
    if (!old.final || state.pairs.get(old.from)?.untold.has(old)) return false;
    state.unseen.delete(old);
    state.watched.delete(old);
    const sameId = state.inboxById.get(old.id)?.filter((other) => other !== old) ?? [];
    if (sameId.length > 0) state.inboxById.set(old.id, sameId);
    else state.inboxById.delete(old.id);
    return true;
  });
}

/** The only way that a state changes, live or in replay. The state never shares an object that it changes with an event. */
export function apply(state: MailboxState, event: MailboxEvent): void {
  state.version += 1;
  switch (event[0]) {
    case "head":
      Object.assign(state.head, event[1]);
      break;
    case "sent":
      applySent(state, copyOutgoing(event[1]));
      break;
    case "sent+": {
      const message = state.outbox.get(event[1]);
      if (message) indexOutgoing(state, Object.assign(message, event[2]));
      break;
    }
    case "received":
      applyReceived(state, copyIncoming(event[1]));
      break;
    case "received+": {
      const message = state.inbox.get(event[1]);
      if (message) indexIncoming(state, Object.assign(message, event[2]));
      break;
    }
    case "said":
      state.said = [...event[1]];
      break;
    case "pair": {
      const record: Partial<Pair> = { sendRate: event[2], receiveRate: event[3], cursors: new Map(event[4]) };
      Object.assign(ensurePair(state, event[1]), record);
      break;
    }
  }
}

/** Events that rebuild this state, to be serialised at once. Pairs come last, because replaying messages moves cursors and rates. */
export function snapshot(state: MailboxState): MailboxEvent[] {
  const events: MailboxEvent[] = [["head", state.head]];
  for (const message of state.outbox.values()) events.push(["sent", message]);
  for (const message of state.inbox.values()) if (!state.ready.has(message)) events.push(["received", message]);
  for (const message of state.ready.keys()) events.push(["received", message]);
  events.push(["said", state.said.slice(-SAID)]);
  for (const [peer, pair] of state.pairs) {
    events.push(["pair", peer, pair.sendRate, pair.receiveRate, [...pair.cursors]]);
  }
  return events;
}
