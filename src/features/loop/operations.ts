/** What the loop's five tools do: start, step, evaluate, repair and finalize. */
import type { Actor } from "../../project/actor.js";
import { findRequiredCommands, updateCommands } from "../../project/checks/required.js";
import type { Tree } from "../../project/tree.js";
import { escapeGlob, escapeRegex } from "../../util/escape.js";
import { buildContract } from "./contract/contract.js";
import { listWork, recordReport } from "./evidence/runs.js";
import type { Finding } from "./finding.js";
import { Workspace } from "./repo/workspace.js";
import { shareReport } from "./traces/peer-edits.js";
import { findPredecessor } from "./traces/predecessor.js";
import type { Contract, Step, TaskType, Trace, TraceRecord } from "./traces/trace.js";
import { findRecord, joinTasks, makeActive, requireRecord, revise, toSlug } from "./traces/trace.js";
import { type Assessment, assess } from "./verdict/assessment.js";
import { BEGIN, buildAdvice, buildGuidance, type Guidance, listBlockers } from "./verdict/guidance.js";

const KEPT_SESSIONS = 50;
const KEPT_TASKS = 20;
const SHARED_FILES = 100;

export interface Caller {
  actor: Actor;
  directory: string;
  /** True if the host observes edits and commands. A pass that the agent only reports then does not count. */
  binding: boolean;
  /** True for the CLI, where unrelated runs share one session id. */
  isCommandLine?: boolean;
}

export type FinalState = NonNullable<TraceRecord["finalState"]>;

interface About {
  task: string;
  repo?: string;
  base?: string;
}

type Traced = About & { traceId?: string };
type Verdict = Guidance & { traceId?: string; passed: boolean; findings: Finding[] };

async function createRecord(workspace: Workspace, baseline: Tree, task: string, type: TaskType): Promise<TraceRecord> {
  const head = await workspace.resolveCommit("HEAD");
  const [contract, commands] = await Promise.all([
    buildContract(baseline, task, type, head),
    findRequiredCommands(baseline),
  ]);
  const history = { sessions: [], stepCount: 0, steps: [], runs: [], outputs: [] };
  return { traceId: toSlug(task), task, type, baseline: baseline.id, head, commands, contract, ...history };
}

/** A new trace with the baseline, commands and evidence of an earlier one. */
async function continueRecord(workspace: Workspace, earlier: TraceRecord, task: string): Promise<TraceRecord> {
  const earlierTasks = [...(earlier.earlierTasks ?? []), earlier.task].slice(-KEPT_TASKS);
  return { ...earlier, traceId: toSlug(task), earlierTasks, head: await workspace.resolveCommit("HEAD") };
}

/** Starting again may allow more files. Avoided files come from the baseline, so no edit can unlock one. */
async function widenContract(trace: Trace, now: Tree, task: string, type: TaskType): Promise<Contract> {
  const { workspace, record } = trace;
  const head = await workspace.resolveCommit("HEAD");
  const [present, work] = await Promise.all([buildContract(now, task, type, head), listWork(trace, record, now.id)]);
  const whole = joinTasks({ ...record, task });
  const original =
    task === record.task
      ? record.contract
      : await buildContract(await workspace.tree(record.baseline), whole, type, head);
  const isNamed = (path: string): boolean =>
    new RegExp(`(?<![\\w./-])${escapeRegex(path)}(?![\\w/-]|\\.\\w)`).test(task);
  const named = work.filter(({ path }) => task.includes(path) && isNamed(path)).map(({ path }) => escapeGlob(path));
  return {
    mustInspect: present.mustInspect,
    allowedEditGlobs: [...new Set([...record.contract.allowedEditGlobs, ...present.allowedEditGlobs, ...named])],
    avoidEditGlobs: original.avoidEditGlobs,
  };
}

function checkTask(task: string): void {
  if (!task.trim()) throw new Error("the task is empty. Say in a sentence what is to be done.");
}

function guide({ record }: Trace, assessment: Assessment, failOn?: Finding["level"], isOutset = false): Guidance {
  const [first] = listBlockers(assessment, failOn);
  const advice =
    first && (isOutset && assessment.changed.length === 0 ? BEGIN : buildAdvice(first, assessment, record));
  return buildGuidance(record, assessment, advice);
}

