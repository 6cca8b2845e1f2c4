import type { FeatureEnv, FeatureParts } from "../../api/feature.js";
import type { JobTable } from "./table.js";
import { createJobTools } from "./tools.js";

/** The job runner is loaded when a job tool is first called. */
export async function startJobs(env: FeatureEnv): Promise<FeatureParts> {
  const { sessions, hooks } = env;
  let loading: Promise<JobTable> | undefined;
  let loaded: JobTable | undefined;
  let isClosed = false;

  function onUntold(sessionId: string, cause: string): void {
    env.report(cause);
    env.emit({ type: "backgroundLost", sessionId, cause });
  }

  async function table(): Promise<JobTable> {
    if (isClosed) throw new Error("the host is shutting down, and its jobs have ended.");
    loading ??= import("./table.js").then(({ JobTable }) => new JobTable(env.options.storageDir, onUntold));
    loaded = await loading;
    return loaded;
  }

  /** The session that a subagent returns to. A worker has none: it takes more turns, and keeps its jobs. */
  function findCaller(sessionId: string): string | undefined {
    const info = sessions?.find(sessionId)?.info;
    return info?.worker ? undefined : info?.parent;
  }

  /** When a subagent's turn ends, its jobs go to its caller. */
  async function handOver(sessionId: string): Promise<void> {
    const callerId = findCaller(sessionId);
    const jobs = await loading;
    if (!sessions || !callerId || !jobs?.list(sessionId).length) return;
    const { localPeer, turn } = await (await sessions.manager()).session(callerId);
    await jobs.handOver(sessionId, { session: callerId, localPeer, isSubagent: findCaller(callerId) !== undefined });
    // A caller that started the subagent in the background may have returned already.
    if (turn.activity === "idle") await handOver(callerId);
  }

  return {
    tools: (await createJobTools()).map((tool) => ({
      ...tool,
      call: (args, context) =>
        tool.call(args, { ...context, table, hooks, isSubagent: () => findCaller(context.sessionId) !== undefined }),
    })),
    onEvent({ type, sessionId }) {
      if (type === "turnEnded") void env.guard("a subagent's jobs cannot go to its caller", () => handOver(sessionId));
      if (type !== "sessionClosed" && type !== "stopRequested") return undefined;
      return env.guard("a session's jobs cannot be ended", () => loaded?.endSession(sessionId));
    },
    listBackground: (sessionId) => loaded?.listAwaited(sessionId) ?? [],
    endBackground: async (sessionId) => loaded?.endSession(sessionId) ?? [],
    async close() {
      isClosed = true;
      await (await loading)?.close();
    },
  };
}
