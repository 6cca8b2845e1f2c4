import type { StateFolder, Writer } from "../../../project/state-folder.js";
import { type Fields, isFields, wrongShape } from "../../../util/json.js";

export const TODOS_FILE = "todos.json";

/** A hand-edited file may have other words for `status` and `priority`, and they are kept. */
export interface Todo extends Fields {
  id: string;
  content: string;
  status: string;
  priority: string;
  created_at: unknown;
  updated_at: unknown;
  /** Session ids. */
  created_by?: unknown;
  owner?: unknown;
  completed_by?: unknown;
  completed_at?: unknown;
  depends_on?: unknown;
}

export interface Report extends Fields {
  todos: readonly Todo[];
}

function word(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() ? value.trim().toLowerCase().replace(/[ -]/g, "_") : undefined;
}

export function normalizeStatus(value: unknown): string {
  const status = word(value) ?? "pending";
  if (status === "canceled") return "cancelled";
  return status === "done" ? "completed" : status;
}

export function isOpen({ status }: Todo): boolean {
  return status !== "completed" && status !== "cancelled";
}

/** The project's todos, as read at one moment. */
export class TodoList {
  private all: readonly Todo[] = [];
  private byId = new Map<string, Todo>();

  private constructor(
    private readonly rest: Fields,
    private nextId: number,
  ) {}

  /** Items with no id of their own get the same ones at every reading, until a change stores them. */
  static async read(folder: StateFolder): Promise<TodoList> {
    const stored = await folder.json(TODOS_FILE);
    const file = Array.isArray(stored?.value) ? { todos: stored.value } : (stored?.value ?? {});
    const items: unknown = isFields(file) ? (file.todos ?? []) : undefined;
    const all = Array.isArray(items) ? items.map((item) => (typeof item === "string" ? { content: item } : item)) : [];
    if (!isFields(file) || !Array.isArray(items) || !all.every(isFields))
      throw wrongShape(folder.resolvePath(TODOS_FILE), `{"todos": [{"content": "…"}]}`);
    const highest = all.reduce(
      (most, { id }) => Math.max(most, Number(/^todo-(\d{1,12})$/.exec(`${id}`)?.[1] ?? 0)),
      0,
    );
    const list = new TodoList(
      file,
      Math.max(highest + 1, Number.isSafeInteger(file.next_id) ? Number(file.next_id) : 1),
    );
    const ids = new Set<string>();
    list.todos = all.map((item) => {
      const given = typeof item.id === "string" || typeof item.id === "number" ? `${item.id}` : "";
      const id = given && !ids.has(given) ? given : list.newId();
      ids.add(id);
      return Object.assign(
        { id, ...item },
        {
          id,
          content: typeof item.content === "string" ? item.content : (JSON.stringify(item.content ?? undefined) ?? ""),
          status: normalizeStatus(item.status),
          priority: word(item.priority) ?? "medium",
          created_at: item.created_at ?? stored?.modifiedAt,
          updated_at: item.updated_at ?? stored?.modifiedAt,
        },
      );
    });
    return list;
  }

  get todos(): readonly Todo[] {
    return this.all;
  }

  set todos(todos: readonly Todo[]) {
    this.all = todos;
    this.byId = new Map(todos.map((todo) => [todo.id, todo]));
  }

  newId(): string {
    return `todo-${this.nextId++}`;
  }

  /** A bare number will do for an id. */
  lookUp(id: string): Todo | undefined {
    const wanted = id.trim().toLowerCase();
    return this.byId.get(id) ?? this.byId.get(wanted) ?? this.byId.get(`todo-${wanted}`);
  }

  find(id: string): Todo {
    const todo = this.lookUp(id);
    if (todo) return todo;
    throw new Error(`there is no todo ${JSON.stringify(id.slice(0, 64))}. The action "list" shows the ids.`);
  }

  /** `todos` are the items concerned. The counts cover the whole list. */
  report(todos: readonly Todo[]): Report {
    const count = (status: string): number => this.todos.filter((todo) => todo.status === status).length;
    return {
      todos,
      total: this.todos.length,
      pending: count("pending"),
      in_progress: count("in_progress"),
      completed: count("completed"),
    };
  }

  save(write: Writer): Promise<void> {
    return write.json(TODOS_FILE, { ...this.rest, todos: this.todos, next_id: this.nextId });
  }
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
