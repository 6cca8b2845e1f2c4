import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { formatJsonResult } from "../../api/json-result.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { ToolHooks } from "../../api/tool-hooks.js";
import { ignore } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";
import type { Job, JobSpec } from "./job.js";
import { describeOutlook, describeSilence, describeSurvivors } from "./notes.js";
import { OutputFile, openOutput } from "./output/file.js";
import type { OutputSearch } from "./output/search.js";
import { allowInput, allowWrite } from "./permission.js";
import type { JobTable } from "./table.js";
import { type Wait, waitOn } from "./wait.js";

/** A search always misses the output that arrives during its last step, so a small miss is not reported. */
const NOTEWORTHY_MISS_BYTES = 64 * 1024;

export interface JobContext extends ToolContext {
  table(): Promise<JobTable>;
  hooks: ToolHooks;
  /** Whether the session is a subagent, which returns to a caller. Known once `localPeer` has resolved. */
  isSubagent(): boolean;
}

interface WaitOptions {
  seconds: number;
  pattern?: string;
}

interface Start extends WaitOptions, Omit<JobSpec, "env" | "file"> {
  /** Rejects unless it may run. */
  allow(): Promise<void>;
  env?: Record<string, string>;
  outputPath?: string;
  /** The call returns at once, unless it has a pattern to wait for. */
  inBackground?: boolean;
  /** An interactive shell's first line, which `allow` covers. */
  firstLine?: string;
  /** The command as a shell line, for other features to observe. */
  line?: string;
}

type Searcher = (job: Job, from: number) => OutputSearch | undefined;

/** A bad pattern fails here, before anything has run. */
async function createSearcher(pattern: string | undefined): Promise<Searcher> {
  if (!pattern) return () => undefined;
  const { OutputSearch, createOutputMatcher } = await import("./output/search.js");
  const matches = createOutputMatcher(pattern);
  return (job, from) => new OutputSearch(job.spool, matches, from);
}

function checkAborted({ signal }: JobContext): void {
  if (signal.aborted) throw new Error("the call was aborted.");
}

interface Extras {
  fields?: object;
  notes?: string[];
  /** A note that is given only if the job still runs. */
  ifRunning?: string;
}

async function buildResult(job: Job, search?: OutputSearch, extras: Extras = {}): Promise<string> {
  const { fields, notes = [], ifRunning } = extras;
  const collected = await job.collect();
  const state = collected.status === "running" ? ifRunning : await describeSurvivors(job);
  const missed = search && !search.matched ? search.missed : 0;
  const slow = `wait_for_pattern was too slow for this much output, and ${missed} bytes were not searched. Use a plainer pattern, or export the output and grep it.`;
  const note = [...notes, state, ...job.faults, missed > NOTEWORTHY_MISS_BYTES && slow].filter(Boolean).join(" ");
  const result = { ...collected, wait_matched: search?.matched, ...fields, note: note || undefined };
  return formatJsonResult(result, "job_output with output_path exports the output.");
}

/** Throws after an abort: nobody reads that result, so it must not consume output or count as reporting the end. */
async function waitOrThrow(job: Job, context: JobContext, wait: Omit<Wait, "signal">): Promise<void> {
  await waitOn(job, { ...wait, signal: context.signal });
  checkAborted(context);
}

export async function resolveFolder(context: JobContext, given: string | undefined): Promise<string> {
  const cwd = resolve(context.directory, given ?? ".");
  if ((await stat(cwd).catch(ignore("reported below")))?.isDirectory()) return cwd;
  throw new Error(`cwd ${JSON.stringify(cwd.slice(0, 500))} is not a folder. Create it, or leave cwd out.`);
}

