/** Finds the loop that a reworded task continues, so that rewording a task does not give it a fresh baseline. */
import type { Actor } from "../../../project/actor.js";
import { extractKeywords, sharesMostWords, toStem } from "../contract/rank/words.js";
import type { Workspace } from "../repo/workspace.js";
import { listRecords, readLastTraceId, type TraceRecord } from "./trace.js";

function isAlike(a: string, b: string): boolean {
  return sharesMostWords(extractKeywords(a).map(toStem), extractKeywords(b).map(toStem));
}

/**
 * The session's last loop, or else one with a similar task that no live peer works on. A loop that succeeded is not
 * continued. Once HEAD has moved, only the session's own unfinished loop is. `bySession` is false for a caller whose
 * session id is shared by unrelated runs.
 */
export async function findPredecessor(
  actor: Actor,
  workspace: Workspace,
  task: string,
  bySession: boolean,
): Promise<TraceRecord | undefined> {
  const [records, head, last] = await Promise.all([
    listRecords(workspace),
    workspace.resolveCommit("HEAD"),
    bySession ? readLastTraceId(actor, workspace) : undefined,
  ]);
  const open = records.filter(({ finalState, continuedBy }) => !continuedBy && !finalState?.endsWith("success"));
  const own = open.find((record) => record.traceId === last && (!record.finalState || record.head === head));
  if (own) return own;
  for (const record of open.filter((one) => one.head === head && isAlike(one.task, task))) {
    const peers = record.sessions.filter((id) => id !== actor.sessionId);
    if (!(await Promise.all(peers.map((id) => actor.findOtherName(id)))).some(Boolean)) return record;
  }
  return undefined;
}
