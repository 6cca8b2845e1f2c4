import { TEXT_ONLY } from "./attachment.js";
import type { Ack, Confirm, Letter, Mail } from "./frame.js";
import type { Settings } from "./policy.js";
import { countAt } from "./rate-window.js";
import {
  type Decision,
  type MailboxEvent,
  type MailboxState,
  merge,
  type Outgoing,
  type Progress,
  parseMachine,
  toStage,
  type Whole,
} from "./state.js";

export interface Draft {
  id: string;
  to: string;
  toName: string;
  letter: Letter;
}

/** The recipient has this long past a message's expiry to say how it ended. */
const GRACE_MS = 2000;

function buildMail(state: MailboxState, message: Outgoing, letter: Letter, prev: number): Whole<Mail> {
  const { id, to, seq, sentAt, expiresAt } = message;
  const { epoch } = state.head;
  return {
    kind: "mail",
    from: state.id,
    to,
    epoch,
    seq,
    prev,
    id,
    sentAt,
    expiresAt,
    name: letter.name,
    project: letter.project,
    text: letter.text,
    replyTo: letter.replyTo,
    wake: letter.wake,
    hops: letter.hops,
    waits: letter.waits,
    notify: letter.notify,
    kin: letter.kin,
    far: letter.far,
    attached: letter.attached,
  };
}

/** A send that was refused or full kept nothing, so its id may be used again. */
export function wasSent(state: MailboxState, id: string): boolean {
  const earlier = state.outbox.get(id);
  return earlier !== undefined && earlier.final !== "refused";
}

function checkLimits(state: MailboxState, to: string, settings: Settings, now: number): string | undefined {
  const pair = state.pairs.get(to);
  if (!pair) return undefined;
  if (pair.unanswered.size >= settings.maxQueue) {
    return `${pair.unanswered.size} messages already wait for this peer (maxQueue is ${settings.maxQueue}); try again once it is back`;
  }
  if (countAt(pair.sendRate, now) >= settings.sendRatePerMin) {
    return `the limit is ${settings.sendRatePerMin} messages a minute to one peer (sendRatePerMin); try again in a minute`;
  }
  return undefined;
}

export function send(state: MailboxState, draft: Draft, settings: Settings, now: number): Decision {
  const { id, to, toName, letter } = draft;
  const expiresAt = now + settings.offlineExpiryMs;
  const seq = state.head.seq + 1;
  const message: Outgoing = { id, to, toName, seq, sentAt: now, expiresAt, receipt: "pending", letter };
  if (letter.attached) message.copies = letter.attached.id;
  const reason = checkLimits(state, to, settings, now);
  if (reason) {
    const refused: Outgoing = { ...message, seq: 0, letter: undefined, receipt: "full", final: "refused", reason };
    return { events: [["sent", refused]], frames: [] };
  }
  const pair = state.pairs.get(to);
  const last = pair?.lastSent?.letter ? pair.lastSent : [...(pair?.unanswered ?? [])].at(-1);
  return { events: [["sent", message]], frames: [buildMail(state, message, letter, last?.seq ?? 0)] };
}

/** The mail that `to` has not answered yet, in order, each with its record. */
export function unanswered(state: MailboxState, to: string): [Outgoing, Mail][] {
  const all: [Outgoing, Mail][] = [];
  let prev = 0;
  for (const message of state.pairs.get(to)?.unanswered ?? []) {
    if (message.letter) all.push([message, buildMail(state, message, message.letter, prev)]);
    prev = message.seq;
  }
  return all;
}

/** Before a message goes over a socket, its file in the drop folder is marked as no longer the only copy. */
export function resend(state: MailboxState, to: string): Decision {
  return merge(
    unanswered(state, to).map(([message, mail]): Decision => {
      const events: MailboxEvent[] = message.parked === "sole" ? [["sent+", message.id, { parked: "copy" }]] : [];
      return { events, frames: [mail] };
    }),
  );
}

export function parked(id: string, copy: "sole" | "copy"): Decision {
  return { events: [["sent+", id, { parked: copy }]], frames: [] };
}

