import type { Feature } from "../../api/feature.js";

/** What a project's sessions share: memory, notepad, modes, artifacts and todos. */
export const state: Feature = {
  toolset: "state",
  async start({ directory }) {
    const [{ stateTools }, { todoTools }] = await Promise.all([import("./tools.js"), import("./todos/tools.js")]);
    return {
      tools: [...stateTools, ...todoTools],
      async onCompact(sessionId) {
        const { summarizeState, StateFolder } = await import("./actions.js");
        return summarizeState(await StateFolder.of(directory), sessionId);
      },
    };
  },
};
