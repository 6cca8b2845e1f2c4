/** What a worker has on the project's board and in its reservations. */
import type { FeatureEnv } from "../../api/feature.js";
import type { Session } from "../../sessions/session.js";
import { toOneLine } from "../../util/text.js";
import { formatPaths } from "../landing/result.js";
import { readReservations, releaseReservations } from "../reservations/store.js";
import { findBlockers, isOpen, releaseClaims, StateFolder, type Todo, TodoList } from "../state/actions.js";
import { wakeWaiters } from "../state/todos/wake.js";
import type { Wait } from "./life.js";

const MAX_LISTED = 10;

function formatTodos(todos: readonly Todo[]): string {
  const named = todos.slice(0, MAX_LISTED).map(({ id, content }) => `${toOneLine(id)} (${toOneLine(content, 80)})`);
  return named.join(", ") + (todos.length > MAX_LISTED ? ` and ${todos.length - MAX_LISTED} more` : "");
}

function formatHoldings(todos: readonly Todo[], patterns: readonly string[]): string[] {
  return [
    ...(todos.length > 0 ? [`its claim on ${formatTodos(todos)}`] : []),
    ...(patterns.length > 0 ? [`its reservation of ${formatPaths(patterns)}`] : []),
  ];
}

const listClaims = ({ todos }: TodoList, id: string): Todo[] =>
  todos.filter(({ status, owner }) => status === "in_progress" && owner === id);

async function listReserved(folder: StateFolder, id: string): Promise<string[]> {
  const all = await readReservations(folder);
  return all.flatMap(({ sessionId, expiresAt, pattern }) =>
    sessionId === id && expiresAt > Date.now() ? pattern : [],
  );
}

/** Ends the worker's jobs and frees its todos and files. Returns what the report says of that. Never rejects. */
export async function freeHoldings(env: FeatureEnv, { info, localPeer }: Session): Promise<string[]> {
  const { id } = info;
  const ended = await env.endBackground(id);
  let [todos, patterns]: [Todo[], string[]] = [[], []];
  await env.guard("a worker's reservations cannot be freed", async () => {
    const folder = await StateFolder.of(localPeer.project);
    const reserved = await listReserved(folder, id);
    await releaseReservations(folder, id);
    patterns = reserved;
  });
  await env.guard("a worker's todos cannot be freed", async () => {
    const folder = await StateFolder.of(localPeer.project);
    todos = await releaseClaims(folder, id);
    if (todos.length === 0) return;
    const { warning } = await wakeWaiters(folder, { sessionId: id, localPeer: async () => localPeer }, false);
    if (warning) env.report(warning);
  });
  const freed = formatHoldings(todos, patterns);
  return [
    ...(freed.length > 0 ? [`Freed: ${freed.join("; ")}.`] : []),
    ...(ended.length > 0 ? [`Ended: ${ended.join(", ")}.`] : []),
  ];
}

/** The todos that the worker has completed since `since`, and what it still holds. */
export async function describeHoldings(
  { info, localPeer }: Session,
  since: number,
): Promise<{ completed?: string; held?: string }> {
  const folder = await StateFolder.of(localPeer.project);
  const [list, patterns] = await Promise.all([TodoList.read(folder), listReserved(folder, info.id)]);
  const done = list.todos.filter(
    ({ status, completed_by, completed_at }) =>
      status === "completed" && completed_by === info.id && Date.parse(String(completed_at)) >= since,
  );
  const held = formatHoldings(listClaims(list, info.id), patterns);
  return {
    completed: done.length > 0 ? `It completed ${formatTodos(done)}.` : undefined,
    held: held.length > 0 ? `It keeps ${held.join(" and ")}.` : undefined,
  };
}

/**
 * The todo that the worker is in line for, if one can still become ready. An offer made before `endedAt` is one that it
 * let pass. A worker that has a claim does not wait, because the other todos may depend on that one.
 */
export async function findTodoWait({ info, localPeer }: Session, endedAt: number): Promise<Wait | undefined> {
  const list = await TodoList.read(await StateFolder.of(localPeer.project));
  const waiter = list.waiters.find(({ session }) => session === info.id);
  if (!waiter || (waiter.offered && waiter.offered.at < endedAt) || listClaims(list, info.id).length > 0)
    return undefined;
  const wanted = waiter.offered?.id ?? waiter.wants;
  const todo = list.todos.find(
    (one) => one.id === (wanted ?? one.id) && (waiter.offered ? isOpen(one) : one.status === "pending"),
  );
  if (!todo) return undefined;
  const blockers = findBlockers(todo, list).length > 0 ? ", which is not ready" : "";
  return { on: "todo", cause: `${formatTodos([todo])}${blockers}` };
}
