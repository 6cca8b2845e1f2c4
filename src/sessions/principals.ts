import { mailboxId } from "../mailbox/id.js";
import type { Registry } from "../registry/registry.js";
import { makeRoom } from "../util/bounded.js";

const MAX_DEPTH = 16;
const KEPT_CHAINS = 4096;

export interface Ancestry {
  parent?: string;
  worker?: boolean;
}

/** Session ids are unique across projects, and a session's parent never changes. */
const chains = new Map<string, readonly string[]>();

/** The session, then those that it acts for as a subagent, as far as `learnPrincipals` has found them. */
export function listPrincipals(sessionId: string): readonly string[] {
  return chains.get(sessionId) ?? [sessionId];
}

/** The session that is responsible for this one's edits. */
export function findPrincipal(sessionId: string): string {
  return listPrincipals(sessionId).at(-1) ?? sessionId;
}

/** A worker has a parent too, but acts for itself. */
export async function learnPrincipals(
  sessionId: string,
  readAncestry: (id: string) => Promise<Ancestry | undefined>,
): Promise<void> {
  if (chains.has(sessionId)) return;
  const chain = [sessionId];
  for (
    let ancestry = await readAncestry(sessionId);
    ancestry?.parent && !ancestry.worker && chain.length < MAX_DEPTH;
  ) {
    chain.push(ancestry.parent);
    ancestry = await readAncestry(ancestry.parent);
  }
  makeRoom(chains, KEPT_CHAINS);
  chains.set(sessionId, chain);
}

/** Returns a lookup of another live session's name. It finds none in `chain`. The caller need not be on the mesh. */
export function createOtherSessionLookup(
  registry: Registry,
  chain: readonly string[],
): (id: unknown) => Promise<string | undefined> {
  return async (sessionId) => {
    if (typeof sessionId !== "string" || chain.includes(sessionId)) return undefined;
    return registry.findLiveName(mailboxId("session", sessionId));
  };
}