export async function startLoop(
  { actor, directory, binding, isCommandLine }: Caller,
  args: About & { agent?: string; type?: TaskType },
): Promise<Guidance & { traceId: string; resumed: boolean; continues?: string }> {
  const { task, agent } = args;
  checkTask(task);
  const workspace = await Workspace.at(directory, args.repo);
  if (args.base) await workspace.resolveBase(args.base);
  const [known, now] = await Promise.all([findRecord(workspace, task), workspace.snapshot()]);
  const type = args.type ?? known?.type ?? "auto";
  const earlier = known ? undefined : await findPredecessor(actor, workspace, task, !isCommandLine);
  const inherited = known ?? (earlier && (await continueRecord(workspace, earlier, task)));
  const record = inherited ?? { ...(await createRecord(workspace, now, task, type)), staged: await workspace.staged() };
  const trace: Trace = { actor, workspace, record };
  const contract = inherited && (await widenContract(trace, now, task, type));
  await revise(trace, async (latest) => {
    if (inherited) latest.commands = await updateCommands(latest.commands, now);
    Object.assign(latest, { task, type, agent: agent ?? latest.agent, finalState: undefined, continuedBy: undefined });
    if (contract) latest.contract = contract;
    latest.sessions = [...new Set([...latest.sessions, actor.sessionId])].slice(-KEPT_SESSIONS);
  });
  if (earlier)
    await revise({ ...trace, record: earlier }, (latest) => {
      latest.continuedBy = record.traceId;
    });
  if (binding || actor.folder.path === workspace.folder.path) await makeActive(trace);
  const assessment = await assess(trace, binding, now);
  const guidance = inherited
    ? guide(trace, assessment, "required", true)
    : buildGuidance(trace.record, assessment, BEGIN);
  return { traceId: record.traceId, resumed: Boolean(known), continues: earlier?.traceId, ...guidance };
}

export async function requireTrace(caller: Caller, args: { traceId: string; repo?: string }): Promise<Trace> {
  const workspace = await Workspace.at(caller.directory, args.repo);
  return { actor: caller.actor, workspace, record: await requireRecord(workspace, args.traceId) };
}

export async function step(
  caller: Caller,
  { traceId, repo, ...fields }: Omit<Step, "at" | "evidence"> & { traceId: string; repo?: string },
): Promise<{ traceId: string; steps: number; latestStep?: Step }> {
  const trace = await requireTrace(caller, { traceId, repo });
  const latestStep = await recordReport(trace, fields);
  if (!caller.binding && fields.action === "edit" && fields.files)
    await shareReport(trace, fields.files.slice(0, SHARED_FILES));
  return { traceId, steps: trace.record.stepCount, latestStep };
}

/** For a task that was never started, judges every change since `base` and stores no trace. */
async function examine(
  { actor, directory, binding }: Caller,
  { task, repo, base, traceId }: Traced,
): Promise<{ trace: Trace; assessment: Assessment; traceId?: string }> {
  checkTask(task);
  const workspace = await Workspace.at(directory, repo);
  const known = await (traceId ? requireRecord(workspace, traceId) : findRecord(workspace, task));
  const commit = base || !known ? await workspace.resolveBase(base) : undefined;
  const record = known ?? (await createRecord(workspace, await workspace.findForkPoint(commit), task, "auto"));
  const trace = { actor, workspace, record };
  return { trace, assessment: await assess(trace, binding), traceId: known?.traceId };
}

export async function evaluate(
  caller: Caller,
  args: Traced & { phase?: "preflight" | "after-edit" | "repair"; failOn?: Finding["level"] },
): Promise<Verdict> {
  const { trace, assessment, traceId } = await examine(caller, args);
  const guidance = guide(trace, assessment, args.failOn, args.phase === "preflight");
  return { traceId, passed: !guidance.blocking, ...guidance, findings: assessment.findings };
}

export async function repair(
  caller: Caller,
  args: Traced,
): Promise<Guidance & { traceId?: string; requiredActions: string[]; repairFiles: string[] }> {
  const { trace, assessment, traceId } = await examine(caller, args);
  const open = listBlockers(assessment);
  const { boundary, changed, statuses } = assessment;
  // A failing command names no file, so the suspects are those that the loop changed.
  const suspects = statuses.some(({ fails }) => fails) ? changed.filter((path) => boundary.allows(path)) : [];
  return {
    traceId,
    ...guide(trace, assessment),
    requiredActions: open.map((finding) => buildAdvice(finding, assessment, trace.record).reason),
    repairFiles: [...new Set([...open.flatMap(({ file }) => file ?? []), ...suspects])],
  };
}

export async function finalize(
  caller: Caller,
  args: About & { traceId: string; finalState?: FinalState },
): Promise<Verdict & { finalState: FinalState }> {
  if (!args.traceId) throw new Error("the traceId is empty. Use the one that start_loop gave.");
  const { trace, assessment, traceId } = await examine(caller, args);
  const guidance = guide(trace, assessment);
  const asked = args.finalState ?? "success";
  const isRefused = (asked === "success" || asked === "partial_success") && guidance.blocking;
  const isUnproven = asked === "success" && assessment.findings.some(({ kind }) => kind === "evidence");
  const finalState = isRefused ? "blocked" : isUnproven ? "partial_success" : asked;
  // A refused success leaves the loop running, so asking for success cannot switch off the edit boundary.
  await revise(trace, (record) => {
    record.finalState = isRefused ? undefined : finalState;
  });
  return { traceId, passed: !guidance.blocking, finalState, ...guidance, findings: assessment.findings };
}
