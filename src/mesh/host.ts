import type { Post } from "./envelope.js";

export interface SessionInfo {
  /** The host's own id. */
  id: string;
  title: string;
  parent?: string;
  inUndo?: boolean;
}

/** One session's transcript in a host. Each call may throw, and is then tried again. */
export interface Transcript {
  /** Whether the whole post with this key is stored. A host whose `store` is safe to repeat may always say no. */
  has(key: string): Promise<boolean>;
  /**
   * Stores the post without starting a turn or changing agent or model. Awaits `bind` just before it writes.
   * Writes nothing if the session is in undo or gone.
   */
  store(post: Post, bind: () => Promise<void>): Promise<"stored" | "in undo" | "gone">;
  /** Starts a turn for a stored post, unless the session is in undo. `again` says that an earlier call did not. */
  wake(key: string, again: boolean): Promise<void>;
  /** Another process takes the session, so what is remembered of it goes stale. Must not throw. */
  forget?(): void;
}

/** What the mesh needs of an agent host. */
export interface AgentHost {
  directory: string;
  /** Undefined when there is no such session. */
  describe(sessionId: string): Promise<SessionInfo | undefined>;
  transcript(sessionId: string): Transcript;
  /** Shows the user a fault, at no model call. Must not throw. */
  report(problem: string): void;
}