export async function startJob(context: JobContext, start: Start): Promise<string> {
  const { allow, outputPath, inBackground, firstLine, line, seconds, pattern, ...spec } = start;
  const { sessionId, hooks, signal } = context;
  const searcher = await createSearcher(pattern);
  const [table, localPeer] = await Promise.all([context.table(), context.localPeer()]);
  await allow();
  const path = outputPath ? await allowWrite(context, outputPath) : undefined;
  const after = line ? await hooks.beforeCommand({ sessionId, command: line, cwd: spec.cwd }) : undefined;
  checkAborted(context);
  const file = path ? new OutputFile(await openOutput(path)) : undefined;
  const env = { ...process.env, PWD: spec.cwd, ...hooks.shellEnv(sessionId), ...spec.env };
  context.progress(toOneLine(spec.title, 80));
  const isSubagent = context.isSubagent();
  return table.start({ session: sessionId, localPeer, isSubagent }, { ...spec, env, file }, async (job) => {
    if (firstLine) await job.type(firstLine, async () => {});
    const search = searcher(job, 0);
    const waits = search !== undefined || !inBackground;
    if (waits) await waitOn(job, { ms: seconds * 1000, signal, search });
    // After an abort nobody would learn the job's id, so nobody could kill it.
    if (signal.aborted) await job.kill();
    const { status, exit_code } = job.report;
    const notes = (await after?.(status === "exited" ? (exit_code ?? undefined) : undefined)) ?? [];
    const ifRunning = describeOutlook(job, waits, isSubagent);
    return buildResult(job, search, { fields: { output_path: path }, notes, ifRunning });
  });
}

/** Writes a line to a job's stdin and returns its answer. Without a line, it only reads. */
export async function typeInto(
  context: JobContext,
  tool: string,
  id: string,
  line: string | undefined,
  { seconds, pattern }: WaitOptions,
): Promise<string> {
  const job = (await context.table()).find(context.sessionId, id);
  if (line === undefined) return readJob(context, id, { seconds, pattern });
  const { argv, checkedAs = argv, cwd, source } = job.spec;
  if (source !== undefined) throw new Error(`${id} takes no input. Read it with job_output.`);
  if (job.spec.tool !== tool) throw new Error(`${id} was started by ${job.spec.tool}. Write to it with that tool.`);
  if (!job.isRunning)
    throw new Error(`${id} has ended with code ${job.report.exit_code}. Read it with job_output, or start a new job.`);
  const searcher = await createSearcher(pattern);
  const text = line.replace(/\n$/, "");
  return job.runCall(async () => {
    const from = await job.type(text, async (earlier) => {
      await allowInput(context, text, { argv: [...checkedAs], cwd, earlier });
      checkAborted(context);
    });
    const search = searcher(job, from);
    await waitOrThrow(job, context, { ms: seconds * 1000, search, answerAfter: from });
    return buildResult(job, search);
  });
}

interface ReadOptions extends WaitOptions {
  wait?: boolean;
  kill?: boolean;
  outputPath?: string;
}

export async function readJob(context: JobContext, id: string, options: ReadOptions): Promise<string> {
  const { seconds, pattern, wait, kill, outputPath } = options;
  const job = (await context.table()).find(context.sessionId, id);
  const search = (await createSearcher(pattern))(job, job.seen);
  const path = outputPath ? await allowWrite(context, outputPath) : undefined;
  return job.runCall(async () => {
    if (kill) await job.kill();
    if (wait || search) await waitOrThrow(job, context, { ms: seconds * 1000, search });
    const ifRunning = (search ? !search.matched : wait) ? describeSilence(job) : undefined;
    if (!path) return buildResult(job, search, { ifRunning });
    const file = await openOutput(path);
    try {
      await file.truncate();
      const { bytes, dropped } = await job.spool.copyTo(file);
      const notes = dropped > 0 ? [`The first ${dropped} bytes are no longer kept.`] : [];
      return await buildResult(job, search, { fields: { output_path: path, exported_bytes: bytes }, notes, ifRunning });
    } finally {
      await file.close();
    }
  });
}

export async function listJobs(context: JobContext): Promise<string> {
  const jobs = (await context.table()).list(context.sessionId).map((job) => ({
    ...job.report,
    tool: job.spec.tool,
    command: toOneLine(job.spec.title, 100),
    seconds: Math.round(((job.endedAt ?? Date.now()) - job.startedAt) / 1000),
    unread_bytes: job.spool.size - job.seen,
  }));
  return formatJsonResult({ jobs }, "");
}
