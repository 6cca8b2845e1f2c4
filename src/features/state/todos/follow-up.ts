import type { ToolContext } from "../../../api/tool-context.js";
import type { StateFolder } from "../../../project/state-folder.js";
import type { Brought } from "./bring.js";
import type { Todo } from "./list.js";
import { tellCreators } from "./notice.js";
import { wakeWaiters } from "./wake.js";

/** What follows a tool's change to the board, outside the lock. Returns fields for the tool's result. */
export async function followUp(
  folder: StateFolder,
  context: ToolContext,
  { updated = [], claimed = [] }: { updated?: readonly Todo[]; claimed?: readonly Todo[] },
): Promise<Brought & { ready?: string }> {
  const [untold, woken] = await Promise.all([tellCreators(updated, context), wakeWaiters(folder, context)]);
  const dependent = claimed.filter((todo) => todo.depends_on && todo.owner === context.sessionId);
  const { merged, warning }: Brought =
    dependent.length > 0 ? await (await import("./bring.js")).bringDependencies(folder, dependent, context) : {};
  return {
    merged,
    ready: woken.ready,
    warning: [warning, untold, woken.warning].filter(Boolean).join("\n") || undefined,
  };
}
