import { digest } from "../util/text.js";

/**
 * The same owner always gets the same mailbox, which is why an id survives restarts.
 * An agent outside OpenCode uses its mailbox id as its session id. The kind "desk" is a name mailbox.
 */
export function mailboxId(kind: "session" | "desk" | "client", owner: string): string {
  if (kind === "session" && /^session-[0-9a-f]{12}$/.test(owner)) return owner;
  return `session-${digest(12, kind, owner)}`;
}
