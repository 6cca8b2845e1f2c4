/** Runs of commands, each tied to the content that it ran on, and what they prove. */
import { resolve } from "node:path";
import { digest } from "../../../util/text.js";
import type { Finding } from "../finding.js";
import type { Difference } from "../repo/workspace.js";
import type { Run, Step, Trace, TraceRecord } from "../traces/trace.js";
import { addStep, listEditedFiles, revise } from "../traces/trace.js";
import { type Reading, readLine } from "./shell-line.js";

const KEPT_RUNS = 500;
const KEPT_OUTPUT = 2000;
const KEPT_FILES = 100;

const keepEnd = (output?: string): string | undefined => output?.slice(-KEPT_OUTPUT).toWellFormed();

interface Execution {
  command: string;
  cwd: string;
  /** Anything but a number means that it was stopped. */
  exitCode: number | null | undefined;
  /** What `snapshotTree` gave before the command began. */
  treeBefore: string;
  output?: string;
}

/** What the recorded runs prove about one command. */
export interface CommandStatus {
  command: string;
  pass?: "observed" | "reported";
  /** It failed on the present content. */
  fails: boolean;
  findings: Finding[];
}

/** The files that differ from the baseline, except those that required commands wrote. */
export async function listWork({ workspace }: Trace, record: TraceRecord, tree: string): Promise<Difference[]> {
  const outputs = new Map(record.outputs);
  const differences = await workspace.listDifferences(record.baseline, tree);
  return differences.filter(({ path, after }) => outputs.get(path) !== after);
}

export function hashContent(work: readonly Difference[]): string {
  return digest(24, work.map(({ path, after }) => `${after} ${path}`).join("\0"));
}

export async function snapshotTree({ workspace }: Trace): Promise<string> {
  return (await workspace.snapshot()).id;
}

export function readTraceLine({ workspace: { root }, record }: Trace, line: string, cwd: string): Promise<Reading> {
  const required = record.commands.map(({ command }) => command);
  return readLine(line, resolve(root, cwd), root, required);
}

function addRun(record: TraceRecord, run: Run): void {
  const same = JSON.stringify(run);
  record.runs = [...record.runs.filter((one) => JSON.stringify(one) !== same), run].slice(-KEPT_RUNS);
}

function judgeOutcome(passed: boolean, { commands, isPure }: Reading): Run["outcome"] {
  if (passed) return "passed";
  return isPure && commands.length === 1 ? "failed" : "unclear";
}

/** Records a step that the agent reports and that nobody observed. */
export async function recordReport(trace: Trace, fields: Omit<Step, "at" | "evidence">): Promise<Step | undefined> {
  const { command: line, result } = fields;
  const runs: Run[] = [];
  if (line?.trim() && (result === "passed" || result === "failed")) {
    const [reading, tree] = await Promise.all([readTraceLine(trace, line, "."), snapshotTree(trace)]);
    const content = hashContent(await listWork(trace, trace.record, tree));
    const outcome = judgeOutcome(result === "passed", reading);
    runs.push(...reading.commands.map((command) => ({ command, outcome, observed: false, content })));
    if (runs.length === 0) runs.push({ command: line.trim(), outcome: result, observed: false, content });
  }
  await revise(trace, (record) => {
    for (const run of runs) addRun(record, run);
    const files = fields.files?.slice(0, KEPT_FILES);
    addStep(record, { ...fields, files, output: keepEnd(fields.output), evidence: "reported" });
  });
  return trace.record.steps.at(-1);
}

/** Adds to `record.outputs` what a command wrote. True if nothing else changed while it ran. */
async function learnOutputs(trace: Trace, record: TraceRecord, from: string, to: string): Promise<boolean> {
  const written = await trace.workspace.listDifferences(from, to);
  if (written.length === 0) return true;
  const [tracked, work] = await Promise.all([trace.workspace.tracked(), listWork(trace, record, from)]);
  const outputs = new Map(record.outputs);
  const earlier = new Set(work.map(({ path }) => path).filter((path) => !outputs.has(path)));
  // An edit that the host made while the command ran is the agent's.
  const edited = new Set(listEditedFiles(record));
  for (const { path } of record.peerEdits ?? []) edited.add(path);
  const left = written.filter(({ path }) => !tracked.has(path) && !earlier.has(path) && !edited.has(path));
  for (const { path, after } of left) outputs.set(path, after);
  record.outputs = [...outputs];
  return left.length === written.length;
}

