import type { Feature } from "../../api/feature.js";

/** Loads skills, runs their scripts and lists agent definitions. */
export const skills: Feature = {
  toolset: "state",
  async start() {
    const [{ skillTools }, { listAgentsTool }] = await Promise.all([import("./tools.js"), import("./agents/tools.js")]);
    return { tools: [...skillTools, listAgentsTool] };
  },
};
