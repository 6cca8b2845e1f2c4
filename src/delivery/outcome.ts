import { TEXT_ONLY } from "../mailbox/attachment.js";
import type { Final, Receipt } from "../mailbox/frame.js";
import { type Outgoing, parseMachine } from "../mailbox/state.js";
import { toOneLine } from "../util/text.js";

export type SendStatus = "delivered" | "queued" | "held" | "refused" | "full" | "duplicate" | "error";

/** A copy that belongs to the recipient. */
export interface ReceivedFile {
  name: string;
  path: string;
  bytes: number;
}

export interface Message {
  id: string;
  from: { id: string; name: string };
  text: string;
  replyTo?: string;
  /** Left out if nothing was attached. */
  files?: ReceivedFile[];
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

export interface MessageStatus {
  receipt: Receipt;
  /** Null while it is awaited. */
  final: Final | null;
  seen: boolean;
  /** Set only if the recipient has the text without its files. */
  detail?: string;
}

export interface SentMessage extends MessageStatus {
  id: string;
  toName: string;
  sentAt: number;
  reason?: string;
}

/** Where mail for another machine is, until its recipient answers. */
export function describeRemoteWait({ to, receipt, final, parked }: Outgoing): string | undefined {
  if (receipt !== "pending" || final || !parseMachine(to)) return undefined;
  return parked
    ? "it waits on the NATS server for the recipient"
    : "it is only in the local outbox, and leaves when this peer runs and reaches the NATS server";
}

/** A `detail` for mail that came without its files, and nothing for any other. */
export function describeFileLoss(reason: string | undefined): { detail?: string } {
  return reason?.endsWith(TEXT_ONLY) ? { detail: TEXT_ONLY } : {};
}

export function toSentMessage(message: Outgoing): SentMessage {
  const { id, toName, sentAt, receipt, final, seen } = message;
  const reason = message.reason || describeRemoteWait(message);
  return { id, toName, sentAt, receipt, final: final ?? null, seen: seen === true, reason };
}

export function formatStatus({ receipt, final, seen }: MessageStatus): string {
  return `receipt: ${receipt}; final: ${final ?? "awaiting ACK"}${seen ? "; seen" : ""}`;
}

/** The status with its reason, on one line. */
export function formatSentMessage(message: SentMessage): string {
  return `${formatStatus(message)}${message.reason ? ` (${toOneLine(message.reason)})` : ""}`;
}

/** The status in one word. */
export function formatShortStatus({ receipt, final, seen }: MessageStatus): string {
  return seen ? "seen" : (final ?? (receipt === "held" ? "held" : "queued"));
}

/** The result that a send would give now. */
export function toCurrentResult({ id, receipt, final, reason }: SentMessage): SendResult {
  if (final === "delivered") return { id, status: final, ...describeFileLoss(reason) };
  if (final && final !== "unknown") return { id, status: "refused", detail: reason };
  return receipt === "held"
    ? { id, status: receipt, detail: reason }
    : { id, status: "queued", detail: reason ?? "no outcome is known yet" };
}
