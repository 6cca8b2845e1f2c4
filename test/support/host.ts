/** What a test may do to a host. Nothing here depends on OpenCode's version, so one test body runs on every driver. */

export type Version = 1 | 2;

/** With PEERMESH_TEST_OPENCODE=fake, a test that asks for no version gets the fake host, which acts as version 1. */
export const IS_FAKE = process.env.PEERMESH_TEST_OPENCODE === "fake";

/** The version of OpenCode that a test gets unless it asks for one. test/run.ts runs each *.host.test.ts with both. */
export const VERSION: Version = process.env.PEERMESH_TEST_OPENCODE === "2" ? 2 : 1;

export interface HostOptions {
  version?: Version;
  /** The binary of another release of version 1. */
  program?: string;
  /** The project's folder, from `world.project()`. */
  directory: string;
  /** The plugin's options. */
  options?: Record<string, unknown>;
  /** The plugin's spec. The default is this checkout; `false` starts the host without a plugin in its own config. */
  plugin?: string | false;
  /** Tools whose every call opens a permission prompt. */
  ask?: ("shell" | "edit")[];
  /** Shell commands that the user's rules deny, as patterns. */
  deny?: string[];
  env?: Record<string, string>;
  /** Merged over the generated config, in the form of the host's version. */
  config?: Record<string, unknown>;
}

export interface PromptOptions {
  /** With `false`, returns without waiting for the turn. */
  wait?: boolean;
  agent?: string;
  /** One of `MODELS`. */
  model?: string;
}

/** The ids under which a host offers the scripted model. The first is the default. */
export const MODELS = ["main", "other"] as const;

export interface ToolCall {
  name: string;
  state: "running" | "completed" | "error";
  /** The result, or the error's text. */
  output: string;
}

export interface Entry {
  id: string;
  role: "user" | "assistant";
  agent: string;
  model: string;
  /** The text on the user's screen. */
  shown: string;
  /** The text that goes to the model. */
  sent: string;
  tools: ToolCall[];
  error?: string;
}

export interface Permission {
  id: string;
  session: string;
}

/** The host's own totals for one session, without its children. */
export interface Totals {
  cost: number;
  tokens: { input: number; output: number; reasoning: number; cache: { read: number; write: number } };
}

export interface Host {
  readonly directory: string;
  readonly pid: number;
  /** What the current process has logged. */
  log(): string;
  /** The toasts that a terminal would have shown, oldest first. */
  toasts(): string[];
  /** The prompt line that makes the model run a shell command with this host's tool. */
  shellCall(command: string): string;
  /** The prompt line that makes the model hand `prompt` to a subagent. */
  subagentCall(prompt: string): string;

  createSession(options?: { title?: string; parent?: string }): Promise<string>;
  deleteSession(session: string): Promise<void>;
  /** Archives the session, or restores it. */
  archive(session: string, archived: boolean): Promise<void>;
  prompt(session: string, text: string, options?: PromptOptions): Promise<void>;
  /** Runs a turn in which the model calls one tool, and returns the tool's result or error. */
  callTool(session: string, name: string, args?: unknown): Promise<string>;
  commands(): Promise<string[]>;
  /** Runs one of our commands, and returns what it posted or, where it may not post, its toast. */
  command(session: string, name: string, args?: string): Promise<string>;
  transcript(session: string): Promise<Entry[]>;
  totals(session: string): Promise<Totals>;
  status(session: string): Promise<"idle" | "busy">;
  idle(session: string): Promise<void>;
  /** Has the model summarise the session. That request offers no tools. */
  compact(session: string): Promise<void>;
  /** Esc. */
  abort(session: string): Promise<void>;
  /** Undoes the user's last prompt. The transcript keeps the undone messages until the host discards them. */
  undo(session: string): Promise<void>;
  redo(session: string): Promise<void>;
  /** The open prompts of a session and of its subagents. */
  permissions(session: string): Promise<Permission[]>;
  replyPermission(permission: Permission, reply: "once" | "always" | "reject"): Promise<void>;

  /** Has the running process unload the plugin and load it again, as a change of config does. */
  reload(): Promise<void>;
  /** SIGKILL. */
  kill(): Promise<void>;
  /** Lets the plugin shut down, as quitting a terminal does, and ends the process. */
  stop(): Promise<void>;
  /** Starts a new process on the same sessions, after stopping the old one if it still runs. */
  restart(changes?: Partial<HostOptions>): Promise<void>;
}
