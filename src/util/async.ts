import { ignore } from "./errors.js";

const leaveToCaller = ignore("the caller of `run` gets the failure");

/** Runs tasks one at a time, in the order given. */
export class Serial {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.last.then(task);
    this.last = result.catch(leaveToCaller);
    return result;
  }
}

/** Runs one job on demand, never twice at once. Requests made during a run share the next one. */
export class Coalesced {
  private readonly serial = new Serial();
  private next: Promise<void> | undefined;

  constructor(private readonly job: () => Promise<void>) {}

  /** Settles with a run that began after this call. */
  request(): Promise<void> {
    this.next ??= this.serial.run(() => {
      this.next = undefined;
      return this.job();
    });
    return this.next;
  }

  /** Resolves when the runs requested so far are over. */
  idle(): Promise<void> {
    return this.serial.run(async () => {});
  }
}

export interface Clock {
  now(): number;
  /** Returns a way to cancel. A timer keeps no process alive. */
  after(ms: number, run: () => void): () => void;
  /** Runs once the input that is here already has been handled, with no wait for a timer. */
  soon(run: () => void): void;
}

export const systemClock: Clock = {
  now: Date.now,
  soon: (run) => void setImmediate(run),
  after(ms, run) {
    const timer = setTimeout(run, ms).unref();
    return () => clearTimeout(timer);
  },
};

/** Resolves when `work` settles or the time is up, whichever comes first. */
export function waitAtMost(ms: number, work: Promise<unknown> | undefined, clock: Clock = systemClock): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve);
    const done = (): void => {
      cancel();
      resolve();
    };
    Promise.resolve(work).then(done, done);
  });
}

/** Whether `work`, which must not reject, ends in time. Unlike `waitAtMost`, it keeps this process alive. */
export function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((done) => {
    const timer = setTimeout(done, Math.min(ms, LONGEST_TIMER_MS), false);
    void work.then(() => done(true)).then(() => clearTimeout(timer));
  });
}

export function pause(ms: number, clock: Clock = systemClock): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** The longest delay that `setTimeout` takes. A longer one fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** How long to wait before a retry: `firstMs` for attempt 0, then `factor` times longer each time, up to `maxMs`. */
export function backOff(attempt: number, firstMs: number, maxMs = LONGEST_TIMER_MS, factor = 2): number {
  return Math.min(firstMs * factor ** attempt, maxMs);
}
