import type { Feature } from "../../api/feature.js";

/** Reads web pages as Markdown. */
export const fetch: Feature = {
  toolset: "jobs",
  start: async () => ({ tools: [(await import("./tools.js")).fetchTool] }),
};
