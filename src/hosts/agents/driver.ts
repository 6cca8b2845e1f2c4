/** What differs between the CLIs: their arguments, their events and their tools. */
import type { Usage } from "../../registry/status.js";
import type { HookTool } from "../mcp/hook/event.js";
import type { WorkerRecord } from "./record.js";

/** The MCP server's name in each CLI. It takes the place of the one that `peermesh install` has added. */
export const SERVER = "peermesh";
export const HOOK_SECONDS = 120;
/** Longer than the longest `wait_seconds`. */
export const CALL_SECONDS = 660;

export interface RunSetup {
  record: WorkerRecord;
  program: string;
  signal: AbortSignal;
  directory: string;
  /** The worker's own folder, which outlasts the run. */
  folder: string;
  prompt: string;
  mayEdit: boolean;
  /** The MCP server. */
  server: { command: string; args: string[] };
  /** Shell commands. `gate` is for the hook before a tool, and blocks that tool if it fails. */
  hook: string;
  gate: string;
}

export interface Launch {
  args: string[];
  env?: Record<string, string>;
  input: string;
  /** It is stopped with SIGKILL alone. */
  isKilled?: boolean;
}

export type RunEvent =
  /** The model is answering a request that began after the latest tool had ended. */
  | { type: "answering" }
  | { type: "output" }
  | { type: "text"; messageId: string; partId: string; text: string }
  | { type: "stepEnded"; isWhole: boolean }
  | { type: "toolStarted"; callId: string; tool: string; args?: Record<string, unknown> }
  | { type: "toolEnded"; callId: string }
  | { type: "retry"; cause: string; nextAt?: number }
  /** For the worker's whole life. */
  | { type: "usage"; usage: Usage }
  | { type: "ended"; error?: string };

/** What a tool call of the CLI would do. Paths may be relative. */
export type Action =
  | { to: "run"; command: string; cwd?: string; edits?: string[] }
  | { to: "edit" | "read"; paths: string[] }
  | { to: "search"; permission: "grep" | "glob" | "list"; pattern: string; folder: string }
  | { to: "fetch"; url: string }
  /** It touches nothing, or is one of our own tools, which ask for themselves. */
  | { to: "proceed" };

export interface Driver {
  /** What the hook before a tool prints to let it run, if the CLI needs more than silence. */
  approval?: object;
  /** The project's files that can make the CLI start a program or widen its sandbox. */
  projectFiles: string[];
  /** Whether the CLI would run our hooks. No model is asked. */
  runsHooks(setup: RunSetup): Promise<boolean>;
  prepare(setup: RunSetup): Promise<Launch>;
  /** Makes a reader for the JSON lines of one run. `before` is what the earlier runs have used. */
  createReader(before: Usage): (line: unknown) => RunEvent[];
  /** For a CLI that prints its usage only at the end: finds the usage so far in a line of its session's file. */
  createUsageReader?(before: Usage): (line: unknown) => Usage | undefined;
  /** Undefined for a tool that no rule can be applied to. Throws if the input is not as expected. */
  readAction(tool: HookTool, input: Record<string, unknown>): Action | undefined;
}

export function readString(input: Record<string, unknown>, name: string, fallback?: string): string {
  const value = input[name] ?? fallback;
  if (typeof value !== "string") throw new Error(`its "${name}" is no text, so the call cannot be checked.`);
  return value;
}