function buildNotice(
  state: MailboxState,
  message: Outgoing,
  outcome: Progress,
  settings: Settings,
  now: number,
): MailboxEvent {
  const verdict = outcome.final === "unknown" ? "may not have been delivered" : "was not delivered";
  const why = outcome.reason ? `: ${outcome.reason}` : "";
  const news =
    outcome.final === "delivered" ? `was delivered, but ${TEXT_ONLY}` : `${verdict} (${outcome.final}${why})`;
  return [
    "received",
    {
      key: `notice/${state.head.epoch}/${message.seq}/${outcome.final}`,
      notice: true,
      id: message.id,
      from: state.id,
      epoch: state.head.epoch,
      seq: message.seq,
      name: "peermesh",
      project: settings.project,
      text: `Your message ${message.id} to "${message.toName}" ${news}.`,
      wake: false,
      hops: 0,
      sentAt: now,
      expiresAt: now + settings.offlineExpiryMs,
      receipt: "accepted",
      told: 0,
    },
  ];
}

function advance(
  state: MailboxState,
  message: Outgoing,
  outcome: Progress,
  settings: Settings,
  now: number,
): MailboxEvent[] {
  const events: MailboxEvent[] = [["sent+", message.id, outcome]];
  const isBadNews =
    outcome.final === "delivered" ? outcome.reason === TEXT_ONLY && message.final !== "delivered" : outcome.final;
  if (settings.notices && isBadNews && !state.head.deleted) {
    events.push(buildNotice(state, message, outcome, settings, now));
  }
  return events;
}

/** On this machine, the note in the text leads an earlier release to the copies. */
function lacksFiles({ copies, to }: Outgoing, { receipt, final, hasFiles }: Ack): boolean {
  if (!copies || hasFiles || !parseMachine(to)) return false;
  return final ? final === "delivered" : receipt === "accepted" || receipt === "held";
}

/** `watched` says that the send call still waits and will report the outcome itself. */
export function acknowledge(
  state: MailboxState,
  ack: Ack,
  watched: boolean,
  settings: Settings,
  now: number,
): Decision {
  const { from, epoch, seq, receipt, final, seen, reason } = ack;
  const stage = toStage(ack);
  const confirm: Confirm = { kind: "confirm", from: state.id, to: from, epoch, seq, stage };
  const message = state.outbox.get(ack.id);
  const isNews = message?.seq === seq && message.to === from && epoch === state.head.epoch && stage > toStage(message);
  if (!isNews) return { events: [], frames: [confirm] };
  const outcome: Progress = { receipt: final === "unknown" && receipt === "pending" ? message.receipt : receipt };
  if (final) outcome.final = final;
  if (seen) outcome.seen = true;
  if (reason || message.reason) outcome.reason = reason ?? "";
  if (lacksFiles(message, ack)) outcome.reason = reason && !final ? `${reason}, and ${TEXT_ONLY}` : TEXT_ONLY;
  return {
    events: watched ? [["sent+", message.id, outcome]] : advance(state, message, outcome, settings, now),
    frames: [confirm],
  };
}

export function canRecall(message: Outgoing): boolean {
  return message.parked === "sole" && message.receipt === "pending";
}

export function getAckDeadline(message: Outgoing): number {
  return message.expiresAt + (canRecall(message) ? 0 : GRACE_MS);
}

/** `recalled` says that the only copy was taken back unread. Without that proof the outcome is "unknown". */
export function giveUp(state: MailboxState, id: string, recalled: boolean, settings: Settings, now: number): Decision {
  const message = state.outbox.get(id);
  if (!message || message.final) return merge([]);
  const { receipt } = message;
  const outcome: Progress =
    recalled && canRecall(message)
      ? { receipt, final: "expired", reason: "the recipient stayed offline, and the message was taken back unread" }
      : { receipt, final: "unknown", reason: "the recipient never said what became of it" };
  return { events: advance(state, message, outcome, settings, now), frames: [] };
}
