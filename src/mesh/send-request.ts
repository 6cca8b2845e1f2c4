/** What a sender asks for, and the checks that need no mailbox. */
import { messageId } from "../mailbox/frame.js";
import { nonce } from "../util/ids.js";
import type { Wait } from "./ask.js";
import type { FileSource } from "./attach.js";

export const MAX_WAIT_SECONDS = 600;

export interface SendRequest {
  to?: string;
  text: string;
  /** Copied before the send returns. Relative paths count from the working directory of the process. */
  files?: readonly FileSource[];
  id?: string;
  replyTo?: string;
  wake?: boolean;
  wait?: Wait;
  notify?: boolean;
  /** A person wrote it, so it begins a chain. */
  byPerson?: boolean;
  /** It reports on work that the recipient started, and counts no hop. */
  report?: boolean;
  /** It goes to the sender's own mailbox, in place of `to`. It passes any policy and counts no hop. */
  toSelf?: boolean;
}

export function checkWaitSeconds(seconds: unknown): string | undefined {
  if (typeof seconds === "number" && seconds >= 0 && seconds <= MAX_WAIT_SECONDS) return undefined;
  return `a wait must be a number of seconds from 0 to ${MAX_WAIT_SECONDS}. A later reply comes as ordinary mail.`;
}

export function checkRequest({ text, id, replyTo, wait }: SendRequest, limit: number): void {
  const fault = wait && checkWaitSeconds(wait.seconds);
  if (fault) throw new Error(fault);
  if (typeof text !== "string") throw new Error("the message must be text.");
  const bytes = Buffer.byteLength(text);
  if (bytes > limit) {
    const [size, most] = [bytes, limit].map((count) => count.toLocaleString("en-US"));
    throw new Error(`the message is ${size} bytes and the limit is ${most}. Attach it as a file.`);
  }
  if (text.trim() === "") throw new Error("the message is empty. Give it some text.");
  if (!text.isWellFormed())
    throw new Error("the message holds half a Unicode character. Was it cut in the middle of one?");
  for (const given of [id, replyTo]) {
    if (given !== undefined && !messageId.safeParse(given).success) {
      throw new Error(
        `${JSON.stringify(given)?.slice(0, 80)} is not a message id: use up to 128 letters, digits and . _ : -, starting with a letter or digit.`,
      );
    }
  }
}

export function newMessageId(): string {
  return `msg-${nonce()}`;
}
