import type { Lodger } from "../../hosts/opencode/lodger.js";
import type { Session } from "../../sessions/session.js";

/** The session that a subagent returns to. A worker has none: it takes more turns, and keeps its jobs. */
export function findCaller(session: Session | undefined): string | undefined {
  return session?.info.worker ? undefined : session?.info.parent;
}

/** Call it when a turn ends. If that was a subagent's, its jobs go to its caller. Never rejects. */
export function handOverJobs(lodger: Lodger, sessionId: string): Promise<void> {
  return lodger.guard("a subagent's jobs cannot go to its caller", async () => {
    const callerId = findCaller(lodger.current?.find(sessionId));
    const table = callerId && (await lodger.jobs.tableIfUsed());
    if (!table || table.list(sessionId).length === 0) return;
    const caller = await (await lodger.manager()).session(callerId);
    const isSubagent = findCaller(caller) !== undefined;
    await table.handOver(sessionId, { session: callerId, localPeer: caller.localPeer, isSubagent });
    // A caller that started it in the background may have returned already.
    if (caller.turn.activity === "idle") await handOverJobs(lodger, callerId);
  });
}
