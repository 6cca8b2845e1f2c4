/** The seam between features and hosts. A feature returns what it offers, and every host mounts that the same way. */

import type { Command as CliProgram } from "commander";
import type { MeshNode } from "../mesh/node.js";
import type { Options, Toolset } from "../mesh/options.js";
import type { LocalPeer } from "../mesh/peer.js";
import type { Peer } from "../registry/roster.js";
import type { Usage } from "../registry/status.js";
import type { Frontend } from "../sessions/frontend.js";
import type { AgentHost } from "../sessions/host.js";
import type { Lineage } from "../sessions/lineage.js";
import type { SessionManager } from "../sessions/manager.js";
import type { Ancestry } from "../sessions/principals.js";
import type { Session } from "../sessions/session.js";
import type { Command } from "./command.js";
import type { TerminalEnv, TerminalParts } from "./terminal.js";
import type { Tool } from "./tool.js";
import type { ToolHooks, ToolObserver } from "./tool-hooks.js";

/** Keep the file that defines a feature light, and import the rest when it is called. Every entry loads that file. */
export interface Feature {
  /** The feature starts only if the user has this toolset on. Without one, it always starts. */
  toolset?: Toolset;
  /** Called once for each directory of OpenCode, and once in `peermesh mcp`. */
  start?(env: FeatureEnv): FeatureParts | Promise<FeatureParts>;
  /** Called once in each terminal of OpenCode, even if the toolset is off: the view lists the commands that are on. */
  startTerminal?(env: TerminalEnv): TerminalParts | Promise<TerminalParts>;
  /** Adds subcommands to `peermesh`, each with `addCliCommand`. */
  addCliCommands?(program: CliProgram, host: CliHost): void;
}

export interface CliHost {
  /** The options that an OpenCode session in `directory` gets from its config. Rejects if that cannot be read. */
  readPluginOptions(directory: string): Promise<{ options: Options; problems: string[] }>;
}

/** Short notes, such as a branch or a claimed todo, by peer id. */
export type PeerNotes = Map<string, string[]>;

/** `attend` brings the session on screen to this process if it is also open in another. */
export type TerminalRequest = (args: unknown, frontend: Frontend, attend: () => Promise<void>) => Promise<unknown>;

export interface FeatureParts extends ToolObserver {
  tools?: Tool[];
  commands?: Command[];
  /** Must not throw or reject. After `turnEnded`, the session stays on the mesh until the promise resolves. */
  onEvent?(event: HostEvent): Promise<void> | undefined;
  /** Whether this feature, and no person, wrote the prompt that the session is about to get. */
  ownsNextPrompt?(sessionId: string): boolean;
  /** Names what this feature runs for the session that will wake it when it ends. */
  listBackground?(sessionId: string): string[];
  /** Ends all that this feature runs for the session, without waking it, and names what was running. Must not reject. */
  endBackground?(sessionId: string): Promise<string[]>;
  /** Text that the session should still have after its context is compacted. */
  onCompact?(sessionId: string): Promise<string | undefined>;
  /** `peers` is a promise so that the feature can read its own files meanwhile. */
  describePeers?(peers: Promise<Peer[]>, project: string): Promise<PeerNotes>;
  /** Calls back when `describePeers` may have changed, and returns a way to stop. Terminals show notes only with it. */
  watchPeerNotes?(project: string, onChange: () => void): Promise<() => void>;
  /** Fields to add to the view of a terminal that shows this session. */
  describeSession?(sessionId: string): object;
  /** What the feature's terminal part may `ask`, by name. Each must check its arguments. */
  terminalRequests?: Record<string, TerminalRequest>;
  /** Called before the mesh closes, so it can still send. */
  close?(): Promise<void>;
}

export type HostEvent = { sessionId: string } & (
  | { type: "turnStarted" | "turnEnded" }
  /** Without `error`, someone interrupted the turn. */
  | { type: "turnFailed"; error?: string }
  | { type: "modelText"; messageId: string; partId: string; text: string }
  /** The model has written something, in this session or a subagent of it. At most one a second. */
  | { type: "modelOutput" }
  /** The model's answer has ended. It is not whole if the provider cut it off. */
  | { type: "stepEnded"; isWhole: boolean }
  /** A tool call of this session or a subagent of it. */
  | { type: "toolStarted" | "toolEnded"; callId: string }
  /** The host has changed `prompt`, `retry` or `usage` in the session's `status`. */
  | { type: "statusChanged" }
  /**
   * The user, or else the parent, stops this session, in a turn or not. The host's turn is interrupted next, and the
   * caller is answered once that has ended and the promises of `onEvent` have resolved.
   */
  | { type: "stopRequested"; byParent: boolean }
  /** Something that `listBackground` named has ended, and cannot wake the session. */
  | { type: "backgroundLost"; cause: string }
  /** The user refused a permission or a question. */
  | { type: "promptRefused" }
  /** The session has joined the mesh in this process. None of its mail has been delivered here yet. */
  | { type: "sessionOpened" }
  /** The session was deleted or archived, or its terminal closed. */
  | { type: "sessionClosed" }
);

export interface FeatureEnv {
  directory: string;
  options: Options;
  /** Shows the user a fault. Never throws. */
  report(problem: string): void;
  /** Runs `work`, and reports a failure as "`what`: cause" instead of rejecting. */
  guard(what: string, work: () => unknown): Promise<void>;
  /** Lets the other features see a command that one of this feature's tools runs. */
  hooks: ToolHooks;
  /** The notes of all features. */
  describePeers(peers: Promise<Peer[]>, project: string): Promise<PeerNotes>;
  /** Tells all features, and returns the work that they have started. */
  emit(event: HostEvent): Promise<void>[];
  /** These two ask all features. */
  listBackground(sessionId: string): string[];
  endBackground(sessionId: string): Promise<string[]>;
  /** Absent over MCP, where the agent's sessions are out of our reach. */
  sessions?: Sessions;
  /** Those whose edits the hooks see: the host's sessions, or the agents of an MCP server. */
  editors?: Editors;
  /** Present over MCP, where `options` come from flags and not from OpenCode's config. */
  cli?: CliHost;
}

/** The part of `Sessions` that is needed to follow edits. */
export interface Editors {
  manager(): Promise<{ node: MeshNode; session(sessionId: string): Promise<{ localPeer: LocalPeer }> }>;
  readAncestry(sessionId: string): Promise<Ancestry | undefined>;
}

/** The sessions of one directory of a host. */
export interface Sessions {
  readonly host: AgentHost;
  readonly lineage: Lineage;
  /** Set once the mesh is open. */
  readonly current: SessionManager | undefined;
  /** Opens the mesh if it is not open yet. */
  manager(): Promise<SessionManager>;
  find(sessionId: string): Session | undefined;
  readAncestry(sessionId: string): Promise<Ancestry | undefined>;
  /** The host's present figures. `status.usage` may lag by a step when a turn ends. Never rejects. */
  readUsage(sessionId: string): Promise<Usage | undefined>;
}
