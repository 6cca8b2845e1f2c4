/** How events change a mailbox's state, and the events that rebuild one. */
import { addToWindow } from "./rate-window.js";
import {
  type Incoming,
  type MailboxEvent,
  type MailboxState,
  type Outgoing,
  type Pair,
  toStage,
  type Whole,
} from "./state.js";

/** Finished messages that a mailbox remembers in each direction, for status, `reply_to` and repeated ids. */
const HISTORY = 10_000;

/** Sent messages whose text a mailbox keeps for the log. Of all but the latest it keeps less, to bound its size. */
export const SAID = HISTORY;
const LATEST_SAID = 200;
const LOGGED_LENGTH = 8192;
const OLDER_LOGGED_LENGTH = 500;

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
