import { z } from "zod";
import type { StateFolder, Writer } from "../../../project/state-folder.js";
import { createShapeError, type Fields, isFields } from "../../../util/json.js";
import { lazy } from "../../../util/lazy.js";
import { countLanded, dropStaleWork } from "./work.js";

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

/** A worker that found no todo ready. `wants` is the one it asked for, and `offered` the one it was woken for. */
const waiter = lazy(() =>
  z.object({
    session: z.string(),
    wants: z.string().optional(),
    offered: z.object({ id: z.string(), at: z.number() }).optional(),
  }),
);
const waiters = lazy(() => z.array(waiter).catch([]));

type Waiter = z.infer<typeof waiter>;

export interface Report extends Fields {
  todos: readonly Todo[];
}

function normalizeWord(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() ? value.trim().toLowerCase().replace(/[ -]/g, "_") : undefined;
}

const parseIdNumber = (id: unknown): number => Number(/^todo-(\d{1,12})$/.exec(`${id}`)?.[1] ?? 0);

export function normalizeStatus(value: unknown): string {
  const status = normalizeWord(value) ?? "pending";
  if (status === "canceled") return "cancelled";
  return status === "done" ? "completed" : status;
}

export function isOpen({ status }: Todo): boolean {
  return status !== "completed" && status !== "cancelled";
}

export function rankByPriority({ priority }: Todo): number {
  return priority === "high" ? 0 : priority === "low" ? 2 : 1;
}

/** The project's todos, as read at one moment. */
export class TodoList {
  /** The longest waiting comes first. */
  waiters: Waiter[] = [];
  private all: readonly Todo[] = [];
  private byId = new Map<string, Todo>();

  private constructor(
    private readonly rest: Fields,
    private nextId: number,
  ) {}

  /** An item without a unique id gets one. It is the same on every read, and the next change stores it. */
  static async read(folder: StateFolder): Promise<TodoList> {
    const stored = await folder.json(TODOS_FILE);
    const file = Array.isArray(stored?.value) ? { todos: stored.value } : (stored?.value ?? {});
    const items: unknown = isFields(file) ? (file.todos ?? []) : undefined;
    const all = Array.isArray(items) ? items.map((item) => (typeof item === "string" ? { content: item } : item)) : [];
    if (!isFields(file) || !Array.isArray(items) || !all.every(isFields))
      throw createShapeError(folder.resolvePath(TODOS_FILE), `{"todos": [{"content": "…"}]}`);
    const highest = all.reduce((most, { id }) => Math.max(most, parseIdNumber(id)), 0);
    const storedNextId = Number.isSafeInteger(file.next_id) ? Number(file.next_id) : 1;
    const list = new TodoList(file, Math.max(highest + 1, storedNextId));
    const ids = new Set<string>();
    list.todos = all.map((item) => {
      const given = typeof item.id === "string" || typeof item.id === "number" ? `${item.id}` : "";
      const id = given && !ids.has(given) ? given : list.newId();
      ids.add(id);
      const withIdFirst = { id, ...item };
      return {
        ...withIdFirst,
        id,
        content: typeof item.content === "string" ? item.content : (JSON.stringify(item.content ?? undefined) ?? ""),
        status: normalizeStatus(item.status),
        priority: normalizeWord(item.priority) ?? "medium",
        created_at: item.created_at ?? stored?.modifiedAt,
        updated_at: item.updated_at ?? stored?.modifiedAt,
      };
    });
    for (const todo of list.todos) dropStaleWork(todo);
    list.waiters = waiters.parse(file.waiting_workers ?? []);
    return list;
  }

  get todos(): readonly Todo[] {
    return this.all;
  }

  set todos(todos: readonly Todo[]) {
    this.all = todos;
    this.byId = new Map(todos.map((todo) => [todo.id, todo]));
  }

  /** Returns the todos that a session created or owns. */
  filterBySession(sessionId: string): Todo[] {
    return this.all.filter((todo) => todo.created_by === sessionId || todo.owner === sessionId);
  }

  addWaiter(added: Waiter): void {
    this.dropWaiter(added.session);
    this.waiters.push(added);
  }

  dropWaiter(sessionId: string): void {
    this.waiters = this.waiters.filter(({ session }) => session !== sessionId);
  }

  newId(): string {
    return `todo-${this.nextId++}`;
  }

  /** Accepts "3" for "todo-3". */
  lookUp(id: string): Todo | undefined {
    const wanted = id.trim().toLowerCase();
    return this.byId.get(id) ?? this.byId.get(wanted) ?? this.byId.get(`todo-${wanted}`);
  }

  find(id: string): Todo {
    const todo = this.lookUp(id);
    if (todo) return todo;
    throw new Error(`there is no todo ${JSON.stringify(id.slice(0, 64))}. The action "list" shows the ids.`);
  }

  /** Builds a tool's result. It shows `todos`, but the counts cover the whole list. */
  report(todos: readonly Todo[]): Report {
    const count = (status: string): number => this.todos.filter((todo) => todo.status === status).length;
    const landed = countLanded(this.todos);
    return {
      todos,
      total: this.todos.length,
      pending: count("pending"),
      in_progress: count("in_progress"),
      completed: count("completed"),
      ...(landed !== undefined && { landed }),
    };
  }

  save(write: Writer): Promise<void> {
    const waiting_workers = this.waiters.length > 0 ? this.waiters : undefined;
    return write.json(TODOS_FILE, { ...this.rest, todos: this.todos, next_id: this.nextId, waiting_workers });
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
