import { MAX_FILE_BYTES, stripNote, sumBytes } from "./attachment.js";
import type { Ack, Confirm, Letter, Mail } from "./frame.js";
import type { Policy, Settings } from "./policy.js";
import { countAt } from "./rate-window.js";
import {
  type Decision,
  type Incoming,
  type MailboxState,
  merge,
  type Progress,
  parseMachine,
  toMessageKey,
  toStage,
  type Whole,
} from "./state.js";

const DELETED = "the recipient's session was deleted";
const BEHIND = "an earlier message from the same sender is held";

/** What machines outside `trust` can put on this disk, in one mailbox, before a person accepts anything. */
const UNTRUSTED_FILE_BYTES = 5 * MAX_FILE_BYTES;

/** Where a message's files are, whole and durable, or why they are not. */
export type FileCheck = { folder: string } | { fault: string };

const UNCHECKED: FileCheck = { fault: "the recipient had no room for it when its files came. Send it again" };

type Verdict = { receipt: "accepted"; reason?: undefined } | { receipt: "held" | "refused" | "full"; reason: string };

export function buildAck(
  state: MailboxState,
  message: Progress & Pick<Incoming, "from" | "epoch" | "seq" | "id" | "folder">,
): Ack {
  const { from, epoch, seq, id, receipt, final, seen, reason } = message;
  const ack: Ack = { kind: "ack", from: state.id, to: from, epoch, seq, id, receipt };
  if (final) ack.final = final;
  if (seen) ack.seen = true;
  if (reason) ack.reason = reason;
  if (message.folder) ack.hasFiles = true;
  return ack;
}

export function change(state: MailboxState, message: Incoming, patch: Partial<Incoming>): Decision {
  const { from, epoch, seq, id, folder } = message;
  const { receipt = message.receipt, final = message.final, seen = message.seen, reason = message.reason } = patch;
  const frames = message.notice
    ? []
    : [buildAck(state, { from, epoch, seq, id, receipt, final, seen, reason, folder })];
  return { events: [["received+", message.key, patch]], frames };
}

function getCursor(state: MailboxState, mail: Mail): number {
  return state.pairs.get(mail.from)?.cursors.get(mail.epoch) ?? 0;
}

/** Mail whose predecessor has not been taken in has to wait for it. */
export function isEarly(state: MailboxState, mail: Mail): boolean {
  return mail.prev > getCursor(state, mail);
}

function holdsMailFrom(state: MailboxState, sender: string): boolean {
  for (const message of state.held) if (message.from === sender) return true;
  return false;
}

/** Applies the inbound policy, the list of trusted machines and the hop limit. */
export function judge(
  chosen: Policy,
  mail: Pick<Mail, "from" | "project" | "hops" | "kin">,
  settings: Settings,
): Verdict {
  const policy = mail.kin ? "accept" : chosen;
  if (policy === "refuse") return { receipt: "refused", reason: "the recipient's inbound policy is refuse" };
  if (policy === "hold") return { receipt: "held", reason: "the recipient's inbound policy is hold" };
  const machine = parseMachine(mail.from);
  if (machine && !settings.trust?.includes(machine)) {
    return {
      receipt: "held",
      reason: `the recipient holds mail from machine "${machine}", which is not in its nats.trust`,
    };
  }
  if (policy === "auto" && mail.project !== settings.project) {
    return { receipt: "held", reason: "the recipient holds mail from other projects" };
  }
  if (mail.hops > settings.maxHops) {
    return { receipt: "held", reason: `the chain has run ${settings.maxHops} messages with no person's prompt` };
  }
  return { receipt: "accepted" };
}

function hasRoomForFiles(state: MailboxState, mail: Mail, { trust }: Settings): boolean {
  const countUntrusted = ({ from, attached }: Pick<Mail, "from" | "attached">): number => {
    const machine = parseMachine(from);
    return attached && machine && !trust?.includes(machine) ? sumBytes(attached.files) : 0;
  };
  const bytes = countUntrusted(mail);
  return bytes === 0 || [...state.held].reduce((sum, one) => sum + countUntrusted(one), bytes) <= UNTRUSTED_FILE_BYTES;
}

