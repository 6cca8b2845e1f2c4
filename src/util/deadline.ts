import { LONGEST_TIMER_MS } from "./async.js";

/** Whether `work`, which must not reject, ends in time. Unlike `waitAtMost`, it keeps this process alive. */
export function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((done) => {
    const timer = setTimeout(done, Math.min(ms, LONGEST_TIMER_MS), false);
    void work.then(() => done(true)).then(() => clearTimeout(timer));
  });
}
