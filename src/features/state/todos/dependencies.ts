import { isOpen, type Todo, type TodoList } from "./list.js";

const MAX_LISTED = 10;

/** A hand-edited file may have one id in place of a list, or numbers. */
function listDependencyIds({ depends_on }: Todo): string[] {
  return [depends_on ?? []].flat().map(String);
}

/** Skips ids that are no longer on the list. */
export function findDependencies(todo: Todo, list: TodoList): Todo[] {
  return listDependencyIds(todo).flatMap((id) => list.lookUp(id) ?? []);
}

/** Returns the ids that `todo` depends on and that are no longer on the list. */
export function findRemovedDependencies(todo: Todo, list: TodoList): string[] {
  return listDependencyIds(todo).filter((id) => !list.lookUp(id));
}

/** Returns the ids that `todo` still waits for. A cancelled or removed todo blocks nothing. */
export function findBlockers(todo: Todo, list: TodoList): string[] {
  return findDependencies(todo, list).flatMap((other) => (isOpen(other) ? other.id : []));
}

export function formatList(ids: readonly string[], separator = ", "): string {
  const more = ids.length > MAX_LISTED ? ` and ${ids.length - MAX_LISTED} more` : "";
  return ids.slice(0, MAX_LISTED).join(separator) + more;
}

/** Finds a cycle that `starts` lead to. It does not recurse, because a chain may be deeper than the call stack. */
function findCycle(starts: readonly Todo[], list: TodoList): Todo[] | undefined {
  const cleared = new Set<Todo>();
  const createStep = (todo: Todo) => ({ todo, left: findDependencies(todo, list) });
  for (const start of starts) {
    const path = [createStep(start)];
    const onPath = new Set([start]);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const next = step.left.pop();
      if (!next) {
        cleared.add(step.todo);
        onPath.delete(step.todo);
        path.pop();
      } else if (onPath.has(next)) {
        const todos = path.map(({ todo }) => todo);
        return [...todos.slice(todos.indexOf(next)), next];
      } else if (!cleared.has(next)) {
        onPath.add(next);
        path.push(createStep(next));
      }
    }
  }
  return undefined;
}

/**
 * Turns the `depends_on` of `todos` into stored ids, or throws. `labels` are the ids that the caller gave to new
 * todos. They come before stored ids, because a caller cannot know which of those are taken.
 */
export function resolveDependencies(
  todos: readonly Todo[],
  list: TodoList,
  labels: readonly (string | undefined)[] = [],
): void {
  const labelled = new Map<string, Todo | "several">();
  for (const [index, todo] of todos.entries()) {
    const label = labels[index];
    if (label !== undefined) labelled.set(label, labelled.has(label) ? "several" : todo);
  }
  const resolve = (id: string): string => {
    const todo = labelled.get(id) ?? list.lookUp(id);
    const shown = JSON.stringify(id.slice(0, 64));
    if (todo === "several") throw new Error(`several of these todos have the id ${shown}. Give each its own.`);
    if (todo) return todo.id;
    throw new Error(
      `depends_on names ${shown}, and there is no such todo. Use an id that "list" shows, or the "id" of a todo created in the same call.`,
    );
  };
  for (const todo of todos) if (todo.depends_on) todo.depends_on = [...new Set(listDependencyIds(todo).map(resolve))];
  const cycle = findCycle(todos, list)?.map((todo) => labels[todos.indexOf(todo)]?.slice(0, 64) ?? todo.id);
  if (cycle) throw new Error(`depends_on makes a cycle: ${formatList(cycle, " → ")}. Take one of these links out.`);
}
