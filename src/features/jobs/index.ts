import type { Feature } from "../../api/feature.js";

/** Runs long or interactive commands, and tells the session when they end. */
export const jobs: Feature = {
  toolset: "jobs",
  start: async (env) => (await import("./start.js")).startJobs(env),
};
