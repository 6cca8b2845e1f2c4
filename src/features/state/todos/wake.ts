/** Wakes the workers that found no todo ready. Whoever changes the board sends the mail, so nobody polls. */
import { mailboxId } from "../../../mailbox/id.js";
import type { LocalPeer } from "../../../mesh/peer.js";
import { StateFolder } from "../../../project/state-folder.js";
import { errorText, ignore } from "../../../util/errors.js";
import { toOneLine } from "../../../util/text.js";
import { findBlockers } from "./dependencies.js";
import { changeTodos, rankByPriority, type Todo, TodoList } from "./list.js";

const FAILED = new Set(["error", "refused", "full"]);
/** An agent over MCP may never act on its offer, and we do not see its turn end. */
const OFFER_MS = 5 * 60_000;

interface Woken {
  /** For the caller, if it was waiting itself. */
  ready?: string;
  warning?: string;
}

function formatOffer({ id, content }: Todo): string {
  return `${toOneLine(id)} is ready: ${toOneLine(content)}\nTake it with taskTodos (action "claim").`.toWellFormed();
}

async function listReady(list: TodoList, me: LocalPeer): Promise<Todo[]> {
  const ready: Todo[] = [];
  for (const todo of list.todos) {
    if ((todo.status !== "pending" && todo.status !== "in_progress") || findBlockers(todo, list).length > 0) continue;
    const isTaken =
      todo.status === "in_progress" && typeof todo.owner === "string" && (await me.findLiveName(todo.owner));
    if (!isTaken) ready.push(todo);
  }
  return ready.sort((a, b) => rankByPriority(a) - rankByPriority(b));
}

/** Offers each ready todo to one waiter, the longest waiting first, and notes that in `list`. */
async function makeOffers(list: TodoList, me: LocalPeer, skipped?: string): Promise<Map<string, Todo>> {
  const live = await Promise.all(list.waiters.map(({ session }) => me.findLiveName(session)));
  const all = await listReady(list, me);
  const stands = (offer: { id: string; at: number }): boolean =>
    Date.now() - offer.at < OFFER_MS && all.some(({ id }) => id === offer.id);
  list.waiters = list.waiters.filter(({ offered }, index) => live[index] && (!offered || stands(offered)));
  const ready = all.filter(({ id }) => !list.waiters.some(({ offered }) => offered?.id === id));
  const offers = new Map<string, Todo>();
  for (const waiter of list.waiters) {
    if (waiter.offered || waiter.session === skipped) continue;
    const index = ready.findIndex(({ id }) => id === (waiter.wants ?? id));
    const [todo] = index < 0 ? [] : ready.splice(index, 1);
    if (!todo) continue;
    waiter.offered = { id: todo.id, at: Date.now() };
    offers.set(waiter.session, todo);
  }
  return offers;
}

async function sendOffers(folder: StateFolder, offers: Map<string, Todo>, me: LocalPeer): Promise<string[]> {
  const failures = new Map<string, string>();
  const sends = Array.from(offers, async ([session, todo]) => {
    const sent = await me.send({ to: mailboxId("session", session), text: formatOffer(todo), report: true });
    if (FAILED.has(sent.status))
      failures.set(session, `A worker that waits for ${todo.id} was not woken: ${sent.detail}`);
  });
  await Promise.all(sends);
  if (failures.size === 0) return [];
  // They go to the back of the line, so that the next change tries the others first.
  await changeTodos(folder, (list) => {
    for (const { session, wants } of list.waiters) if (failures.has(session)) list.addWaiter({ session, wants });
  });
  return [...failures.values()];
}

/** Call it after a change to the board. Never rejects: it returns a warning if a worker could not be woken. */
export async function wakeWaiters(
  folder: StateFolder,
  { sessionId, localPeer }: { sessionId: string; localPeer(): Promise<LocalPeer> },
  isInTurn = true,
): Promise<Woken> {
  try {
    const list = await TodoList.read(folder);
    if (list.waiters.every(({ offered }) => offered)) return {};
    const me = await localPeer();
    const skipped = isInTurn ? undefined : sessionId;
    // A trial on our own copy, so that the lock is taken only if there is somebody to wake.
    if ((await makeOffers(list, me, skipped)).size === 0) return {};
    const offers = await changeTodos(folder, (now) => makeOffers(now, me, skipped));
    const own = offers.get(sessionId);
    offers.delete(sessionId);
    return { ready: own && formatOffer(own), warning: (await sendOffers(folder, offers, me)).join("\n") || undefined };
  } catch (error) {
    return { warning: `The workers that wait for a todo were not woken: ${errorText(error)}` };
  }
}

/**
 * Call it when a session's turn is over. A worker that was stopped waits no longer. Nor does one that let its offer
 * pass, which frees that todo for the next. This also catches up with changes that no tool of ours made.
 */
export async function settleWaiters(
  directory: string,
  sessionId: string,
  isStopped: boolean,
  me: LocalPeer | undefined,
): Promise<void> {
  const folder = await StateFolder.of(directory);
  const list = await TodoList.read(folder).catch(ignore("the tools that use the board report its fault"));
  if (!list?.waiters.length) return;
  const isOver = ({ waiters }: TodoList): boolean =>
    waiters.some(({ session, offered }) => session === sessionId && (isStopped || offered));
  if (isOver(list)) await changeTodos(folder, (now) => isOver(now) && now.dropWaiter(sessionId));
  const { warning } = me ? await wakeWaiters(folder, { sessionId, localPeer: async () => me }, false) : {};
  if (warning) throw new Error(warning);
}
