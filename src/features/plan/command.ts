import type { CommandContext, CommandResult } from "../../api/command.js";
import type { FeatureParts, Sessions } from "../../api/feature.js";
import { PLANNER } from "./planner.js";
import type { Plans } from "./plans.js";

export const PLAN_COMMAND = {
  name: "plan",
  description: "Plan work for the team: [:FILE] [requirement]",
  freeText: "anywhere",
} as const;

/** The words of the /plan that a terminal submits at home: they make a session, with no model call. */
export const PLAN_OPENING = "(new session)";

export function startPlans(sessions: Sessions): FeatureParts {
  let plans: Plans | undefined;
  async function run(words: string, { sessionId }: CommandContext): Promise<string | CommandResult> {
    if (!sessionId) throw new Error("a plan needs a session, and none could be opened. Try again.");
    if (words === PLAN_OPENING) return "This session was opened for a plan.";
    const { Plans } = await import("./plans.js");
    plans ??= new Plans(sessions.host, () => sessions.current?.onChange());
    return plans.run(sessionId, words);
  }
  return {
    commands: [{ ...PLAN_COMMAND, agent: PLANNER, run }],
    describeSession: (sessionId) => ({ plan: plans?.findDraft(sessionId) }),
  };
}
