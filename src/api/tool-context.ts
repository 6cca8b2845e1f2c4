import type { LocalPeer } from "../mesh/peer.js";

/** What the host's own config adds to the skills and agents on disk. */
export interface HostConfig {
  /** Further folders of skills, as the user wrote them. */
  skillPaths: readonly string[];
  /** Agent definitions by name, in the form of an agent file's frontmatter. */
  agents: Readonly<Record<string, unknown>>;
}

/** What a tool is about to do. Paths are absolute. */
export type Need =
  /** `text` is shown, each of `commands` is judged, and the answer "always" saves `always`. */
  | { to: "run"; text: string; commands: string[]; always: string[] }
  /** The host is asked only about the folders outside the project. */
  | { to: "enter"; folders: string[] }
  /** Files, by each of their names. */
  | { to: "read"; paths: string[] }
  /** One file, by each of its names. The features' checks before an edit apply as well. */
  | { to: "write"; paths: string[] }
  /** Files of the project that git will change. Only the host's rules are asked. With no paths, the right to edit at all. */
  | { to: "edit"; paths: string[] }
  | { to: "fetch"; url: string };

/** What a tool may ask of the host that calls it. */
export interface ToolContext {
  /** The host's id of the calling session. */
  sessionId: string;
  /** For a worker: its parent's session. */
  reportsTo?: string;
  /** Where that session works. */
  directory: string;
  /** Aborts when the user stops the turn. */
  signal: AbortSignal;
  /** The calling session as a peer. Rejects when the mesh cannot be opened. */
  localPeer(): Promise<LocalPeer>;
  /** Resolves once the call is over: true if its result is in the transcript. Never rejects. */
  kept(): Promise<boolean>;
  /** The agent that makes the call, if the host says. */
  agent?: string;
  config(): Promise<HostConfig>;
  /** Asks as the host's own tools would. Rejects unless it is allowed. */
  allow(need: Need): Promise<void>;
  /** Tells the user how a long call is going, where the host can show it. Must not throw. */
  progress(text: string): void;
}