function admit(state: MailboxState, mail: Mail, settings: Settings): Verdict {
  let verdict = judge(state.head.policy ?? settings.inboundPolicy, mail, settings);
  if (verdict.receipt === "refused") return verdict;
  const full = (reason: string): Verdict => ({ receipt: "full", reason });
  const bytes = Buffer.byteLength(stripNote(mail));
  if (bytes > settings.maxMessageBytes) {
    return { receipt: "refused", reason: `it is ${bytes} bytes and the recipient takes ${settings.maxMessageBytes}` };
  }
  // Counted by the time of sending: a backlog that is taken in at once is no flood.
  if (countAt(state.pairs.get(mail.from)?.receiveRate ?? [], mail.sentAt) >= settings.recvRatePerMin) {
    return full(`the recipient takes ${settings.recvRatePerMin} messages a minute from one peer (recvRatePerMin)`);
  }
  if (verdict.receipt === "accepted" && holdsMailFrom(state, mail.from)) {
    verdict = { receipt: "held", reason: BEHIND };
  }
  if (verdict.receipt === "held" && state.held.size >= settings.maxHeld) {
    return full(`the recipient already holds ${state.held.size} messages (maxHeld)`);
  }
  if (!hasRoomForFiles(state, mail, settings)) return full("the recipient holds too many files from other machines");
  if (verdict.receipt === "accepted" && state.ready.size >= settings.maxQueue) {
    return full(`the recipient already has ${state.ready.size} messages queued (maxQueue)`);
  }
  return verdict;
}

function decideOutcome(
  state: MailboxState,
  mail: Mail,
  settings: Settings,
  now: number,
): Progress & { expiresAt: number } {
  const expiresAt = Math.min(mail.expiresAt, mail.sentAt + settings.offlineExpiryMs);
  if (state.head.deleted) return { receipt: "pending", final: "dropped", reason: DELETED, expiresAt };
  if (expiresAt <= now && mail.sentAt < (state.head.since ?? 0)) {
    const reason = "the recipient's records do not reach back to it";
    return { receipt: "pending", final: "unknown", reason, expiresAt };
  }
  if (expiresAt <= now) return { receipt: "pending", final: "expired", reason: "it arrived too late", expiresAt };
  const verdict = admit(state, mail, settings);
  if (verdict.receipt === "accepted") return { receipt: "accepted", expiresAt };
  if (verdict.receipt === "held") return { ...verdict, expiresAt: now + settings.heldExpiryMs };
  return { ...verdict, final: "refused", expiresAt };
}

/** Whether the mail is new and would be accepted or held. Only then are its files worth getting. */
export function wouldKeep(state: MailboxState, mail: Mail, settings: Settings, now: number): boolean {
  return mail.seq > getCursor(state, mail) && !decideOutcome(state, mail, settings, now).final;
}

/** Takes in mail from any transport. A repeat is answered again and changes nothing. Mail is never kept without its files. */
export function receive(state: MailboxState, mail: Mail, settings: Settings, now: number, files = UNCHECKED): Decision {
  const key = toMessageKey(mail.from, mail);
  if (mail.seq <= getCursor(state, mail)) {
    const known = state.inbox.get(key) ?? { ...mail, receipt: "pending", final: "unknown" };
    return { events: [], frames: [buildAck(state, known)] };
  }
  if (isEarly(state, mail)) return merge([]);
  const { id, from, epoch, seq, sentAt } = mail;
  const { receipt, final, reason, expiresAt } = decideOutcome(state, mail, settings, now);
  const message: Incoming & Whole<Letter> = {
    key,
    id,
    from,
    epoch,
    seq,
    sentAt,
    expiresAt,
    told: 0,
    receipt,
    final,
    reason,
    name: mail.name,
    project: mail.project,
    text: mail.text,
    replyTo: mail.replyTo,
    wake: mail.wake,
    hops: mail.hops,
    waits: mail.waits,
    notify: mail.notify,
    kin: mail.kin,
    far: mail.far,
    attached: mail.attached,
  };
  if (mail.attached && "folder" in files) message.folder = files.folder;
  else if (mail.attached && "fault" in files && !final)
    Object.assign(message, { receipt: "refused", final: "refused", reason: files.fault } satisfies Progress);
  if (message.final) message.text = "";
  return { events: [["received", message]], frames: [buildAck(state, message)] };
}

