/** A trace is the stored record of one loop. This file finds, reads and updates traces. */

import { join } from "node:path";
import { z } from "zod";
import type { Actor } from "../../../project/actor.js";
import { findNearestNames } from "../../../registry/names.js";
import { listPrincipals } from "../../../sessions/principals.js";
import { ignore } from "../../../util/errors.js";
import { createShapeError } from "../../../util/json.js";
import { digest } from "../../../util/text.js";
import { LOOP_FOLDER, Workspace } from "../repo/workspace.js";

const MAX_SLUG_BYTES = 80;
const KEPT_STEPS = 200;
const MAX_TASK_LINES = 200;
const TRACE_ID = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*$/u;

const objectId = z.string().regex(/^[0-9a-f]{40,64}$/);
const texts = z.array(z.string());

const step = z.object({
  at: z.string(),
  action: z.string(),
  evidence: z.enum(["reported", "observed"]),
  agent: z.string().optional(),
  files: texts.optional(),
  reason: z.string().optional(),
  command: z.string().optional(),
  result: z.enum(["passed", "failed", "skipped", "unknown"]).optional(),
  output: z.string().optional(),
});

const run = z.object({
  command: z.string(),
  /** "unclear": it was part of a chain that failed. */
  outcome: z.enum(["passed", "failed", "unclear"]),
  observed: z.boolean(),
  /** The hash of the content that it ran on. */
  content: z.string(),
});

const record = z.object({
  traceId: z.string(),
  task: z.string(),
  agent: z.string().optional(),
  type: z.enum(["auto", "bugfix", "feature", "refactor"]),
  /** The working tree and the index at the first start. */
  baseline: objectId,
  staged: objectId.optional(),
  commands: z.array(z.object({ command: z.string(), definition: z.string() })),
  contract: z.object({ mustInspect: texts, allowedEditGlobs: texts, avoidEditGlobs: texts }),
  sessions: texts,
  stepCount: z.number(),
  /** The latest ones. */
  steps: z.array(step),
  runs: z.array(run),
  /** Untracked files that a required command wrote, each with the content that it left. */
  outputs: z.array(z.tuple([z.string(), z.string()])),
  /** The commit that was checked out at the first start. */
  head: objectId.optional(),
  /** The tasks of the loops whose baseline this one took over, oldest first. */
  earlierTasks: texts.optional(),
  /** The trace that took over this one's baseline. */
  continuedBy: z.string().optional(),
  /** Files that other sessions changed, with their blob ids. An edit that was only reported has no `before`. */
  peerEdits: z.array(z.object({ path: z.string(), before: objectId.optional(), after: objectId })).optional(),
  peerEditCount: z.number().optional(),
  finalState: z.enum(["success", "partial_success", "failed", "blocked"]).optional(),
});

const pointer = z.object({ root: z.string(), traceId: z.string().regex(TRACE_ID) });

export type Step = z.infer<typeof step>;
export type Run = z.infer<typeof run>;
export type TraceRecord = z.infer<typeof record>;
export type TaskType = TraceRecord["type"];
/** Globs are picomatch's with `dot: true`, from the top of the repository. Where both lists match, avoiding wins. */
export type Contract = TraceRecord["contract"];

/** A loop as one session sees it. `record` is as it was last read or written through this object. */
export interface Trace {
  actor: Actor;
  workspace: Workspace;
  record: TraceRecord;
}

/** Every task that was given since the baseline, as one text. */
export function joinTasks({ task, earlierTasks = [] }: Pick<TraceRecord, "task" | "earlierTasks">): string {
  return [...earlierTasks, task].join("\n");
}

/** The trace id for a task. A hash is added if the task is too long or has no letter. */
export function toSlug(task: string): string {
  const words = task.normalize("NFC").toLowerCase();
  const slug = (words.match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? []).join("-");
  if (slug && Buffer.byteLength(slug) <= MAX_SLUG_BYTES) return slug;
  const kept = [...slug].slice(0, MAX_SLUG_BYTES);
  while (Buffer.byteLength(kept.join("")) > MAX_SLUG_BYTES - 9) kept.pop();
  return `${kept.join("").replace(/-$/, "") || "task"}-${digest(8, slug || words.trim())}`;
}

function toTraceFile(workspace: Workspace, traceId: string): string {
  if (TRACE_ID.test(traceId) && Buffer.byteLength(traceId) <= MAX_SLUG_BYTES)
    return join(workspace.traces, `${traceId}.json`);
  throw new Error(
    `${JSON.stringify(traceId.slice(0, 80))} cannot be a traceId: it is a name such as fix-login-timeout-bug, never a path. Use the one that start_loop gave.`,
  );
}

