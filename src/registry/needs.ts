/** Who needs the user, and why. Every list of peers follows these rules. */
import { mailboxId } from "../mailbox/id.js";
import { toOneLine } from "../util/text.js";
import { isOnline, type Peer } from "./roster.js";

export interface Need {
  /** "permission", "question", "prompt", "failed", "held mail", or a worker's own word such as "stalled". */
  kind: string;
  /** One printable line, which may be empty. */
  cause: string;
  since: number;
}

export function findParentId({ session, machine }: Peer): string | undefined {
  return session?.parent && `${mailboxId("session", session.parent)}${machine ? `@${machine}` : ""}`;
}

/** The parent first, then its parent, as far as they are among `byId`. */
export function listAncestors(peer: Peer, byId: ReadonlyMap<string, Peer>): Peer[] {
  const ancestors: Peer[] = [];
  for (let next = byId.get(findParentId(peer) ?? ""); next && next !== peer && !ancestors.includes(next); ) {
    ancestors.push(next);
    next = byId.get(findParentId(next) ?? "");
  }
  return ancestors;
}

export function countHeld({ parts }: Peer): number {
  return parts.reduce((sum, { held }) => sum + held, 0);
}

function isAtPrompt(peer: Peer): boolean {
  return isOnline(peer) && (peer.state === "needs user" || peer.status?.prompt !== undefined);
}

/** The most urgent first. A peer of an earlier release has no status, so its state is all there is to go by. */
function listOwnNeeds(peer: Peer, isChildAtPrompt: boolean): Need[] {
  const { prompt, failure, worker } = peer.status ?? {};
  const needs: Need[] = [];
  if (isAtPrompt(peer) && (prompt || !isChildAtPrompt))
    needs.push(prompt ?? { kind: "prompt", cause: "a permission or a question is open", since: peer.updatedAt });
  if (worker) {
    const kind = worker.need ?? (worker.state === "failed" ? "failed" : undefined);
    // A stall ends with its process. So does the need of a failure: it was reported, and nobody could dismiss it now.
    if (kind && (isOnline(peer) || (kind !== "stalled" && kind !== "failed")))
      needs.push({ kind, cause: worker.cause ?? failure?.cause ?? "", since: worker.since });
  } else if (failure && isOnline(peer)) needs.push({ kind: "failed", ...failure });
  const held = countHeld(peer);
  if (held > 0 && (isOnline(peer) || worker)) {
    const times = peer.parts.flatMap((part) => (part.held > 0 ? (part.heldSince ?? part.updatedAt) : []));
    needs.push({ kind: "held mail", cause: held === 1 ? "1 message" : `${held} messages`, since: Math.min(...times) });
  }
  return needs.map(({ kind, cause, since }) => ({ kind: toOneLine(kind, 24), cause: toOneLine(cause), since }));
}

/** By peer id. A worker's prompt also sets its parent's `state`, but only the worker needs the user. */
export function findNeeds(peers: readonly Peer[]): Map<string, Need[]> {
  const byId = new Map(peers.map((peer) => [peer.id, peer]));
  const above = new Set(peers.filter(isAtPrompt).flatMap((peer) => listAncestors(peer, byId)));
  return new Map(peers.map((peer) => [peer.id, listOwnNeeds(peer, above.has(peer))]));
}

/** Whether the user has to answer in the host's own prompt. */
export function isPrompt({ kind }: Pick<Need, "kind">): boolean {
  return kind === "permission" || kind === "question" || kind === "prompt";
}

export function formatNeed({ kind, cause }: Pick<Need, "kind" | "cause">): string {
  return cause ? `${kind}: ${cause}` : kind;
}
