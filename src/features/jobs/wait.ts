import type { Job } from "./job.js";
import type { OutputSearch } from "./output/search.js";

/** Without a pattern, an answer is complete after this much silence. Its first output may take longer. */
const QUIET_MS = 400;
const FIRST_ANSWER_MS = 1000;

export interface Wait {
  ms: number;
  signal: AbortSignal;
  /** Ends the wait with a match. */
  search?: OutputSearch;
  /** Ends the wait once there is a pause in the output after this position. */
  answerAfter?: number;
}

/** Resolves with false if the job did nothing in that time. */
function waitForChange(job: Job, ms: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (changed: boolean): void => {
      clearTimeout(timer);
      job.events.off("change", onChange);
      signal.removeEventListener("abort", giveUp);
      resolve(changed);
    };
    const onChange = (): void => end(true);
    const giveUp = (): void => end(false);
    const timer = setTimeout(giveUp, ms);
    job.events.on("change", onChange);
    signal.addEventListener("abort", giveUp);
  });
}

/** Waits until the job ends, time is up, the call is aborted, or a condition of the `Wait` is met. */
export async function waitOn(job: Job, { ms, signal, search, answerAfter }: Wait): Promise<void> {
  const deadline = performance.now() + ms;
  while (!signal.aborted && !search?.matched) {
    const left = deadline - performance.now();
    if (left <= 0) return search?.lookAtEnd();
    if (search?.isBehind) await search.step();
    else if (!job.isRunning) return;
    else if (search || answerAfter === undefined) await waitForChange(job, left, signal);
    else if (
      !(await waitForChange(job, Math.min(left, job.spool.size > answerAfter ? QUIET_MS : FIRST_ANSWER_MS), signal))
    )
      return;
  }
}
