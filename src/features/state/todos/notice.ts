import type { ToolContext } from "../../../api/tool-context.js";
import { mailboxId } from "../../../mailbox/id.js";
import { ignore } from "../../../util/errors.js";
import { digest, toOneLine } from "../../../util/text.js";
import type { Todo } from "./list.js";

const MAX_LISTED = 20;
const FAILED = new Set(["error", "refused", "full"]);

function formatNotice(todos: readonly Todo[]): string {
  const rows = todos
    .slice(0, MAX_LISTED)
    .map(({ id, content }) => `${toOneLine(id)}: ${toOneLine(content)}`.toWellFormed());
  if (todos.length === 1) return `I completed your ${rows[0]}`;
  const more = todos.length > MAX_LISTED ? [`and ${todos.length - MAX_LISTED} more`] : [];
  return [`I completed ${todos.length} of your todos:`, ...rows, ...more].join("\n");
}

/**
 * Tells other sessions which of their `todos` this session has completed, and returns a warning if that fails.
 * The message id is derived from the completions, so repeating an update retries a failed send without a duplicate.
 */
export async function tellCreators(todos: readonly Todo[], context: ToolContext): Promise<string | undefined> {
  const byCreator = new Map<string, Todo[]>();
  for (const todo of new Set(todos)) {
    const creator = todo.created_by;
    const isNews = todo.status === "completed" && todo.completed_by === context.sessionId;
    if (!isNews || typeof creator !== "string" || creator === context.sessionId) continue;
    // A worker's parent reads of it in the worker's report.
    if (creator === context.reportsTo) continue;
    if (!byCreator.get(creator)?.push(todo)) byCreator.set(creator, [todo]);
  }
  if (byCreator.size === 0) return undefined;
  const localPeer = await context.localPeer().catch(ignore("the warning below says that the mesh cannot be opened"));
  const notices = Array.from(byCreator, async ([creator, done]) => {
    const id = `done-${digest(16, ...done.map((todo) => `${todo.id} ${todo.completed_at}`))}`;
    const to = mailboxId("session", creator);
    const result = await localPeer?.send({ to, id, text: formatNotice(done), report: true });
    if (result && !FAILED.has(result.status)) return [];
    return [`The creator of ${done[0]?.id} was not told: ${result?.detail ?? "the mesh cannot be opened"}`];
  });
  return (await Promise.all(notices)).flat().join("\n") || undefined;
}
