import type { Feature } from "../../api/feature.js";

/** `/plan`: has a planner write steps, and puts them on the board when the user approves. */
export const plan: Feature = {
  toolset: "team",
  start: async (env) => (env.sessions ? (await import("./command.js")).startPlans(env, env.sessions) : {}),
  startTerminal: async (env) => (await import("./terminal.js")).startTerminal(env),
};
