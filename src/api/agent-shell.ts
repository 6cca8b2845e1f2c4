/** Tells a command whether an agent's shell runs it. */

/** The session whose shell this is, or undefined in a shell of the user. */
export function findShellSession(): string | undefined {
  return process.env.PEERMESH_SESSION || process.env.OPENCODE_SESSION_ID || undefined;
}

/** Held mail waits for a person, so an agent may not let it in for itself. */
export function checkMayDecideHeld(): void {
  if (findShellSession())
    throw new Error("an agent's shell cannot decide a session's held mail. Use /peers-inbox, or a shell of your own.");
}