async function readRecord(workspace: Workspace, traceId: string): Promise<TraceRecord | undefined> {
  const name = toTraceFile(workspace, traceId);
  const file = await workspace.folder.json(name);
  const found = file && record.safeParse(file.value).data;
  if (file && found?.traceId !== traceId)
    throw createShapeError(workspace.folder.resolvePath(name), "a trace of start_loop");
  return found;
}

async function listTraceIds({ folder, traces }: Workspace): Promise<string[]> {
  return (await folder.list(traces)).map((name) => name.replace(/\.json$/, ""));
}

export async function listRecords(workspace: Workspace): Promise<TraceRecord[]> {
  const records: TraceRecord[] = [];
  for (const traceId of await listTraceIds(workspace)) {
    const found = await readRecord(workspace, traceId).catch(
      ignore("a damaged trace is reported when asked for by name"),
    );
    if (found) records.push(found);
  }
  return records;
}

export async function requireRecord(workspace: Workspace, traceId: string): Promise<TraceRecord> {
  const found = await readRecord(workspace, traceId);
  if (found) return found;
  const known = findNearestNames(traceId, await listTraceIds(workspace));
  const others = known.length > 0 ? `, or use one of: ${known.join(", ")}` : "";
  throw new Error(`there is no trace "${traceId}" in ${workspace.root}. Call start_loop first${others}.`);
}

/** The trace of this task, or the unfinished one whose task it repeats with lines added. */
export async function findRecord(workspace: Workspace, task: string): Promise<TraceRecord | undefined> {
  const ids = new Set(await listTraceIds(workspace));
  if (ids.has(toSlug(task))) return readRecord(workspace, toSlug(task));
  const lines = task.split("\n", MAX_TASK_LINES);
  for (let count = lines.length - 1; count > 0; count--) {
    const traceId = toSlug(lines.slice(0, count).join("\n"));
    const found = ids.has(traceId) ? await readRecord(workspace, traceId) : undefined;
    if (found && (!found.finalState || found.task === task)) return found;
  }
  return undefined;
}

/** Changes the stored record under the lock. If there is none, `trace.record` is the first. */
export async function revise(trace: Trace, change: (record: TraceRecord) => void | Promise<void>): Promise<void> {
  const { workspace } = trace;
  const { traceId } = trace.record;
  await workspace.folder.change(async (write) => {
    const latest = (await readRecord(workspace, traceId)) ?? trace.record;
    await change(latest);
    await write.json(toTraceFile(workspace, traceId), latest);
    trace.record = latest;
  });
}

export function addStep(to: TraceRecord, fields: Omit<Step, "at">): void {
  to.steps = [...to.steps, { at: new Date().toISOString(), ...fields }].slice(-KEPT_STEPS);
  to.stepCount++;
}

export function listEditedFiles({ steps }: TraceRecord): string[] {
  return steps.flatMap((step) => (step.action === "edit" && step.files) || []);
}

function toPointerFile(sessionId: string): string {
  return join(LOOP_FOLDER, "sessions", `${digest(24, sessionId)}.json`);
}

/** Makes this the session's active trace. That is stored in the session's project, even for a loop in another one. */
export function makeActive({ actor, workspace, record }: Trace): Promise<void> {
  const value = { root: workspace.root, traceId: record.traceId };
  return actor.folder.change((write) => write.json(toPointerFile(actor.sessionId), value));
}

/** The trace that this very session started or resumed last, if that was in this working tree. */
export async function readLastTraceId({ folder, sessionId }: Actor, { root }: Workspace): Promise<string | undefined> {
  const last = pointer.safeParse((await folder.json(toPointerFile(sessionId)))?.value).data;
  return last?.root === root ? last.traceId : undefined;
}

/** The unfinished trace that this session, or one that it is a subagent of, started or resumed last. Only reads. */
export async function activeTrace(actor: Actor, directory: string): Promise<Trace | undefined> {
  for (const sessionId of listPrincipals(actor.sessionId)) {
    const active = pointer.safeParse((await actor.folder.json(toPointerFile(sessionId)))?.value).data;
    const workspace = active && (await Workspace.at(directory, active.root).catch(ignore("no repository, no loop")));
    const found = workspace && (await readRecord(workspace, active.traceId));
    if (found && !found.finalState) return { actor, workspace, record: found };
  }
  return undefined;
}
