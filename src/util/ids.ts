import { createHash } from "node:crypto";
import { customAlphabet } from "nanoid";

/** No capitals and no dash: an id is safe as a file name and never looks like a flag. */
export const nonce = customAlphabet("0123456789abcdefghijklmnopqrstuvwxyz", 12);

export function digest(length: number, ...parts: string[]): string {
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, length);
}

export function newMessageId(): string {
  return `msg-${nonce()}`;
}

/**
 * The same owner always gets the same mailbox, which is why an id survives restarts.
 * An agent outside OpenCode has no session id of a host, and uses the id of its mailbox as one.
 */
export function mailboxId(kind: "session" | "desk" | "client", owner: string): string {
  if (kind === "session" && /^session-[0-9a-f]{12}$/.test(owner)) return owner;
  return `session-${digest(12, kind, owner)}`;
}
