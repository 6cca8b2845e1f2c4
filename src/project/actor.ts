import type { StateFolder } from "./state-folder.js";

/** A session that reads or changes its project's state. */
export interface Actor {
  folder: StateFolder;
  sessionId: string;
  /** The name of the given session, if it is another session and is still live. Must not throw. */
  findOtherName(sessionId: unknown): Promise<string | undefined>;
}
