/** All the findings on the tree as it is now. */

import { findRequiredCommands } from "../../../project/checks/required.js";
import type { Change, Tree } from "../../../project/tree.js";
import { checkCode } from "../analysis/findings.js";
import { asksForScript } from "../contract/request.js";
import { checkCoverage } from "../evidence/coverage.js";
import { hashContent, judgeCommands, listWork } from "../evidence/runs.js";
import type { Finding } from "../finding.js";
import { keepOwnWork } from "../traces/peer-edits.js";
import { joinTasks, type Trace } from "../traces/trace.js";
import { buildBoundary, checkBoundary } from "./policy.js";

export const LEVELS: readonly Finding["level"][] = ["forbidden", "required", "risk"];

export type Assessment = Awaited<ReturnType<typeof assess>>;

/** Paths that were staged or committed since the start, even if the working copy has been put back. */
async function listStagedChanges({ workspace, record }: Trace): Promise<string[]> {
  const staged = record.staged && (await workspace.staged());
  if (!record.staged || !staged || staged === record.staged) return [];
  const [since, fromBaseline] = await Promise.all([
    workspace.listDifferences(record.staged, staged),
    workspace.listDifferences(record.baseline, staged),
  ]);
  const differing = new Set(keepOwnWork(record, fromBaseline).map(({ path }) => path));
  return since.map(({ path }) => path).filter((path) => differing.has(path));
}

async function checkDefinitions({ record }: Trace, now: Tree): Promise<Finding[]> {
  const present = new Map((await findRequiredCommands(now)).map(({ command, definition }) => [command, definition]));
  return record.commands
    .filter(
      ({ command, definition }) =>
        (present.get(command) ?? "") !== definition && !asksForScript(joinTasks(record), command),
    )
    .map(({ command }) => ({
      kind: "regression",
      level: "required",
      message: `The script behind \`${command}\` was ${present.has(command) ? "changed" : "removed"} after the loop began.`,
    }));
}

/** The changes to these paths. If a peer wrote the new path of a rename, only the deletion is kept. */
function keepPaths(changes: readonly Change[], paths: ReadonlySet<string>): Change[] {
  return changes.flatMap((change): Change | [] => {
    if (paths.has(change.path)) return change;
    return change.from && paths.has(change.from) ? { path: change.from, kind: "deleted" } : [];
  });
}

/** The most serious findings come first. */
export async function assess(trace: Trace, binding: boolean, snapshot?: Tree) {
  const { workspace, record } = trace;
  const [before, now, staged, boundary] = await Promise.all([
    workspace.tree(record.baseline),
    snapshot ?? workspace.snapshot(),
    listStagedChanges(trace),
    buildBoundary(trace),
  ]);
  const work = await listWork(trace, record, now.id);
  const paths = new Set(keepOwnWork(record, work).map(({ path }) => path));
  const changed = [...new Set([...paths, ...staged])];
  const evidence = judgeCommands(record, hashContent(work), binding);
  const checkChanges = async (): Promise<Finding[]> =>
    checkCode(before, now, keepPaths(await now.listChanges(before), paths), joinTasks(record));
  const checks =
    paths.size === 0
      ? []
      : [checkChanges(), checkDefinitions(trace, now), checkCoverage(record.commands, now, [...paths])];
  const inCode = (await Promise.all(checks)).flat();
  const findings = [...checkBoundary(boundary, changed), ...inCode, ...evidence.flatMap((one) => one.findings)];
  findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  return { findings, changed, statuses: evidence, boundary };
}
