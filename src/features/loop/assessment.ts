/** All the findings on the tree as it is now. */
import { codeFindings } from "./analysis/findings.js";
import { untestedFindings } from "./contract/commands/coverage.js";
import { findRequiredCommands } from "./contract/commands/required.js";
import { asksForScript } from "./contract/request.js";
import { hashContent, type Standing, standings, workIn } from "./evidence.js";
import type { Finding } from "./finding.js";
import { ownWork } from "./peer-edits.js";
import { type Boundary, buildBoundary, policyFindings } from "./policy.js";
import { type Trace, wholeTask } from "./trace.js";
import type { Change, Tree } from "./tree.js";

export const LEVELS: readonly Finding["level"][] = ["forbidden", "required", "risk"];

export interface Assessment {
  /** The gravest first. */
  findings: Finding[];
  changed: string[];
  standings: Standing[];
  boundary: Boundary;
}

/** Paths that were staged or committed since the start, even if the working copy has been put back. */
async function stagedSince({ workspace, record }: Trace): Promise<string[]> {
  const staged = record.staged && (await workspace.staged());
  if (!record.staged || !staged || staged === record.staged) return [];
  const [since, fromBaseline] = await Promise.all([
    workspace.differences(record.staged, staged),
    workspace.differences(record.baseline, staged),
  ]);
  const differing = new Set(ownWork(record, fromBaseline).map(({ path }) => path));
  return since.map(({ path }) => path).filter((path) => differing.has(path));
}

async function changedScripts({ record }: Trace, now: Tree): Promise<Finding[]> {
  const present = new Map((await findRequiredCommands(now)).map(({ command, definition }) => [command, definition]));
  return record.commands
    .filter(
      ({ command, definition }) =>
        (present.get(command) ?? "") !== definition && !asksForScript(wholeTask(record), command),
    )
    .map(({ command }) => ({
      kind: "regression",
      level: "required",
      message: `The script behind \`${command}\` was ${present.has(command) ? "changed" : "removed"} after the loop began.`,
    }));
}

/** Of a rename, only one side may be the agent's. */
function among(changes: readonly Change[], paths: ReadonlySet<string>): Change[] {
  return changes.flatMap((change): Change | [] => {
    if (paths.has(change.path)) return change;
    return change.from && paths.has(change.from) ? { path: change.from, kind: "deleted" } : [];
  });
}

export async function assess(trace: Trace, binding: boolean, snapshot?: Tree): Promise<Assessment> {
  const { workspace, record } = trace;
  const [before, now, staged, boundary] = await Promise.all([
    workspace.tree(record.baseline),
    snapshot ?? workspace.snapshot(),
    stagedSince(trace),
    buildBoundary(trace),
  ]);
  const work = await workIn(trace, record, now.id);
  const paths = new Set(ownWork(record, work).map(({ path }) => path));
  const changed = [...new Set([...paths, ...staged])];
  const evidence = standings(record, hashContent(work), binding);
  const ofCode =
    paths.size === 0
      ? []
      : await Promise.all([
          now
            .changesSince(before)
            .then((changes) => codeFindings(before, now, among(changes, paths), wholeTask(record))),
          changedScripts(trace, now),
          untestedFindings(record.commands, now, [...paths]),
        ]);
  const findings = [...policyFindings(boundary, changed), ...ofCode.flat(), ...evidence.flatMap((one) => one.findings)];
  findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  return { findings, changed, standings: evidence, boundary };
}
