import type { Feature } from "../../api/feature.js";

/** A session's own todos, kept as its part of the project's list. */
export const checklist: Feature = {
  toolset: "jobs",
  start: async () => ({ tools: (await import("./tools.js")).checklistTools }),
};
