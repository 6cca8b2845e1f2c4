import type { Registry } from "../registry/registry.js";
import { makeRoom } from "../util/bounded.js";
import { mailboxId } from "../util/ids.js";

const MAX_DEPTH = 16;
const KEPT_LINES = 4096;

export interface Ancestry {
  parent?: string;
  worker?: boolean;
}

/** Session ids are unique across projects, and a session's parent never changes. */
const lines = new Map<string, readonly string[]>();

/** The session, then those that it acts for as a subagent, as far as `learnPrincipals` has found them. */
export function listPrincipals(sessionId: string): readonly string[] {
  return lines.get(sessionId) ?? [sessionId];
}

/** The session that answers for this one's edits. */
export function findPrincipal(sessionId: string): string {
  return listPrincipals(sessionId).at(-1) ?? sessionId;
}

/** A worker has a parent too, but acts for itself. */
export async function learnPrincipals(
  sessionId: string,
  readAncestry: (id: string) => Promise<Ancestry | undefined>,
): Promise<void> {
  if (lines.has(sessionId)) return;
  const line = [sessionId];
  for (let kin = await readAncestry(sessionId); kin?.parent && !kin.worker && line.length < MAX_DEPTH; ) {
    line.push(kin.parent);
    kin = await readAncestry(kin.parent);
  }
  makeRoom(lines, KEPT_LINES);
  lines.set(sessionId, line);
}

/** `Actor.rival` for one who need not be on the mesh. Those in `line` are no rivals. */
export function createRivalLookup(
  registry: Registry,
  line: readonly string[],
): (id: unknown) => Promise<string | undefined> {
  return async (sessionId) => {
    if (typeof sessionId !== "string" || line.includes(sessionId)) return undefined;
    return registry.findLiveName(mailboxId("session", sessionId));
  };
}
