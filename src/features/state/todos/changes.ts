import { isDeepStrictEqual } from "node:util";
import type { Actor } from "../../../project/actor.js";
import { type Fields, without } from "../../../util/json.js";
import { checkUnclaimed, findClaimant } from "./claims.js";
import type { Recorder } from "./commits.js";
import { resolveDependencies } from "./dependencies.js";
import { changeTodos, normalizeStatus, type Report, type Todo, type TodoList } from "./list.js";
import { dropStaleWork, readWork } from "./work.js";

/** Fields that a caller cannot set. */
const PROTECTED_FIELDS = [
  "id",
  "created_at",
  "updated_at",
  "created_by",
  "owner",
  "completed_by",
  "completed_at",
  "completed_in",
];

interface TodoInput extends Fields {
  /** For a new todo this is only a label, which `depends_on` can use in the same call. It is not stored. */
  id?: string;
  content?: string;
  status?: string;
  priority?: string;
  depends_on?: readonly string[];
}

function checkContent(content: string): void {
  if (content.trim() === "") throw new Error("a todo's content is empty. Say what is to be done.");
}

/** Applies `input` to `todo`. The session that sets a todo in progress owns it until it is pending again. */
export function amend(todo: Todo, input: TodoInput, sessionId: string): Todo {
  const before = todo.status;
  const recorded = readWork(todo) ? ["commit", "landed"] : [];
  Object.assign(todo, without(input, ...PROTECTED_FIELDS, ...recorded, "__proto__"), {
    updated_at: new Date().toISOString(),
  });
  todo.status = normalizeStatus(todo.status);
  if (todo.status === "in_progress" && before !== "in_progress") todo.owner = sessionId;
  if (todo.status === "pending") delete todo.owner;
  if (todo.status === "completed" && before !== "completed")
    Object.assign(todo, { completed_by: sessionId, completed_at: todo.updated_at });
  if (todo.status !== "completed") {
    delete todo.completed_by;
    delete todo.completed_at;
  }
  dropStaleWork(todo);
  return todo;
}

/** Uses the next id of `list`, but does not add the todo to it. */
export function createTodo(list: TodoList, input: TodoInput, sessionId: string): Todo {
  const now = new Date().toISOString();
  const blank = { content: "", status: "pending", priority: "medium", created_at: now, updated_at: now };
  return amend({ id: list.newId(), ...blank, created_by: sessionId }, input, sessionId);
}

export function createTodos(
  { folder, sessionId }: Actor,
  inputs: readonly TodoInput[],
  record?: Recorder,
): Promise<Report> {
  for (const { content = "" } of inputs) checkContent(content);
  return changeTodos(folder, (list) => {
    const created = inputs.map((input) => createTodo(list, input, sessionId));
    for (const todo of created) record?.(todo);
    list.todos = [...list.todos, ...created];
    const labels = inputs.map(({ id }) => id);
    resolveDependencies(created, list, labels);
    return list.report(created);
  });
}

/** An update that only sets a todo in progress counts as a claim, so it must fail if a peer has claimed it. */
function isClaimAttempt(input: TodoInput, todo: Todo): boolean {
  return Object.entries(without(input, "id", "status")).every(([key, value]) => isDeepStrictEqual(todo[key], value));
}

export function updateTodos(actor: Actor, inputs: readonly TodoInput[], record?: Recorder): Promise<Report> {
  for (const { content } of inputs) if (content !== undefined) checkContent(content);
  return changeTodos(actor.folder, async (list) => {
    const updated: Todo[] = [];
    for (const input of inputs) {
      if (input.id === undefined) throw new Error(`each todo to update needs its "id".`);
      const todo = list.find(input.id);
      if (input.status === "in_progress") {
        if (isClaimAttempt(input, todo)) await checkUnclaimed(todo, actor, `Use the action "claim" to get another.`);
        if (!(await findClaimant(todo, actor))) todo.owner = actor.sessionId;
        list.dropWaiter(actor.sessionId);
      }
      updated.push(amend(todo, input, actor.sessionId));
      if (normalizeStatus(input.status) === "completed") record?.(todo);
    }
    const relinked = updated.filter((_, index) => inputs[index]?.depends_on);
    resolveDependencies(relinked, list);
    return list.report(updated);
  });
}

export function clearTodos({ folder, findOtherName }: Actor): Promise<Fields> {
  return changeTodos(folder, async (list, write) => {
    const names = new Map<unknown, string | undefined>();
    for (const session of new Set(list.todos.flatMap((todo) => [todo.created_by, todo.owner])))
      names.set(session, await findOtherName(session));
    const findKeeper = (todo: Todo): string | undefined => names.get(todo.owner) ?? names.get(todo.created_by);
    const removed = list.todos.filter((todo) => !findKeeper(todo));
    const backup = removed.length > 0 ? await write.backup("todos", { todos: removed }) : undefined;
    list.todos = list.todos.filter(findKeeper);
    const keepers = [...new Set(list.todos.map((todo) => `"${findKeeper(todo)}"`))].join(", ");
    const spared = keepers && `Spared ${list.todos.length} that live sessions created or claimed: ${keepers}.`;
    return { ...list.report(list.todos), removed: removed.length, spared: spared || undefined, backup };
  });
}
