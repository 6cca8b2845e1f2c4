import type { TranscriptMessage } from "../delivery/envelope.js";
import { toTranscriptMessage } from "../delivery/envelope.js";
import type { Incoming } from "../mailbox/state.js";
import type { ChildSessions } from "./child-sessions.js";
import type { Conversations } from "./conversations.js";

export interface SessionInfo {
  /** The host's own id. */
  id: string;
  title: string;
  parent?: string;
  /** A child session that `spawn_agent` started. */
  worker?: true;
  inUndo?: boolean;
  archived?: boolean;
  /** Whether a turn runs, where the host tells. */
  busy?: boolean;
}

/** One session's transcript in a host. Each call may throw, and is then tried again. */
export interface Transcript {
  /** Whether the whole post with this key is stored. A host whose `store` is safe to repeat has no need of it. */
  has?(key: string): Promise<boolean>;
  /**
   * Stores the post without starting a turn or changing agent or model. Awaits `bind` just before it writes.
   * Writes nothing if the session is in undo or gone.
   */
  store(post: TranscriptMessage, bind: () => Promise<void>): Promise<"stored" | "in undo" | "gone">;
  /** Starts a turn for a stored post, unless the session is in undo. `again` says that an earlier call did not. */
  wake(post: TranscriptMessage, again: boolean): Promise<void>;
  /** Another process takes the session, so what is remembered of it goes stale. Must not throw. */
  forget?(): void;
}

export interface TurnSoFar {
  /** Post keys of the request that the model is answering. */
  inRequest: ReadonlySet<string>;
  isPeers: boolean;
  hops: number;
  hasFarMail: boolean;
}

/** What a host that outlives its terminals keeps of a directory from one load of the plugin to the next. */
export interface ServiceMemory {
  /** The seat that is no terminal's, or null for none. Unset before the first load. */
  seat?: { desk: string; focus?: string } | null;
  /** Sessions that were in use with no terminal. */
  headless: string[];
  /** Sessions whose terminal has closed. */
  abandoned: Set<string>;
  turns: Map<string, TurnSoFar>;
}

/** What the mesh needs of an agent host. */
export interface AgentHost {
  directory: string;
  service?: ServiceMemory;
  children: ChildSessions;
  conversations: Conversations;
  /** Undefined when there is no such session. */
  describe(sessionId: string): Promise<SessionInfo | undefined>;
  transcript(sessionId: string): Transcript;
  /** Shows the user a fault, at no model call. Must not throw. */
  report(problem: string): void;
}

/** Puts a message into a session's transcript once: one that may have reached a reader is looked for first. */
export async function storeOnce(
  transcript: Transcript,
  session: string,
  message: Incoming,
  bind: () => Promise<void>,
): ReturnType<Transcript["store"]> {
  const post = toTranscriptMessage(session, message);
  if (message.reader !== undefined && (await transcript.has?.(post.key))) {
    await bind();
    return "stored";
  }
  return transcript.store(post, bind);
}
