import { constants } from "node:os";
import { createShellActor } from "../../../api/actors.js";
import { print, UsageError, warn } from "../../../api/cli-output.js";
import { ignore } from "../../../util/errors.js";
import { makePrintable, pluralize, toOneLine } from "../../../util/text.js";
import { listWork, snapshotTree } from "../evidence/runs.js";
import { type Caller, finalize, repair, requireTrace, startLoop } from "../operations.js";
import { Workspace } from "../repo/workspace.js";
import { keepOwnWork } from "../traces/peer-edits.js";
import { verifyTrace } from "../verify.js";
import { formatMark } from "./mark.js";
import { OpenCodeRun } from "./opencode.js";
import { buildFirstPrompt, buildRepairPrompt } from "./prompts.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const NO_CHANGE = "No file has changed. Do the task by editing the repository's files.";

export interface OrchestrateFlags {
  executor: string;
  maxLoops: string;
  repo?: string;
  model?: string;
}

interface Job {
  task: string;
  caller: Caller;
  opencode: OpenCodeRun;
  maxLoops: number;
  model?: string;
  signal: AbortSignal;
}

function show(line: string): void {
  print(makePrintable(line)).catch(ignore("the work and the exit status do not depend on a reader"));
}

async function drive({ task, caller, opencode, maxLoops, model, signal }: Job): Promise<void> {
  const started = await startLoop(caller, { task, agent: "opencode" });
  const { traceId } = started;
  const about = { task, traceId };
  show(`${started.resumed ? "resumed" : "started"} ${traceId}`);
  if (started.continues) show(`  with the baseline of ${started.continues}`);
  const env = { PEERMESH_ORCHESTRATED: formatMark(await requireTrace(caller, about)) };
  let prompt = buildFirstPrompt(task, started);
  let actions: string[] = [];
  for (let loop = 1; loop <= maxLoops; loop++) {
    show(`loop ${loop} of ${maxLoops}`);
    await opencode.turn(prompt, { cwd: caller.directory, model, env, signal, show: (line) => show(`  │ ${line}`) });
    const { runs } = await verifyTrace(caller, {
      traceId,
      signal,
      onStart: (command) => show(`  verifying ${command}`),
      onEnd: ({ command, passed, exitCode, stopped }) =>
        show(`  ${command} ${passed ? "passed" : `failed (${stopped ?? `exit ${exitCode}`})`}`),
    });
    signal.throwIfAborted();
    const trace = await requireTrace(caller, about);
    const work = keepOwnWork(trace.record, await listWork(trace, trace.record, await snapshotTree(trace)));
    const { requiredActions, repairFiles } = await repair(caller, about);
    actions = [...(work.length === 0 ? [NO_CHANGE] : []), ...requiredActions];
    signal.throwIfAborted();
    if (actions.length === 0) {
      const { finalState, nextAction } = await finalize(caller, about);
      if (finalState === "success") return show(`success: ${nextAction.reason} Session: ${opencode.sessionId}`);
      // Nothing blocks, so another turn would have nothing to repair.
      if (finalState === "partial_success")
        throw new Error(`partial_success: ${nextAction.reason} Session: ${opencode.sessionId}`);
      actions = [nextAction.reason];
    }
    if (loop < maxLoops) for (const action of actions) show(`  required: ${toOneLine(action, 500)}`);
    prompt = buildRepairPrompt(actions, repairFiles, runs);
  }
  await finalize(caller, { ...about, finalState: "blocked" });
  const heading = `still blocked after ${pluralize(maxLoops, "loop")}. Session: ${opencode.sessionId}`;
  throw new Error([heading, ...actions.map((action) => `  ${toOneLine(action, 500)}`)].join("\n"));
}

/** Rejects unless the loop ends in success. After a signal it sets the exit status as a shell would. */
export async function orchestrate(task: string, flags: OrchestrateFlags): Promise<void> {
  const { executor, repo, model } = flags;
  const maxLoops = Number(flags.maxLoops);
  if (executor !== "opencode")
    throw new UsageError(`there is no executor ${JSON.stringify(executor)}. The only one is "opencode".`);
  if (!Number.isSafeInteger(maxLoops) || maxLoops < 1)
    throw new UsageError(`--max-loops must be a whole number from 1 up, not ${JSON.stringify(flags.maxLoops)}.`);
  if (!task.trim()) throw new UsageError("the task is empty. Say in a sentence what is to be done.");
  const opencode = await OpenCodeRun.find();
  const { root } = await Workspace.at(process.cwd(), repo);
  const caller = {
    actor: await createShellActor(root, "orchestrate"),
    directory: root,
    binding: true,
    isCommandLine: true,
  };

  const stopping = new AbortController();
  const stop = (name: (typeof SIGNALS)[number]): void => {
    process.exitCode = 128 + constants.signals[name];
    stopping.abort();
  };
  for (const name of SIGNALS) process.on(name, stop);
  try {
    await drive({ task, caller, opencode, maxLoops, model, signal: stopping.signal });
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
    warn("Stopped. The changes stay, and the same task resumes its trace.");
  } finally {
    for (const name of SIGNALS) process.off(name, stop);
  }
}
