import type { Actor } from "./actor.js";
import type { StateFolder, Writer } from "./folder.js";
import { type Fields, without } from "./json.js";
import { statusOf, type Todo, TodoList } from "./todo-list.js";

/** Fields that only we set. */
const OURS = ["id", "created_at", "updated_at", "created_by", "owner"];

export interface TodoInput extends Fields {
  id?: string;
  content?: string;
  status?: string;
  priority?: string;
}

/** Nothing is stored if `change` throws. */
export function changeTodos<T>(
  folder: StateFolder,
  change: (list: TodoList, write: Writer) => T | Promise<T>,
): Promise<T> {
  return folder.change(async (write) => {
    const list = await TodoList.read(folder);
    const result = await change(list, write);
    await list.save(write);
    return result;
  });
}

function checkContent(content: string): void {
  if (content.trim() === "") throw new Error("a todo's content is empty. Say what is to be done.");
}

/** Whoever sets a todo in progress owns it, until it is pending again. */
function amend(todo: Todo, input: TodoInput, sessionId: string): Todo {
  const before = todo.status;
  Object.assign(todo, without(input, ...OURS, "__proto__"), { updated_at: new Date().toISOString() });
  todo.status = statusOf(todo.status);
  if (todo.status === "in_progress" && before !== "in_progress") todo.owner = sessionId;
  if (todo.status === "pending") delete todo.owner;
  return todo;
}

export function createTodos({ folder, sessionId }: Actor, inputs: readonly TodoInput[]): Promise<Fields> {
  for (const { content = "" } of inputs) checkContent(content);
  return changeTodos(folder, (list) => {
    const now = new Date().toISOString();
    const blank = { content: "", status: "pending", priority: "medium", created_at: now, updated_at: now };
    const created = inputs.map((input) =>
      amend({ id: list.newId(), ...blank, created_by: sessionId }, input, sessionId),
    );
    list.todos = [...list.todos, ...created];
    return list.report(created);
  });
}

export function updateTodos({ folder, sessionId }: Actor, inputs: readonly TodoInput[]): Promise<Fields> {
  for (const { content } of inputs) if (content !== undefined) checkContent(content);
  return changeTodos(folder, (list) =>
    list.report(
      inputs.map((input) => {
        if (input.id === undefined) throw new Error(`each todo to update needs its "id".`);
        return amend(list.find(input.id), input, sessionId);
      }),
    ),
  );
}

export function clearTodos({ folder, rival }: Actor): Promise<Fields> {
  return changeTodos(folder, async (list, write) => {
    const names = new Map<unknown, string | undefined>();
    for (const session of new Set(list.todos.flatMap((todo) => [todo.created_by, todo.owner])))
      names.set(session, await rival(session));
    const keeperOf = (todo: Todo): string | undefined => names.get(todo.owner) ?? names.get(todo.created_by);
    const removed = list.todos.filter((todo) => !keeperOf(todo));
    const backup = removed.length > 0 ? await write.backup("todos", { todos: removed }) : undefined;
    list.todos = list.todos.filter(keeperOf);
    const keepers = [...new Set(list.todos.map((todo) => `"${keeperOf(todo)}"`))].join(", ");
    const spared = keepers
      ? `Spared ${list.todos.length} that live sessions created or claimed: ${keepers}.`
      : undefined;
    return { ...list.report(list.todos), removed: removed.length, spared, backup };
  });
}
