import type { Feature } from "../../api/feature.js";

/** What a project's sessions share: memory, notepad, modes, artifacts and todos. */
export const state: Feature = {
  toolset: "state",
  async start(env) {
    const { directory, sessions } = env;
    const [{ stateTools }, { createTodoTool }] = await Promise.all([import("./tools.js"), import("./todos/tools.js")]);
    return {
      tools: [...stateTools, createTodoTool(env)],
      onEvent({ type, sessionId }) {
        if (type !== "turnEnded" && type !== "turnFailed" && type !== "sessionClosed") return undefined;
        const session = sessions?.find(sessionId);
        return env.guard("a worker that waits for a todo cannot be woken", async () => {
          const { settleWaiters } = await import("./todos/wake.js");
          await settleWaiters(directory, sessionId, type !== "turnEnded", session?.localPeer);
        });
      },
      async onCompact(sessionId) {
        const { summarizeState, StateFolder } = await import("./actions.js");
        return summarizeState(await StateFolder.of(directory), sessionId);
      },
    };
  },
};
