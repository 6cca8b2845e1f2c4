/** An agent that the user cannot pick, and that may call only the listed tools. */
export interface HiddenAgent {
  name: string;
  /** What error messages call it. */
  role: string;
  prompt: string;
  tools: readonly string[];
  /** What its model reads when it calls another tool. */
  explainRefusal(tool: string): string;
}

/** How a feature reads and drives a host's sessions. Each call may throw. */
export interface Conversations {
  /** What the user and the model have said in a session, oldest first. */
  read(sessionId: string): Promise<{ role: string; text: string }[]>;
  /** Gives a session a title, unless it has one from the user or the host's model. */
  suggestTitle(sessionId: string, title: string): Promise<void>;
  /** Makes a child session for the agent, and returns its id. */
  createChild(parentId: string, title: string, agent: HiddenAgent): Promise<string>;
  /** Runs one turn of that child with the parent's model, and returns its last answer. Rejects if the turn fails. */
  ask(childId: string, text: string, parentId: string, agent: HiddenAgent): Promise<string>;
  stop(sessionId: string): Promise<unknown>;
  /** Starts a turn with the session's own agent and model. */
  prompt(sessionId: string, text: string): Promise<unknown>;
  /** Shows text to the session's user, and to no model. Never rejects. */
  tell(sessionId: string, text: string, tone?: "info" | "error"): Promise<void>;
}
