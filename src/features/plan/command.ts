import { join } from "node:path";
import type { CommandContext, CommandResult } from "../../api/command.js";
import type { FeatureEnv, FeatureParts, Sessions } from "../../api/feature.js";
import { disk } from "../../storage/disk.js";
import { digest } from "../../util/text.js";
import { PLANNER } from "./planner.js";
import type { Plans } from "./plans.js";

export const PLAN_COMMAND = {
  name: "plan",
  description: "Plan work for the team: [:FILE] [requirement]",
  freeText: "anywhere",
} as const;

/** The words of the /plan that a terminal submits at home: they make a session, with no model call. */
export const PLAN_OPENING = "(new session)";

export function startPlans(env: FeatureEnv, sessions: Sessions): FeatureParts {
  const folder = join(env.options.storageDir, "plans", digest(32, env.directory));
  let plans: Plans | undefined;
  let restoring: Promise<void> | undefined;

  async function load(): Promise<Plans> {
    const { Plans } = await import("./plans.js");
    plans ??= new Plans(sessions.host, folder, () => sessions.current?.onChange());
    return plans;
  }

  /** Loads no code in a directory that has no stored plan. */
  function restore(): Promise<void> {
    restoring ??= env.guard("the open plans cannot be read", async () => {
      if ((await disk.list(folder)).length > 0) await (await load()).restore();
    });
    return restoring;
  }

  async function run(words: string, { sessionId }: CommandContext): Promise<string | CommandResult> {
    if (!sessionId) throw new Error("a plan needs a session, and none could be opened. Try again.");
    if (words === PLAN_OPENING) return "This session was opened for a plan.";
    return (await load()).run(sessionId, words);
  }

  return {
    commands: [{ ...PLAN_COMMAND, agent: PLANNER, run }],
    describeSession(sessionId) {
      void restore();
      return { plan: plans?.findDraft(sessionId) };
    },
    onEvent({ type, sessionId }) {
      if (type === "sessionOpened") return restore();
      if (type !== "sessionClosed") return undefined;
      return env.guard("a deleted session's plan cannot be closed", async () => {
        await restore();
        await plans?.closeIfDeleted(sessionId);
      });
    },
    close: async () => plans?.unload(),
  };
}
