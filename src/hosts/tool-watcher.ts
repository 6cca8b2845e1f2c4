export interface ToolCall {
  sessionId: string;
  tool: string;
  args: unknown;
}

export interface Edit {
  sessionId: string;
  /** Absolute, and otherwise as the model spelled them. A move has both its ends here. */
  paths: string[];
}

/** A failure of any of these is reported, and the tool goes on. */
export interface Watcher {
  beforeCall?(call: ToolCall): Promise<void>;
  /** Gives a reason to stop the edit, for the model. */
  beforeEdit?(edit: Edit): Promise<string | undefined>;
  /** Only after an edit that succeeded. Gives notes for the tool's result. */
  afterEdit?(edit: Edit): Promise<string[]>;
  /** Variables for the session's shell. Must not throw. */
  shellEnv?(sessionId: string): Record<string, string>;
}
