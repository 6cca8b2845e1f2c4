import type { Actor } from "../../../project/actor.js";
import type { StateFolder } from "../../../project/state-folder.js";
import type { Fields } from "../../../util/json.js";
import { findBlockers, listed } from "./dependencies.js";
import { changeTodos, isOpen, type Todo, TodoList } from "./list.js";

const RANKS = new Map([
  ["high", 0],
  ["low", 2],
]);

function isClaimOf(todo: Todo, sessionId: string): boolean {
  return todo.status === "in_progress" && todo.owner === sessionId;
}

function take(todo: Todo, sessionId: string): Todo {
  return Object.assign(todo, { status: "in_progress", owner: sessionId, updated_at: new Date().toISOString() });
}

function giveBack(todo: Todo): Todo {
  delete todo.owner;
  return Object.assign(todo, { status: "pending", updated_at: new Date().toISOString() });
}

/** Throws if another session that lives is at work on `todo`. */
export async function checkUnclaimed(todo: Todo, { rival }: Actor, wayOut: string): Promise<void> {
  const name = todo.status === "in_progress" && (await rival(todo.owner));
  if (name) throw new Error(`${todo.id} is claimed by "${name}" (${todo.owner}). ${wayOut}`);
}

async function namedTodo(list: TodoList, actor: Actor, id: string): Promise<Todo> {
  const todo = list.find(id);
  if (isClaimOf(todo, actor.sessionId)) return todo;
  if (!isOpen(todo)) throw new Error(`${todo.id} is ${todo.status}. Claim with no id to get one that is ready.`);
  await checkUnclaimed(todo, actor, "Claim with no id to get another.");
  const blockers = findBlockers(todo, list);
  if (blockers.length === 0) return todo;
  throw new Error(`${todo.id} waits for ${listed(blockers)}. Claim with no id to get one that is ready.`);
}

/** Among equals, the oldest. */
async function bestTodo(list: TodoList, { sessionId, rival }: Actor): Promise<Todo> {
  const rank = ({ priority }: Todo): number => RANKS.get(priority) ?? 1;
  const open = list.todos.filter(({ status }) => status === "pending" || status === "in_progress");
  const names = new Map<unknown, string | undefined>();
  const obstacles: string[] = [];
  for (const todo of open.sort((a, b) => rank(a) - rank(b))) {
    const owner = todo.status === "in_progress" ? todo.owner : undefined;
    if (!names.has(owner)) names.set(owner, await rival(owner));
    const blockers = findBlockers(todo, list);
    if (owner === sessionId) obstacles.push(`${todo.id} is yours already`);
    else if (names.get(owner)) obstacles.push(`${todo.id} is claimed by "${names.get(owner)}"`);
    else if (blockers.length > 0) obstacles.push(`${todo.id} waits for ${listed(blockers)}`);
    else return todo;
  }
  throw new Error(
    obstacles.length > 0
      ? `no todo is ready: ${listed(obstacles, "; ")}. Try again when one is completed.`
      : "no todo is ready: none is pending.",
  );
}

/** Owners are judged under the lock that the claim is written under, so exactly one claimant wins. */
export function claimTodo(actor: Actor, id?: string): Promise<Fields> {
  return changeTodos(actor.folder, async (list) => {
    const todo = await (id === undefined ? bestTodo(list, actor) : namedTodo(list, actor, id));
    return list.report([take(todo, actor.sessionId)]);
  });
}

/** With no `id`, all of the actor's claims. */
export function releaseTodos(actor: Actor, id?: string): Promise<Fields> {
  return changeTodos(actor.folder, async (list) => {
    if (id === undefined) return list.report(list.todos.filter((one) => isClaimOf(one, actor.sessionId)).map(giveBack));
    const todo = list.find(id);
    if (todo.status !== "in_progress")
      throw new Error(`${todo.id} is ${todo.status}, so there is no claim to release.`);
    await checkUnclaimed(todo, actor, "Ask that session to release it.");
    return list.report([giveBack(todo)]);
  });
}

/** Gives the todos that are pending again. Writes nothing where the session has no claim. */
export async function releaseClaims(folder: StateFolder, sessionId: string): Promise<Todo[]> {
  const claims = ({ todos }: TodoList): Todo[] => todos.filter((todo) => isClaimOf(todo, sessionId));
  if (claims(await TodoList.read(folder)).length === 0) return [];
  return changeTodos(folder, (list) => claims(list).map(giveBack));
}

/** The todos in progress by their owner's session id, whether or not it lives. Takes no lock. */
export async function claimedTodos(folder: StateFolder): Promise<Map<string, Todo[]>> {
  const claims = new Map<string, Todo[]>();
  for (const todo of (await TodoList.read(folder)).todos) {
    if (todo.status !== "in_progress" || typeof todo.owner !== "string") continue;
    if (!claims.get(todo.owner)?.push(todo)) claims.set(todo.owner, [todo]);
  }
  return claims;
}
