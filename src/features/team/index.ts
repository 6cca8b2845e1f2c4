import type { Feature } from "../../api/feature.js";

/** Supervises the team from OpenCode's terminal: the dialogs of /peers, and a notice when a peer needs the user. */
export const team: Feature = {
  start: async (env) => (env.sessions ? (await import("./requests.js")).startRequests(env, env.sessions) : {}),
  startTerminal: async (env) => (await import("./terminal.js")).startTerminal(env),
};
