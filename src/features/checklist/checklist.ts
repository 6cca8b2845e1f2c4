/** A session's own items on the project's todo list, addressed by title. */
import type { Actor } from "../../project/actor.js";
import type { Fields } from "../../util/json.js";
import { amend, newTodo } from "../state/todos/changes.js";
import { checkUnclaimed } from "../state/todos/claims.js";
import { findBlockers } from "../state/todos/dependencies.js";
import { changeTodos, isOpen, normalizeStatus, type Todo, type TodoList } from "../state/todos/list.js";
import { matchTitle, titleKey } from "./match.js";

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

export interface ChecklistChange {
  report: Fields;
  /** The stored todos that the call named. */
  named: Todo[];
}

function ownTodos(list: TodoList, { sessionId }: Actor): Todo[] {
  return list.todos.filter((todo) => todo.created_by === sessionId || todo.owner === sessionId);
}

async function claimantOf(todo: Todo, { rival }: Actor): Promise<string | undefined> {
  return todo.status === "in_progress" ? rival(todo.owner) : undefined;
}

function brief({ id, content }: Todo): Fields {
  return { id, title: content };
}

async function viewOf(list: TodoList, actor: Actor): Promise<Fields[]> {
  const rows: Fields[] = [];
  for (const todo of ownTodos(list, actor)) {
    const blockers = findBlockers(todo, list);
    rows.push({
      ...brief(todo),
      status: todo.status === "completed" ? "done" : todo.status,
      notes: todo.notes,
      claimed_by: await claimantOf(todo, actor),
      waits_for: blockers.length > 0 ? blockers : undefined,
    });
  }
  return rows;
}

/** Touches `todo` only if something differs. The caller has made sure that a new status takes no peer's claim. */
function apply(todo: Todo, { title, status, notes }: Partial<Item>, { sessionId }: Actor): void {
  const next = { content: title ?? todo.content, status: normalizeStatus(status ?? todo.status) };
  const takes = status === "in_progress" && todo.owner !== sessionId;
  const isSame = next.content === todo.content && next.status === todo.status;
  if (isSame && !takes && (notes === undefined || notes === (todo.notes ?? ""))) return;
  amend(todo, { ...next, ...(notes && { notes }) }, sessionId);
  if (notes === "") delete todo.notes;
  if (takes) todo.owner = sessionId;
}

/** A whole list is written from memory, and must not undo what a peer has done since. */
async function peersPart(todo: Todo, status: string, actor: Actor): Promise<string | undefined> {
  const claimant = await claimantOf(todo, actor);
  if (claimant) return `"${claimant}" has claimed it`;
  const byPeer = todo.status === "completed" && todo.completed_by && todo.completed_by !== actor.sessionId;
  return byPeer && normalizeStatus(status) !== "completed"
    ? "another session completed it; todo_update reopens it"
    : undefined;
}

/** Takes out of `doomed` whatever a todo that stays depends on, and says which one does. */
function spareDependencies(doomed: Set<Todo>, list: TodoList): Fields[] {
  const staying = list.todos.filter((todo) => !doomed.has(todo));
  const spared: Fields[] = [];
  for (const todo of staying) {
    for (const needed of [todo.depends_on ?? []].flat().flatMap((id) => list.lookUp(`${id}`) ?? [])) {
      if (!doomed.delete(needed)) continue;
      staying.push(needed);
      spared.push({ ...brief(needed), because: `${todo.id} depends on it` });
    }
  }
  return spared;
}

/** Each item's stored todo, if it has one. Stored todos that share a title pair up in order. */
function paired(items: readonly Item[], own: readonly Todo[]): (Todo | undefined)[] {
  const byTitle = new Map<string, Todo[]>();
  for (const todo of own) {
    const key = titleKey(todo.content);
    if (!byTitle.get(key)?.push(todo)) byTitle.set(key, [todo]);
  }
  const seen = new Set<string>();
  return items.map(({ title }) => {
    const key = titleKey(title);
    const todo = byTitle.get(key)?.shift();
    if (!todo && seen.has(key))
      throw new Error(`the title ${JSON.stringify(title.slice(0, 200))} is there twice. Give each todo its own.`);
    seen.add(key);
    return todo;
  });
}

export function writeChecklist(actor: Actor, items: readonly Item[]): Promise<ChecklistChange> {
  return changeTodos(actor.folder, async (list, write) => {
    const own = ownTodos(list, actor);
    const stored = paired(items, own);
    const named: Todo[] = [];
    const kept: Fields[] = [];
    for (const [index, item] of items.entries()) {
      const todo = stored[index] ?? newTodo(list, { content: item.title }, actor.sessionId);
      const because = await peersPart(todo, item.status, actor);
      if (because) kept.push({ ...brief(todo), because });
      const title = todo.created_by === actor.sessionId ? item.title : undefined;
      apply(todo, because ? { notes: item.notes } : { ...item, title }, actor);
      named.push(todo);
    }
    const listed = new Set(named);
    const doomed = new Set<Todo>();
    const released: Fields[] = [];
    for (const todo of own.filter((one) => !listed.has(one))) {
      const claimant = await claimantOf(todo, actor);
      if (claimant) kept.push({ ...brief(todo), because: `"${claimant}" has claimed it` });
      else if (todo.created_by === actor.sessionId) doomed.add(todo);
      else if (todo.status === "in_progress") released.push(brief(amend(todo, { status: "pending" }, actor.sessionId)));
    }
    kept.push(...spareDependencies(doomed, list));
    const removed = [...doomed];
    const backup = removed.some(isOpen) ? await write.backup("todos", { todos: removed }) : undefined;
    // The listed todos take the given order within the places that they hold, so that nobody else's todo moves ahead.
    const order = named.values();
    list.todos = [...list.todos.filter((todo) => !doomed.has(todo)), ...named.filter((_, index) => !stored[index])].map(
      (todo) => (listed.has(todo) ? (order.next().value ?? todo) : todo),
    );
    const news = Object.entries({ removed: removed.map(brief), released, kept }).filter(([, some]) => some.length > 0);
    return { named, report: { ...Object.fromEntries(news), backup, todos: await viewOf(list, actor) } };
  });
}

export function updateChecklist(actor: Actor, change: ItemChange): Promise<ChecklistChange> {
  const { title, status, notes, rename_to, fuzzy } = change;
  return changeTodos(actor.folder, async (list) => {
    const own = ownTodos(list, actor);
    const todo = matchTitle(own, title, fuzzy);
    const matched = { ...brief(todo), exact: titleKey(todo.content) === titleKey(title) || todo.id === title.trim() };
    if (status !== undefined || rename_to !== undefined)
      await checkUnclaimed(todo, actor, "Ask that session, or overrule it with taskTodos.");
    const twin = rename_to && own.find((other) => other !== todo && titleKey(other.content) === titleKey(rename_to));
    if (twin) throw new Error(`${twin.id} has that title already. Choose another "rename_to".`);
    apply(todo, { title: rename_to, status, notes }, actor);
    return { named: [todo], report: { matched, todos: await viewOf(list, actor) } };
  });
}
