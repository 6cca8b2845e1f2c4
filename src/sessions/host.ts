import type { Transcript } from "../delivery/consumer.js";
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

export interface TurnSoFar {
  /** Transcript keys of the mail in the request that the model is answering. */
  inRequest: ReadonlySet<string>;
  isPeers: boolean;
  hops: number;
  /** Whether the session has had remote mail. Other releases read this field by its name. */
  hasFarMail: boolean;
}

/** What a host that outlives its terminals keeps of a directory from one load of the plugin to the next. */
export interface ServiceMemory {
  /** The headless frontend (`desk` is its name mailbox), or null for none. Unset before the first load. */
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