/** Records an observed exit code. Returns the required commands that the line counts for. */
export async function recordCommand(trace: Trace, execution: Execution): Promise<string[]> {
  const { command: line, cwd, exitCode, treeBefore } = execution;
  const reading = await readTraceLine(trace, line, cwd);
  const treeAfter = reading.commands.length > 0 ? await snapshotTree(trace) : undefined;
  const hasEnded = typeof exitCode === "number";
  const outcome = hasEnded ? judgeOutcome(exitCode === 0, reading) : "unclear";
  await revise(trace, async (record) => {
    const result = hasEnded ? (exitCode === 0 ? "passed" : "failed") : "unknown";
    const action = treeAfter ? "run-test" : "run-command";
    const output = keepEnd(execution.output);
    addStep(record, { action, evidence: "observed", command: line.slice(0, KEPT_OUTPUT), result, output });
    if (!treeAfter) return;
    const before = hashContent(await listWork(trace, record, treeBefore));
    const isSame = reading.isPure && (await learnOutputs(trace, record, treeBefore, treeAfter));
    const after = hashContent(await listWork(trace, record, treeAfter));
    for (const command of reading.commands) {
      const sawAfter = isSame || reading.late.includes(command);
      addRun(record, { command, outcome, observed: true, content: sawAfter ? after : before });
    }
  });
  return reading.commands;
}

function judgeCommand(command: string, all: readonly Run[], content: string, binding: boolean): CommandStatus {
  const runs = all.filter((run) => run.command === command);
  const seenToFail = runs.findLast((run) => run.observed && run.content === content)?.outcome === "failed";
  const counted = runs.filter(
    (run) => run.observed || run.outcome !== "passed" || !(binding || (seenToFail && run.content === content)),
  );
  const passes = counted
    .slice(counted.findLastIndex((run) => run.outcome !== "passed") + 1)
    .filter((run) => run.content === content);
  const name = `\`${command}\``;
  if (passes.some((run) => run.observed)) return { command, pass: "observed", fails: false, findings: [] };
  if (passes.length > 0) {
    const message = `The only pass of ${name} is the agent's own word.`;
    return { command, pass: "reported", fails: false, findings: [{ kind: "evidence", level: "risk", message }] };
  }
  const fails = counted.findLast((run) => run.content === content)?.outcome === "failed";
  const passedEarlier = counted.some((run) => run.outcome === "passed");
  let why = "it has not been run";
  if (fails) why = "it failed";
  else if (binding && runs.at(-1)?.outcome === "passed" && !runs.at(-1)?.observed)
    why = "a reported pass does not count here. Run it in the shell as written, with no pipe";
  else if (runs.at(-1)?.outcome === "unclear") why = "its last run was stopped, or part of a line that failed";
  else if (runs.length > 0) why = "files have changed since it last began";
  const findings: Finding[] = [
    { kind: "evidence", level: "required", message: `${name} has no pass on the present content: ${why}.` },
  ];
  if (fails && passedEarlier)
    findings.push({ kind: "regression", level: "required", message: `${name} passed earlier and now fails.` });
  return { command, fails, findings };
}

/** The status of each required command, then of any other that the agent reported as passing and later as failing. */
export function judgeCommands(record: TraceRecord, content: string, binding: boolean): CommandStatus[] {
  const required = record.commands.map(({ command }) => command);
  const others = [...new Set(record.runs.map(({ command }) => command))]
    .filter((command) => !required.includes(command))
    .map((command) => judgeCommand(command, record.runs, content, false))
    .map((one) => ({ ...one, findings: one.findings.filter(({ kind }) => kind === "regression") }))
    .filter(({ findings }) => findings.length > 0);
  return [...required.map((command) => judgeCommand(command, record.runs, content, binding)), ...others];
}
