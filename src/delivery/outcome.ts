import { type Final, parseMachine, type Receipt } from "../mailbox/frame.js";
import type { Incoming, Outgoing } from "../mailbox/state.js";

export type SendStatus = "delivered" | "queued" | "held" | "refused" | "full" | "duplicate" | "error";

export interface Message {
  id: string;
  from: { id: string; name: string };
  text: string;
  replyTo?: string;
}

export interface SendResult {
  id: string;
  status: SendStatus;
  detail?: string;
  /** Of a send that waited: the reply, or why the wait ended without one. */
  reply?: Message;
  noReply?: string;
  /** Of a send to a group: one for each peer. */
  results?: (SendResult & { to: { id: string; name: string } })[];
}

export function toMessage({ id, from, name, text, replyTo }: Incoming): Message {
  return { id, from: { id: from, name }, text, ...(replyTo ? { replyTo } : {}) };
}

export interface MessageStatus {
  receipt: Receipt;
  /** Null while it is awaited. */
  final: Final | null;
  seen: boolean;
}

export interface SentMessage extends MessageStatus {
  id: string;
  toName: string;
  sentAt: number;
  reason?: string;
}

/** Where mail for another machine is, until its recipient answers. */
function whereabouts({ to, receipt, final, parked }: Outgoing): string | undefined {
  if (receipt !== "pending" || final || !parseMachine(to)) return undefined;
  return parked
    ? "it waits on the NATS server for the recipient"
    : "it is only in the local outbox, and leaves when this peer runs and reaches the NATS server";
}

export function toSentMessage(message: Outgoing): SentMessage {
  const { id, toName, sentAt, receipt, final, seen, reason } = message;
  return {
    id,
    toName,
    sentAt,
    receipt,
    final: final ?? null,
    seen: seen === true,
    reason: reason || whereabouts(message),
  };
}

export function formatStatus({ receipt, final, seen }: MessageStatus): string {
  return `receipt: ${receipt}; final: ${final ?? "awaiting ACK"}${seen ? "; seen" : ""}`;
}

/** Whether a send call has its answer. */
export function isDecided(message: Outgoing): boolean {
  return message.final !== undefined || message.receipt === "held";
}

/** `delay` is what is known of why an open message is not in yet. */
export function toSendResult(message: Outgoing, delay: string | undefined): SendResult {
  const { id, receipt, final, reason } = message;
  if (final === "delivered") return { id, status: "delivered" };
  if (final && final !== "unknown") return { id, status: receipt === "full" ? "full" : "refused", detail: reason };
  if (receipt === "held") return { id, status: "held", detail: reason };
  const fallback =
    receipt === "accepted"
      ? "the recipient has it on disk and has not taken it in yet"
      : "the recipient is not answering";
  return { id, status: "queued", detail: whereabouts(message) ?? delay ?? fallback };
}

/** The result of a send as it stands now. */
export function toCurrentResult({ id, receipt, final, reason }: SentMessage): SendResult {
  if (final === "delivered") return { id, status: final };
  if (final && final !== "unknown") return { id, status: "refused", detail: reason };
  return receipt === "held"
    ? { id, status: receipt, detail: reason }
    : { id, status: "queued", detail: reason ?? "no outcome is known yet" };
}

export function toDuplicateResult(message: Outgoing): SendResult {
  const first = formatStatus(toSentMessage(message));
  return {
    id: message.id,
    status: "duplicate",
    detail: `this id was sent before, and nothing new was sent (${first})`,
  };
}
