/** What to do about the findings. */

import { pluralize } from "../../../util/text.js";
import type { Finding } from "../finding.js";
import type { TraceRecord } from "../traces/trace.js";
import { type Assessment, LEVELS } from "./assessment.js";

type Action =
  | "start-agent"
  | "run-tests"
  | "add-or-update-tests"
  | "repair-contracts"
  | "expand-context"
  | "replan"
  | "ready-for-review";

interface Advice {
  action: Action;
  reason: string;
  command?: string;
}

export type Guidance = ReturnType<typeof buildGuidance>;

export const BEGIN: Advice = {
  action: "start-agent",
  reason: "Nothing has changed yet. Read mustInspect, edit within allowedEditGlobs, run requiredCommands, evaluate.",
};

export function listBlockers({ findings }: Assessment, failOn: Finding["level"] = "required"): Finding[] {
  return findings.filter(({ level }) => LEVELS.indexOf(level) <= LEVELS.indexOf(failOn));
}

export function buildAdvice(finding: Finding, { statuses, boundary }: Assessment, { traceId }: TraceRecord): Advice {
  const advise = (action: Action, remedy: string, command?: string): Advice => ({
    action,
    reason: `${finding.message} ${remedy}`,
    ...(command && { command }),
  });
  const status = statuses.find(({ findings }) => findings.includes(finding));
  if (status?.fails) return advise("run-tests", "Fix the cause and run it again.", status.command);
  if (status?.pass) return advise("run-tests", "Have it observed.", `peermesh loop verify ${traceId}`);
  if (status) return advise("run-tests", "Run it at the top of the repository.", status.command);
  if (finding.kind === "regression")
    return advise(
      "add-or-update-tests",
      "Restore what checked the code before. If the user wants this change, call start_loop with the same task and one more line that says so, such as: Remove test/a.test.js.",
    );
  if (finding.kind !== "policy") return advise("repair-contracts", "Fix it.");
  if (finding.file && boundary.isReserved(finding.file))
    return advise("replan", "The change may be the holder's own. Ask it before you touch the file.");
  if (finding.level === "forbidden")
    return advise(
      "replan",
      "If you changed it, put it back as it was, and do the task without it. If someone else did, leave it, and call start_loop with the same task and one more line that names this file.",
    );
  return advise(
    "expand-context",
    "Put it back if you changed it, or call start_loop with the same task and one more line that names this file.",
  );
}

function buildReadyAdvice({ findings, statuses }: Assessment): Advice {
  let reason = "Every required command was seen to pass on the present content.";
  if (findings.length > 0)
    reason = `Nothing blocks, but the check has ${pluralize(findings.length, "finding")}. ${findings[0]?.message}`;
  else if (statuses.length === 0) reason = "Nothing blocks. The repository defines no command, so nothing was run.";
  return { action: "ready-for-review", reason };
}

/** The loop blocks exactly when there is `advice`, and is otherwise ready for review. */
export function buildGuidance(record: TraceRecord, assessment: Assessment, advice: Advice | undefined) {
  const blocking = advice !== undefined;
  const requiredCommands = record.commands.map(({ command }) => command);
  const unproven = assessment.statuses.filter(({ command, pass }) => !pass && requiredCommands.includes(command));
  return {
    nextAction: { ...(advice ?? buildReadyAdvice(assessment)), blocking },
    blocking,
    requiredCommands,
    mustInspect: record.contract.mustInspect,
    allowedEditGlobs: record.contract.allowedEditGlobs,
    avoidEditGlobs: assessment.boundary.avoidEditGlobs,
    missingEvidence: unproven.map(({ command }) => command),
  };
}
