import { isOpen, type Todo, type TodoList } from "./list.js";

const NAMED = 10;

/** A hand-edited file may have one id in place of a list, or numbers. */
function dependenciesOf({ depends_on }: Todo): string[] {
  return [depends_on ?? []].flat().map(String);
}

/** The ids that `todo` still waits for. One that is cancelled or has been cleared away holds nothing up. */
export function findBlockers(todo: Todo, list: TodoList): string[] {
  return dependenciesOf(todo).flatMap((id) => {
    const other = list.lookUp(id);
    return other && isOpen(other) ? [other.id] : [];
  });
}

export function listed(ids: readonly string[], separator = ", "): string {
  const more = ids.length > NAMED ? ` and ${ids.length - NAMED} more` : "";
  return ids.slice(0, NAMED).join(separator) + more;
}

/** A cycle through one of `starts`, which ends where it begins. A chain may be longer than the call stack. */
function cycleFrom(starts: readonly Todo[], list: TodoList): Todo[] | undefined {
  const cleared = new Set<Todo>();
  const stepOf = (todo: Todo) => ({ todo, left: dependenciesOf(todo).flatMap((id) => list.lookUp(id) ?? []) });
  for (const start of starts) {
    const path = [stepOf(start)];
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
        path.push(stepOf(next));
      }
    }
  }
  return undefined;
}

/**
 * Turns the `depends_on` of `todos` into stored ids, or throws. `labels` are the ids that the caller gave to new
 * todos. They come before stored ids, because a caller cannot know which of those are taken.
 */
export function settleDependencies(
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
  for (const todo of todos) if (todo.depends_on) todo.depends_on = [...new Set(dependenciesOf(todo).map(resolve))];
  const cycle = cycleFrom(todos, list)?.map((todo) => labels[todos.indexOf(todo)]?.slice(0, 64) ?? todo.id);
  if (cycle) throw new Error(`depends_on makes a cycle: ${listed(cycle, " → ")}. Take one of these links out.`);
}
