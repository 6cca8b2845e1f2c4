/** A session's own items on the project's todo list, addressed by title. */

import type { ToolContext } from "../../api/tool-context.js";
import type { Actor } from "../../project/actor.js";
import type { Fields } from "../../util/json.js";
import type { Answer } from "../state/define-tool.js";
import { amend, createTodo } from "../state/todos/changes.js";
import { checkUnclaimed, findClaimant } from "../state/todos/claims.js";
import type { Recorder } from "../state/todos/commits.js";
import { findBlockers, findDependencies } from "../state/todos/dependencies.js";
import { followUp } from "../state/todos/follow-up.js";
import { changeTodos, isOpen, normalizeStatus, TODOS_FILE, type Todo, TodoList } from "../state/todos/list.js";
import { isLanded } from "../state/todos/work.js";
import { matchTitle, normalizeTitle } from "./match.js";

interface Item {
  title: string;
  status: string;
  notes?: string;
}

interface ItemChange extends Partial<Item> {
  title: string;
  rename_to?: string;
  fuzzy: boolean;
}

function summarize({ id, content }: Todo): Fields {
  return { id, title: content };
}

async function listOwnTodos(list: TodoList, actor: Actor): Promise<Fields[]> {
  const rows: Fields[] = [];
  for (const todo of list.filterBySession(actor.sessionId)) {
    const blockers = findBlockers(todo, list);
    rows.push({
      ...summarize(todo),
      status: todo.status === "completed" ? "done" : todo.status,
      landed: isLanded(todo),
      notes: todo.notes,
      claimed_by: await findClaimant(todo, actor),
      waits_for: blockers.length > 0 ? blockers : undefined,
    });
  }
  return rows;
}

/** Reads git only if one of the todos that `pick` returns is not completed yet. An undefined one is new. */
async function prepareRecorder(
  actor: Actor,
  { directory }: ToolContext,
  pick: (own: Todo[]) => (Todo | undefined)[],
): Promise<Recorder | undefined> {
  const own = (await TodoList.read(actor.folder)).filterBySession(actor.sessionId);
  const due = pick(own).filter((todo) => todo?.status !== "completed");
  if (due.length === 0) return undefined;
  return (await import("../state/todos/commits.js")).prepareRecorder(actor, directory, due);
}

function isDone(status: string | undefined): boolean {
  return normalizeStatus(status) === "completed";
}

/**
 * Changes `todo` only if something differs, and returns whether the session has just taken it.
 * The caller has checked that this takes over no peer's claim.
 */
function apply(todo: Todo, { title, status, notes }: Partial<Item>, { sessionId }: Actor, record?: Recorder): boolean {
  const next = { content: title ?? todo.content, status: normalizeStatus(status ?? todo.status) };
  const takes = status === "in_progress" && todo.owner !== sessionId;
  const isSame = next.content === todo.content && next.status === todo.status;
  if (isSame && !takes && (notes === undefined || notes === (todo.notes ?? ""))) return false;
  const before = todo.status;
  amend(todo, { ...next, ...(notes && { notes }) }, sessionId);
  if (notes === "") delete todo.notes;
  if (takes) todo.owner = sessionId;
  if (before !== "completed") record?.(todo);
  return takes || (status === "in_progress" && before !== status);
}

/** Says why the status must stay. A model writes its list from memory, and must not undo a peer's newer change. */
async function findPeerConflict(todo: Todo, status: string, actor: Actor): Promise<string | undefined> {
  const claimant = await findClaimant(todo, actor);
  if (claimant) return `"${claimant}" has claimed it`;
  const byPeer = todo.status === "completed" && todo.completed_by && todo.completed_by !== actor.sessionId;
  const reopens = byPeer && normalizeStatus(status) !== "completed";
  return reopens ? "another session completed it; todo_update reopens it" : undefined;
}

/** Keeps each todo in `toRemove` that a remaining todo depends on, and returns the reasons. */
function keepDependencies(toRemove: Set<Todo>, list: TodoList): Fields[] {
  const staying = list.todos.filter((todo) => !toRemove.has(todo));
  const spared: Fields[] = [];
  for (const todo of staying) {
    for (const needed of findDependencies(todo, list)) {
      if (!toRemove.delete(needed)) continue;
      staying.push(needed);
      spared.push({ ...summarize(needed), because: `${todo.id} depends on it` });
    }
  }
  return spared;
}

