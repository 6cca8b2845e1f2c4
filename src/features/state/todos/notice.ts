import type { ToolContext } from "../../../api/tool-context.js";
import { digest, mailboxId } from "../../../util/ids.js";
import { toOneLine } from "../../../util/text.js";
import type { Todo } from "./list.js";

const NAMED = 20;
const FAILED = new Set(["error", "refused", "full"]);

function noticeOf(todos: readonly Todo[]): string {
  const rows = todos.slice(0, NAMED).map(({ id, content }) => `${toOneLine(id)}: ${toOneLine(content)}`.toWellFormed());
  if (todos.length === 1) return `I completed your ${rows[0]}`;
  const more = todos.length > NAMED ? [`and ${todos.length - NAMED} more`] : [];
  return [`I completed ${todos.length} of your todos:`, ...rows, ...more].join("\n");
}

/**
 * Sends each other creator one message about those of `todos` that this session completed. Its id follows from the
 * completions, so repeating an update makes up for a send that failed and doubles none. Gives what went wrong.
 */
export async function tellCreators(todos: readonly Todo[], context: ToolContext): Promise<string | undefined> {
  const byCreator = new Map<string, Todo[]>();
  for (const todo of new Set(todos)) {
    const creator = todo.created_by;
    const isNews = todo.status === "completed" && todo.completed_by === context.sessionId;
    if (!isNews || typeof creator !== "string" || creator === context.sessionId) continue;
    if (!byCreator.get(creator)?.push(todo)) byCreator.set(creator, [todo]);
  }
  if (byCreator.size === 0) return undefined;
  const localPeer = await context.localPeer().catch(() => undefined);
  const faults = await Promise.all(
    Array.from(byCreator, async ([creator, done]) => {
      const id = `done-${digest(16, ...done.map((todo) => `${todo.id} ${todo.completed_at}`))}`;
      const result = await localPeer?.send({
        to: mailboxId("session", creator),
        id,
        text: noticeOf(done),
        report: true,
      });
      if (result && !FAILED.has(result.status)) return [];
      return [`The creator of ${done[0]?.id} was not told: ${result?.detail ?? "the mesh cannot be opened"}`];
    }),
  );
  return faults.flat().join("\n") || undefined;
}
