/** Finds the loop that a task in other words goes on with, so that rewording gives no fresh baseline. */
import type { Actor } from "../../project/actor.js";
import { extractKeywords, toStem } from "./contract/rank/words.js";
import { lastTraceId, recordsIn, type TraceRecord } from "./trace.js";
import type { Workspace } from "./workspace.js";

/** More than half of all their keywords are shared. */
function isAlike(a: string, b: string): boolean {
  const [ours, theirs] = [new Set(extractKeywords(a).map(toStem)), new Set(extractKeywords(b).map(toStem))];
  const shared = [...ours].filter((word) => theirs.has(word)).length;
  return shared * 2 > ours.size + theirs.size - shared;
}

/**
 * The session's last loop, or else one with a similar task that no live peer works on. A loop that succeeded is not
 * continued. Once HEAD has moved, only the session's own unfinished loop is. `bySession` is false for a caller whose
 * session id stands for many unrelated runs.
 */
export async function findPredecessor(
  actor: Actor,
  workspace: Workspace,
  task: string,
  bySession: boolean,
): Promise<TraceRecord | undefined> {
  const [records, head, last] = await Promise.all([
    recordsIn(workspace),
    workspace.resolveCommit("HEAD"),
    bySession ? lastTraceId(actor, workspace) : undefined,
  ]);
  const open = records.filter(({ finalState, continuedBy }) => !continuedBy && !finalState?.endsWith("success"));
  const own = open.find((record) => record.traceId === last && (!record.finalState || record.head === head));
  if (own) return own;
  for (const record of open.filter((one) => one.head === head && isAlike(one.task, task))) {
    const peers = record.sessions.filter((id) => id !== actor.sessionId);
    if (!(await Promise.all(peers.map((id) => actor.rival(id)))).some(Boolean)) return record;
  }
  return undefined;
}
