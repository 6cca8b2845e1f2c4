import { updateCommands } from "../../project/checks/required.js";
import { type ProcessResult, runProcess } from "../../util/process/run.js";
import { recordCommand, snapshotTree } from "./evidence/runs.js";
import { type Caller, requireTrace } from "./operations.js";
import { revise } from "./traces/trace.js";

const DEFAULT_TIMEOUT_MS = 30 * 60_000;
const MAX_OUTPUT_BYTES = 16 * 1024;

export interface CommandRun extends ProcessResult {
  command: string;
  passed: boolean;
}

interface Verification {
  traceId: string;
  repo?: string;
  /** For each command. */
  timeoutMs?: number;
  signal?: AbortSignal;
  onStart?(command: string): unknown;
  onEnd?(run: CommandRun): unknown;
}

/** Runs each required command at the top of the repository, and stores its exit code as observed evidence. */
export async function verifyTrace(
  caller: Caller,
  args: Verification,
): Promise<{ traceId: string; task: string; passed: boolean; runs: CommandRun[] }> {
  const { traceId, timeoutMs = DEFAULT_TIMEOUT_MS, signal = new AbortController().signal } = args;
  const trace = await requireTrace(caller, args);
  const now = await trace.workspace.snapshot();
  await revise(trace, async (record) => {
    record.commands = await updateCommands(record.commands, now);
  });
  const cwd = trace.workspace.root;
  // Under NODE_TEST_CONTEXT, `node --test` runs no file and exits with 0.
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const runs: CommandRun[] = [];
  for (const { command } of trace.record.commands) {
    await args.onStart?.(command);
    const treeBefore = await snapshotTree(trace);
    const limits = { timeoutMs, maxOutputBytes: MAX_OUTPUT_BYTES, signal };
    // Build tools share their daemons with the user's own builds.
    const result = await runProcess(["sh", "-c", command], { cwd, env, sparesDaemons: true, ...limits });
    const exitCode = result.stopped ? undefined : result.exitCode;
    await recordCommand(trace, { command, cwd, exitCode, treeBefore, output: result.stdout + result.stderr });
    const run = { command, passed: exitCode === 0, ...result };
    runs.push(run);
    await args.onEnd?.(run);
    if (signal.aborted) break;
  }
  return { traceId, task: trace.record.task, passed: !signal.aborted && runs.every(({ passed }) => passed), runs };
}
