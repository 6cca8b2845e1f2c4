import type { StateFolder } from "./state-folder.js";

/** A session at work on its project's state. */
export interface Actor {
  folder: StateFolder;
  sessionId: string;
  /** The name of that session, unless it is this one or has closed or died. Must not throw. */
  rival(sessionId: unknown): Promise<string | undefined>;
}
