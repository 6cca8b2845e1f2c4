import type { Job } from "./job.js";
import type { OutputSearch } from "./output/search.js";

/** With no pattern, an answer to a line counts as complete after this much silence, and gets longer to begin. */
const QUIET_MS = 400;
const FIRST_ANSWER_MS = 1000;

export interface Wait {
  ms: number;
  signal: AbortSignal;
  /** Ends the wait with a match. */
  search?: OutputSearch;
  /** Ends the wait when the output after this position has come to rest. */
  answerAfter?: number;
}

/** Resolves with false if the job did nothing in that time. */
function change(job: Job, ms: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (changed: boolean): void => {
      clearTimeout(timer);
      unsubscribe();
      signal.removeEventListener("abort", giveUp);
      resolve(changed);
    };
    const giveUp = (): void => end(false);
    const timer = setTimeout(giveUp, ms);
    const unsubscribe = job.subscribe(() => end(true));
    signal.addEventListener("abort", giveUp);
  });
}

/** Waits for the job's end at the most. */
export async function waitOn(job: Job, { ms, signal, search, answerAfter }: Wait): Promise<void> {
  const deadline = performance.now() + ms;
  while (!signal.aborted && !search?.matched) {
    const left = deadline - performance.now();
    if (left <= 0) return search?.lookAtEnd();
    if (search?.isBehind) await search.step();
    else if (!job.isRunning) return;
    else if (search || answerAfter === undefined) await change(job, left, signal);
    else if (!(await change(job, Math.min(left, job.spool.size > answerAfter ? QUIET_MS : FIRST_ANSWER_MS), signal)))
      return;
  }
}
