import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { settlesWithin } from "../../util/async.js";
import { describeOwner, locate } from "../owner.js";
import { findHolder } from "./folder.js";
import { acquire } from "./library.js";

const DEFAULT_TIMEOUT_MS = 10_000;
const MIN_PAUSE_MS = 2;
const MAX_PAUSE_MS = 25;

export interface Lock {
  /** Safe to repeat, also after a failure. */
  release(): Promise<void>;
}

export class LockTimeoutError extends Error {
  override readonly name = "LockTimeoutError";
}

/**
 * `path` is the lock folder itself, and its parent must exist. Undefined when a live process, this one included,
 * holds the lock. A dead owner's lock is taken at once; a live one's never, however old it is.
 */
export async function tryLock(path: string): Promise<Lock | undefined> {
  const release = await acquire(resolve(path));
  if (!release) return undefined;
  let releasing: Promise<void> | undefined;
  return {
    release() {
      releasing ??= release().catch((error: unknown) => {
        releasing = undefined;
        throw error;
      });
      return releasing;
    },
  };
}

/** Says who holds a lock, and how to free it. */
export async function describeHolder(path: string): Promise<string> {
  const holder = await findHolder(path);
  if (!holder) return "Other processes keep it busy. Try again; if none is running, remove that folder.";
  const { pid } = holder;
  if ((await locate(holder)) !== "here") {
    return `Process ${await describeOwner(holder)} holds it. If that has ended, remove that folder.`;
  }
  if (pid === process.pid) return `This process (${pid}) holds it for other work. Try again, or restart it.`;
  return `Process ${pid} holds it. If it is suspended, resume it (kill -CONT ${pid}); ending it also frees the lock.`;
}

/** Waits for `turn`, then for the lock, under one deadline. */
async function waitForLock(path: string, turn: Promise<unknown> | undefined, timeoutMs: number): Promise<Lock> {
  const deadline = performance.now() + timeoutMs;
  if (!turn || (await settlesWithin(turn, timeoutMs))) {
    for (;;) {
      const lock = await tryLock(path);
      if (lock) return lock;
      if (performance.now() >= deadline) break;
      await sleep(MIN_PAUSE_MS + Math.random() * (MAX_PAUSE_MS - MIN_PAUSE_MS));
    }
  }
  throw new LockTimeoutError(`the lock ${path} was not free within ${timeoutMs} ms. ${await describeHolder(path)}`);
}

/** For each lock, a promise that resolves when every caller so far has finished. It never rejects. */
const queues = new Map<string, Promise<unknown>>();

/** Runs `work` under the lock. Callers within one process go in order. Not re-entrant. */
export function withLock<T>(path: string, work: () => Promise<T>, options: { timeoutMs?: number } = {}): Promise<T> {
  const key = resolve(path);
  const turn = queues.get(key);
  const result = waitForLock(key, turn, options.timeoutMs ?? DEFAULT_TIMEOUT_MS).then(async (lock) => {
    try {
      return await work();
    } finally {
      await lock.release();
    }
  });
  // A caller that gives up early must not let those behind it overtake those ahead.
  const through: Promise<unknown> = Promise.allSettled([turn, result]).then(() => {
    if (queues.get(key) === through) queues.delete(key);
  });
  queues.set(key, through);
  return result;
}
