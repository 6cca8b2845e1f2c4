import type { Job } from "./job.js";

/** Less than the shortest timeout, so that a job which is silent for a whole wait always counts. */
const SILENT_MS = 2000;
const SHOWN_PIDS = 10;

/** Describes the processes that a finished job has left running, if any. */
export async function describeSurvivors(job: Job): Promise<string | undefined> {
  const pids = await job.listSurvivors();
  if (pids.length === 0) return undefined;
  const shown = `${pids.slice(0, SHOWN_PIDS).join(", ")}${pids.length > SHOWN_PIDS ? ", …" : ""}`;
  const what = pids.length === 1 ? "A process that it started lives" : `${pids.length} processes that it started live`;
  return `${what} on in the background (pid ${shown}), until you kill this job with job_output or the session or its host ends.`;
}

/** Warns that a running job may be waiting for input, if its stdin is open and it prints nothing. */
export function describeSilence(job: Job): string | undefined {
  const { source, tool } = job.spec;
  if (source !== undefined || job.silentMs < SILENT_MS) return undefined;
  return `It has printed nothing for ${Math.round(job.silentMs / 1000)} s and may be waiting for input. If so, send it a line with ${tool} and task_id, or kill it with job_output and run it again with its input from a file or /dev/null.`;
}

/** Tells the model what happens next with a job that outlasts the call that started it. */
export function describeOutlook(job: Job, hasWaited: boolean, isSubagent: boolean): string {
  const silence = describeSilence(job);
  const mayRead = !hasWaited && job.spec.source === undefined ? " If it reads stdin, it waits for your input." : "";
  const start = `It goes on as a job.${silence ? ` ${silence}` : mayRead}`;
  if (isSubagent)
    return `${start} If you need its result, wait for it with job_output. If you return first, your caller takes it over, so name it in your answer.`;
  return `${start} A message will tell you of its end${silence ? "" : ", so do not poll"}.`;
}
