import type { Feature } from "../../api/feature.js";

/** Starts child sessions in the background, and reports their turns. A worker reports even if its worktree's config
 * has the toolset off, so only the tools depend on it. */
export const workers: Feature = {
  async start(env) {
    if (!env.sessions) return {};
    const { WorkerSupervisor } = await import("./supervisor.js");
    const supervisor = new WorkerSupervisor(env, env.sessions);
    return {
      tools: env.options.toolsets.includes("team") ? (await import("./tools.js")).createTools(supervisor) : [],
      onEvent: (event) => supervisor.onEvent(event),
      ownsNextPrompt: (sessionId) => supervisor.isStarting(sessionId),
      close: async () => supervisor.close(),
    };
  },
};
