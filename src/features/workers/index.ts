import type { Feature } from "../../api/feature.js";

/** Starts child sessions in the background, and reports their turns to the parent. */
export const workers: Feature = {
  async start(env) {
    if (!env.sessions) return {};
    const [{ WorkerSupervisor }, { followOwnWorktree }, tools] = await Promise.all([
      import("./supervisor.js"),
      import("./own-worktree.js"),
      // Only the tools depend on the toolset: a worker must report even if its worktree's config turns it off.
      env.options.toolsets.includes("team") ? import("./tools.js") : undefined,
    ]);
    const worktree = await followOwnWorktree(env, async () => (await import("./interrupt.js")).endWorkers(supervisor));
    // Nothing is awaited from here on, so that it gets the events of all that it sets off.
    const supervisor = new WorkerSupervisor(env, env.sessions);
    return {
      tools: tools?.createTools(supervisor) ?? [],
      onEvent: (event) => supervisor.onEvent(event),
      async afterEdit({ sessionId, paths }) {
        supervisor.lives.noteEdit(sessionId, paths);
        return [];
      },
      ownsNextPrompt: (sessionId) => supervisor.isStarting(sessionId),
      shellEnv: () => worktree?.variables ?? {},
      close() {
        worktree?.close();
        return supervisor.close();
      },
    };
  },
};
