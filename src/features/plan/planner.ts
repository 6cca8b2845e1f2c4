/** Who the planner is, and what it needs of a host. */

export const PLANNER = "peermesh-planner";

/** All that the planner may call. */
export const PLANNER_TOOLS: readonly string[] = ["read", "grep", "glob", "list"];

export const PLANNER_PROMPT = `You plan work for a team of coding agents. You can read and search the project, and nothing else.
Study the code that the requirement touches. Then answer with the whole plan in Markdown and no other words: your answer is saved as the plan's file.
Give a title, the goal, and your assumptions and open questions. End with the steps, in exactly this form:

## Steps
1. What to do (depends on: none)
   The files to change, and how to check the result.
2. What to do next (depends on: 1)

Each step becomes a task that one agent takes without having seen the others, so make it complete in itself.
Name only true dependencies. Steps that do not depend on each other run at the same time, and should change different files.`;

export interface PlanHost {
  /** What the user and the model have said in a session, oldest first. */
  conversation(sessionId: string): Promise<{ role: string; text: string }[]>;
  /** Makes a child session for the planner, with the parent's model. */
  createPlanner(parentId: string, title: string): Promise<string>;
  /** Runs one turn of the planner and gives its last answer. Rejects if the turn fails or is stopped. */
  ask(plannerId: string, text: string, parentId: string): Promise<string>;
  stop(plannerId: string): Promise<unknown>;
  inUndo(sessionId: string): Promise<boolean>;
  /** Starts a turn with the session's own agent and model. */
  prompt(sessionId: string, text: string): Promise<unknown>;
  /** Shows text to the session's user, and to no model. Must not reject. */
  tell(sessionId: string, text: string): Promise<void>;
}