/** Finds the stored todo for each item, if there is one. Todos that share a title are paired in order. */
function pairByTitle(items: readonly Item[], own: readonly Todo[]): (Todo | undefined)[] {
  const byTitle = new Map<string, Todo[]>();
  for (const todo of own) {
    const key = normalizeTitle(todo.content);
    if (!byTitle.get(key)?.push(todo)) byTitle.set(key, [todo]);
  }
  const seen = new Set<string>();
  return items.map(({ title }) => {
    const key = normalizeTitle(title);
    const todo = byTitle.get(key)?.shift();
    if (!todo && seen.has(key))
      throw new Error(`the title ${JSON.stringify(title.slice(0, 200))} is there twice. Give each todo its own.`);
    seen.add(key);
    return todo;
  });
}

export async function writeChecklist(actor: Actor, items: readonly Item[], context: ToolContext): Promise<Answer> {
  const record = await prepareRecorder(actor, context, (own) =>
    pairByTitle(items, own).filter((_, index) => isDone(items[index]?.status)),
  );
  const claimed: Todo[] = [];
  const { named, report } = await changeTodos(actor.folder, async (list, write) => {
    const own = list.filterBySession(actor.sessionId);
    const stored = pairByTitle(items, own);
    const named: Todo[] = [];
    const kept: Fields[] = [];
    for (const [index, item] of items.entries()) {
      const todo = stored[index] ?? createTodo(list, { content: item.title }, actor.sessionId);
      const because = await findPeerConflict(todo, item.status, actor);
      if (because) kept.push({ ...summarize(todo), because });
      const title = todo.created_by === actor.sessionId ? item.title : undefined;
      if (apply(todo, because ? { notes: item.notes } : { ...item, title }, actor, record)) claimed.push(todo);
      named.push(todo);
    }
    const listed = new Set(named);
    const toRemove = new Set<Todo>();
    const released: Fields[] = [];
    for (const todo of own.filter((one) => !listed.has(one))) {
      const claimant = await findClaimant(todo, actor);
      if (claimant) kept.push({ ...summarize(todo), because: `"${claimant}" has claimed it` });
      else if (todo.created_by === actor.sessionId) toRemove.add(todo);
      else if (todo.status === "in_progress")
        released.push(summarize(amend(todo, { status: "pending" }, actor.sessionId)));
    }
    kept.push(...keepDependencies(toRemove, list));
    const removed = [...toRemove];
    const backup = removed.some(isOpen) ? await write.backup("todos", { todos: removed }) : undefined;
    // Reorder the listed todos only among their own positions, so that other sessions' todos keep their order.
    const order = named.values();
    const all = [...list.todos.filter((todo) => !toRemove.has(todo)), ...named.filter((_, index) => !stored[index])];
    list.todos = all.map((todo) => (listed.has(todo) ? (order.next().value ?? todo) : todo));
    const changes = Object.entries({ removed: removed.map(summarize), released, kept }).filter(
      ([, some]) => some.length > 0,
    );
    return { named, report: { ...Object.fromEntries(changes), backup, todos: await listOwnTodos(list, actor) } };
  });
  return [{ ...(await followUp(actor.folder, context, { updated: named, claimed })), ...report }, TODOS_FILE];
}

export async function updateChecklist(actor: Actor, change: ItemChange, context: ToolContext): Promise<Answer> {
  const { title, status, notes, rename_to, fuzzy } = change;
  const record = await prepareRecorder(actor, context, (own) =>
    isDone(status) ? [matchTitle(own, title, fuzzy)] : [],
  );
  const claimed: Todo[] = [];
  const { named, report } = await changeTodos(actor.folder, async (list) => {
    const own = list.filterBySession(actor.sessionId);
    const todo = matchTitle(own, title, fuzzy);
    const matched = {
      ...summarize(todo),
      exact: normalizeTitle(todo.content) === normalizeTitle(title) || todo.id === title.trim(),
    };
    if (status !== undefined || rename_to !== undefined)
      await checkUnclaimed(todo, actor, "Ask that session, or overrule it with taskTodos.");
    const duplicate =
      rename_to && own.find((other) => other !== todo && normalizeTitle(other.content) === normalizeTitle(rename_to));
    if (duplicate) throw new Error(`${duplicate.id} has that title already. Choose another "rename_to".`);
    if (apply(todo, { title: rename_to, status, notes }, actor, record)) claimed.push(todo);
    return { named: [todo], report: { matched, todos: await listOwnTodos(list, actor) } };
  });
  return [{ ...(await followUp(actor.folder, context, { updated: named, claimed })), ...report }, TODOS_FILE];
}