/** Records that the sender has confirmed an ack. */
export function told(state: MailboxState, { from, epoch, seq, stage }: Omit<Confirm, "kind" | "to">): Decision {
  const message = state.inbox.get(toMessageKey(from, { epoch, seq }));
  if (!message || message.told >= stage) return merge([]);
  return { events: [["received+", message.key, { told: Math.min(stage, toStage(message)) }]], frames: [] };
}

/** The acks that `sender` has not confirmed yet. */
export function untold(state: MailboxState, sender: string): Ack[] {
  return [...(state.pairs.get(sender)?.untold ?? [])].map((message) => buildAck(state, message));
}

/** A person has looked at it, so the chain of hops starts again. */
export function accept(state: MailboxState, message: Incoming, settings: Settings, now: number): Decision {
  const expiresAt = now + settings.offlineExpiryMs;
  return change(state, message, { receipt: "accepted", reason: "", hops: 0, expiresAt });
}

export function drop(state: MailboxState, message: Incoming): Decision {
  return change(state, message, { final: "dropped", reason: "the recipient's user dropped it" });
}

/** Lets in what was held only to keep its sender's order, once nothing is held before it. */
export function unblock(state: MailboxState, settings: Settings, now: number): Decision {
  const decisions: Decision[] = [];
  const blocked = new Set<string>();
  for (const message of state.held) {
    const { receipt } = judge(state.head.policy ?? settings.inboundPolicy, message, settings);
    if (message.reason !== BEHIND || receipt !== "accepted" || message.expiresAt <= now) blocked.add(message.from);
    if (blocked.has(message.from)) continue;
    decisions.push(change(state, message, { receipt, reason: "", expiresAt: now + settings.offlineExpiryMs }));
  }
  return merge(decisions);
}

/** For mail that is still to come. Null means the configured policy. */
export function adoptPolicy(policy: Policy | null): Decision {
  return { events: [["head", { policy }]], frames: [] };
}

/** A user's choice: held mail that the new policy accepts goes in, unless it would overtake mail that stays held. */
export function setPolicy(state: MailboxState, policy: Policy, settings: Settings, now: number): Decision {
  const decisions: Decision[] = [adoptPolicy(policy)];
  const blocked = new Set<string>();
  for (const message of state.held) {
    const verdict = judge(policy, message, settings);
    if (verdict.receipt !== "accepted" || message.expiresAt <= now) blocked.add(message.from);
    if (!blocked.has(message.from)) decisions.push(accept(state, message, settings, now));
  }
  return merge(decisions);
}

export function begin(message: Incoming, reader: string): Decision {
  return { events: [["received+", message.key, { reader }]], frames: [] };
}

export function deliver(state: MailboxState, key: string): Decision {
  const message = state.inbox.get(key);
  const isOpen = message && (!message.final || message.final === "unknown");
  return isOpen ? change(state, message, { final: "delivered" }) : merge([]);
}

export function see(state: MailboxState, key: string): Decision {
  const message = state.inbox.get(key);
  return message && state.unseen.has(message) ? change(state, message, { seen: true }) : merge([]);
}

export function expire(state: MailboxState, message: Incoming): Decision {
  if (message.reader !== undefined) {
    return change(state, message, { final: "unknown", reason: "its delivery was begun and never confirmed" });
  }
  const reason = message.receipt === "held" ? "nobody accepted it in time" : "no session took it in time";
  return change(state, message, { final: "expired", reason });
}

/** Ends the mail that waits for a deleted session: all of its own mailbox, or its share of another. */
export function markDeleted(state: MailboxState, reader: string): Decision {
  const own = reader === state.id;
  const waiting = [...state.held, ...state.ready.keys()].filter((message) => own || message.reader === reader);
  const decision = merge(waiting.map((message) => change(state, message, { final: "dropped", reason: DELETED })));
  if (own) decision.events.push(["head", { deleted: true }]);
  return decision;
}
