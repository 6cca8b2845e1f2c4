/** The edit boundary: the contract's globs, and the reservations of live peers. */
import picomatch from "picomatch";
import { listEditTargets, resolveWriteTarget, toTreePath } from "../../../project/edit-paths.js";
import { covers } from "../../../project/path-patterns.js";
import { listPrincipals } from "../../../sessions/principals.js";
import { escapeGlob } from "../../../util/escape.js";
import { toOneLine } from "../../../util/text.js";
import { listLiveReservations } from "../../reservations/store.js";
import type { Finding } from "../finding.js";
import { isOurState, LOOP_FOLDER } from "../repo/workspace.js";
import { addStep, revise, type Trace } from "../traces/trace.js";

export type Boundary = Awaited<ReturnType<typeof buildBoundary>>;

/** Gives the first glob that matches. With the `s` flag, a star also matches a line break in a name. */
function createMatcher(globs: readonly string[]): (path: string) => string | undefined {
  const tests = globs.filter(Boolean).map((glob) => ({ glob, test: picomatch(glob, { dot: true, flags: "s" }) }));
  return (path) => tests.find(({ glob, test }) => test(path) || glob === escapeGlob(path))?.glob;
}

export async function buildBoundary({ actor, workspace, record }: Trace) {
  const own = new Set([actor.sessionId, ...record.sessions].flatMap(listPrincipals));
  const reserved = (await listLiveReservations({ ...actor, folder: workspace.folder })).filter(
    ({ sessionId, tree }) => tree === workspace.root && !own.has(sessionId),
  );
  const globs = reserved.map(({ kind, pattern }) => {
    if (kind === "folder") return pattern === "." ? "**" : `${escapeGlob(pattern)}/**`;
    return kind === "file" ? escapeGlob(pattern) : pattern;
  });
  const avoided = createMatcher(record.contract.avoidEditGlobs);
  const allowed = createMatcher(record.contract.allowedEditGlobs);
  return {
    avoidEditGlobs: [...new Set([...record.contract.avoidEditGlobs, ...globs])],
    /** Why a path is to be avoided, if it is. */
    objection(path: string): string | undefined {
      const holder = reserved.find((one) => covers(one, path));
      if (holder) return `is in avoidEditGlobs (reserved by "${toOneLine(holder.name)}")`;
      const glob = avoided(path);
      return glob && `matches ${toOneLine(glob)} in avoidEditGlobs`;
    },
    isReserved: (path: string) => reserved.some((one) => covers(one, path)),
    allows: (path: string) => allowed(path) !== undefined,
  };
}

export function checkBoundary(boundary: Boundary, paths: readonly string[]): Finding[] {
  return paths.flatMap((file): Finding | [] => {
    const objection = boundary.objection(file);
    const changed = `${toOneLine(file)} was changed, and`;
    if (objection) return { kind: "policy", level: "forbidden", file, message: `${changed} ${objection}.` };
    if (boundary.allows(file)) return [];
    return { kind: "policy", level: "required", file, message: `${changed} lies outside allowedEditGlobs.` };
  });
}

function toRepoPaths({ workspace }: Trace, files: readonly string[]): string[] {
  return [...new Set(files.flatMap((file) => toTreePath(workspace.root, file) ?? []))];
}

/** The reason to refuse an edit of these absolute paths, if there is one. Changes nothing. */
export async function checkEdit(trace: Trace, paths: readonly string[]): Promise<string | undefined> {
  const [boundary, files] = await Promise.all([buildBoundary(trace), Promise.all(paths.map(listEditTargets))]);
  const reasons = toRepoPaths(trace, files.flat()).flatMap((path) => {
    if (path.includes(`.opencode/state/${LOOP_FOLDER}/`)) return `${toOneLine(path)} is the loop's own record.`;
    const objection = !isOurState(path) && boundary.objection(path);
    return objection ? `${toOneLine(path)} ${objection}.` : [];
  });
  if (reasons.length === 0) return undefined;
  const advice = `The loop "${trace.record.traceId}" forbids this edit. Change other files, or finalize the loop as blocked and tell the user.`;
  return ["Nothing was changed.", ...reasons.slice(0, 10), advice].join(" ");
}

/** Records that the host edited these absolute paths. */
export async function recordEdit(trace: Trace, paths: readonly string[]): Promise<void> {
  const files = toRepoPaths(trace, await Promise.all(paths.map((path) => resolveWriteTarget(path))));
  if (files.length === 0) return;
  await revise(trace, (record) => {
    addStep(record, { action: "edit", evidence: "observed", files });
    record.outputs = record.outputs.filter(([path]) => !files.includes(path));
  });
}
