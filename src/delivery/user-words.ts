/**
 * Tells the mail that a user typed to their own worker from all other mail. The proof is kept only in the memory of
 * the process that runs both, so no frame, file or other machine can supply it.
 */
import type { Incoming } from "../mailbox/state.js";
import { makeRoom } from "../util/bounded.js";
import { getProcessSlot } from "../util/process-slot.js";
import { digest } from "../util/text.js";

const REMEMBERED = 1000;

interface Proof {
  /** The mailboxes of the workers that it may be for. */
  workers: readonly string[];
  /** The first message that matched. A copy of it has another key. */
  key?: string;
}

/** A worker in a worktree belongs to another instance of the plugin. */
const proofs = getProcessSlot("user's words", () => new Map<string, Proof>());

/** Call it before the send, and only for text that came from a terminal's keyboard. */
export function vouchForUser({ from, id, text }: Pick<Incoming, "from" | "id" | "text">, workers: string[]): void {
  makeRoom(proofs, REMEMBERED);
  proofs.set(digest(32, from, id, text), { workers });
}

export function isFromUser(session: string, { from, id, text, key }: Incoming): boolean {
  const proof = proofs.size > 0 ? proofs.get(digest(32, from, id, text)) : undefined;
  if (!proof?.workers.includes(session)) return false;
  proof.key ??= key;
  return proof.key === key;
}
