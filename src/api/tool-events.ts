export interface ToolCall {
  sessionId: string;
  callId: string;
  tool: string;
  args: unknown;
}

export interface Edit {
  sessionId: string;
  /** Absolute, and otherwise as the model spelled them. A move has both its ends here. */
  paths: string[];
}

export interface ShellCommand {
  sessionId: string;
  command: string;
  /** Absolute. */
  cwd: string;
}

/** Gives notes for the tool's result. A command that timed out, was aborted or went to the background has no code. */
export type AfterCommand = (exitCode: number | undefined) => Promise<string[]>;

/** A failure of any of these is reported, and the tool goes on. */
export interface Watcher {
  beforeCall?(call: ToolCall): Promise<void>;
  /** Gives a reason to stop the edit, for the model. */
  beforeEdit?(edit: Edit): Promise<string | undefined>;
  /** Only after an edit that succeeded. Gives notes for the tool's result. */
  afterEdit?(edit: Edit): Promise<string[]>;
  /** What it gives is called when the tool returns, provided that it was given before the command could start. */
  beforeCommand?(command: ShellCommand): Promise<AfterCommand | undefined>;
  /** Variables for the session's shell. Must not throw. */
  shellEnv?(sessionId: string): Record<string, string>;
}
