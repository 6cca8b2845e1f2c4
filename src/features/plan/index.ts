import type { Feature } from "../../api/feature.js";

/** `/plan`: has a planner write steps, and puts them on the board when the user approves. */
export const plan: Feature = {
  toolset: "team",
  start: async ({ sessions }) => (sessions ? (await import("./command.js")).startPlans(sessions) : {}),
  startTerminal: async (env) => (await import("./terminal.js")).startTerminal(env),
};
