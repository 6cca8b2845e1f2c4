import type { Actor } from "../../../project/actor.js";
import type { StateFolder } from "../../../project/state-folder.js";
import { findBlockers, formatList } from "./dependencies.js";
import { changeTodos, isOpen, type Report, rankByPriority, type Todo, TodoList } from "./list.js";

/** Nothing can be claimed now, but a later change to the board may alter that. */
class NotReadyError extends Error {
  override name = "NotReadyError";
}

function isClaimedBy(todo: Todo, sessionId: string): boolean {
  return todo.status === "in_progress" && todo.owner === sessionId;
}

function unclaim(todo: Todo): Todo {
  delete todo.owner;
  return Object.assign(todo, { status: "pending", updated_at: new Date().toISOString() });
}

/** Returns the name of the other live session that is working on `todo`, if there is one. */
export async function findClaimant(todo: Todo, { findOtherName }: Actor): Promise<string | undefined> {
  return todo.status === "in_progress" ? findOtherName(todo.owner) : undefined;
}

export async function checkUnclaimed(todo: Todo, actor: Actor, advice: string): Promise<void> {
  const name = await findClaimant(todo, actor);
  if (name) throw new Error(`${todo.id} is claimed by "${name}" (${todo.owner}). ${advice}`);
}

async function findClaimable(list: TodoList, actor: Actor, id: string): Promise<Todo> {
  const todo = list.find(id);
  if (isClaimedBy(todo, actor.sessionId)) return todo;
  if (!isOpen(todo)) throw new Error(`${todo.id} is ${todo.status}. Claim with no id to get one that is ready.`);
  await checkUnclaimed(todo, actor, "Claim with no id to get another.");
  const blockers = findBlockers(todo, list);
  if (blockers.length === 0) return todo;
  throw new NotReadyError(`${todo.id} waits for ${formatList(blockers)}. Claim with no id to get one that is ready.`);
}

/** Picks the ready todo with the highest priority, and among those the oldest. */
async function pickReadyTodo(list: TodoList, { sessionId, findOtherName }: Actor): Promise<Todo> {
  const open = list.todos.filter(({ status }) => status === "pending" || status === "in_progress");
  const names = new Map<unknown, string | undefined>();
  const obstacles: string[] = [];
  for (const todo of open.sort((a, b) => rankByPriority(a) - rankByPriority(b))) {
    const owner = todo.status === "in_progress" ? todo.owner : undefined;
    if (!names.has(owner)) names.set(owner, await findOtherName(owner));
    const blockers = findBlockers(todo, list);
    if (owner === sessionId) obstacles.push(`${todo.id} is yours already`);
    else if (names.get(owner)) obstacles.push(`${todo.id} is claimed by "${names.get(owner)}"`);
    else if (blockers.length > 0) obstacles.push(`${todo.id} waits for ${formatList(blockers)}`);
    else return todo;
  }
  if (obstacles.length === 0) throw new NotReadyError("no todo is ready: none is pending.");
  throw new NotReadyError(`no todo is ready: ${formatList(obstacles, "; ")}. Try again when one is completed.`);
}

/**
 * The check of the owner and the write happen under one lock, so exactly one of several sessions wins.
 * With `waits`, a session that finds nothing ready is put in line under that lock too, so it misses no change.
 */
export async function claimTodo(actor: Actor, id?: string, waits = false): Promise<Report> {
  const outcome = await changeTodos(actor.folder, async (list) => {
    try {
      const todo = await (id === undefined ? pickReadyTodo(list, actor) : findClaimable(list, actor, id));
      Object.assign(todo, { status: "in_progress", owner: actor.sessionId, updated_at: new Date().toISOString() });
      list.dropWaiter(actor.sessionId);
      return list.report([todo]);
    } catch (error) {
      if (!waits || !(error instanceof NotReadyError)) throw error;
      list.addWaiter({ session: actor.sessionId, wants: id === undefined ? undefined : list.find(id).id });
      return error;
    }
  });
  if (!(outcome instanceof NotReadyError)) return outcome;
  throw new Error(`${outcome.message} You get a message when it is time, so you can end your turn.`);
}

/** Without `id`, releases all of the actor's claims. */
export function releaseTodos(actor: Actor, id?: string): Promise<Report> {
  return changeTodos(actor.folder, async (list) => {
    if (id === undefined)
      return list.report(list.todos.filter((one) => isClaimedBy(one, actor.sessionId)).map(unclaim));
    const todo = list.find(id);
    if (todo.status !== "in_progress")
      throw new Error(`${todo.id} is ${todo.status}, so there is no claim to release.`);
    await checkUnclaimed(todo, actor, "Ask that session to release it.");
    return list.report([unclaim(todo)]);
  });
}

/** Returns the todos that are pending again. The session also stops waiting for one. Writes nothing if it need not. */
export async function releaseClaims(folder: StateFolder, sessionId: string): Promise<Todo[]> {
  const claims = ({ todos }: TodoList): Todo[] => todos.filter((todo) => isClaimedBy(todo, sessionId));
  const before = await TodoList.read(folder);
  if (claims(before).length === 0 && !before.waiters.some(({ session }) => session === sessionId)) return [];
  return changeTodos(folder, (list) => {
    list.dropWaiter(sessionId);
    return claims(list).map(unclaim);
  });
}

/** Groups the todos in progress by their owner's session id, even if the owner has ended. Takes no lock. */
export async function readClaims(folder: StateFolder): Promise<Map<string, Todo[]>> {
  const claims = new Map<string, Todo[]>();
  for (const todo of (await TodoList.read(folder)).todos) {
    if (todo.status !== "in_progress" || typeof todo.owner !== "string") continue;
    if (!claims.get(todo.owner)?.push(todo)) claims.set(todo.owner, [todo]);
  }
  return claims;
}
