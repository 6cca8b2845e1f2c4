import type { Final, Receipt } from "../mailbox/frame.js";
import type { Outgoing } from "../mailbox/state.js";

export type SendStatus = "delivered" | "queued" | "held" | "refused" | "full" | "duplicate" | "error";

export interface SendResult {
  id: string;
  status: SendStatus;
  detail?: string;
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

export function sentMessageOf({ id, toName, sentAt, receipt, final, seen, reason }: Outgoing): SentMessage {
  return { id, toName, sentAt, receipt, final: final ?? null, seen: seen === true, reason: reason || undefined };
}

export function statusText({ receipt, final, seen }: MessageStatus): string {
  return `receipt: ${receipt}; final: ${final ?? "awaiting ACK"}${seen ? "; seen" : ""}`;
}

/** Whether a send call has its answer. */
export function isDecided(message: Outgoing): boolean {
  return message.final !== undefined || message.receipt === "held";
}

/** `delay` is what is known of why an open message is not in yet. */
export function resultOf(message: Outgoing, delay: string | undefined): SendResult {
  const { id, receipt, final, reason } = message;
  if (final === "delivered") return { id, status: "delivered" };
  if (final && final !== "unknown") return { id, status: receipt === "full" ? "full" : "refused", detail: reason };
  if (receipt === "held") return { id, status: "held", detail: reason };
  const fallback =
    receipt === "accepted"
      ? "the recipient has it on disk and has not taken it in yet"
      : "the recipient is not answering";
  return { id, status: "queued", detail: delay ?? fallback };
}

export function duplicateOf(message: Outgoing): SendResult {
  const first = statusText(sentMessageOf(message));
  return {
    id: message.id,
    status: "duplicate",
    detail: `this id was sent before, and nothing new was sent (${first})`,
  };
}
