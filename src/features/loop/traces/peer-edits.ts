/** Separates a loop's own edits from those that peers make in the same working tree. */

import { resolve } from "node:path";
import type { Actor } from "../../../project/actor.js";
import { groupByTree, resolveWriteTarget, toTreePath } from "../../../project/edit-paths.js";
import { ignore } from "../../../util/errors.js";
import { type Difference, Workspace } from "../repo/workspace.js";
import { listEditedFiles, listRecords, revise, type Trace, type TraceRecord } from "./trace.js";

type PeerEdit = NonNullable<TraceRecord["peerEdits"]>[number];

/** The unfinished loops in a working tree that none of these sessions has started. */
async function listOtherLoops(actor: Actor, workspace: Workspace, sessions: readonly string[]): Promise<Trace[]> {
  return (await listRecords(workspace))
    .filter((record) => !record.finalState && !record.sessions.some((id) => sessions.includes(id)))
    .map((record) => ({ actor, workspace, record }));
}

/** Joins consecutive edits of a file by peers into one. Any other change in between starts a new edit. */
async function storePeerEdits(loops: readonly Trace[], edits: readonly PeerEdit[]): Promise<void> {
  for (const trace of loops)
    await revise(trace, (record) => {
      const known = new Map(record.peerEdits?.map((edit) => [edit.path, edit]));
      for (const edit of edits) {
        const last = known.get(edit.path);
        known.set(edit.path, last && last.after === edit.before ? { ...last, after: edit.after } : edit);
      }
      record.peerEdits = [...known.values()];
      record.peerEditCount = (record.peerEditCount ?? 0) + 1;
    });
}

/**
 * Call before an edit of these absolute paths, and call the result after it. `sessions` are the editor and those that
 * it works for. Nothing is hashed or written unless someone else has an unfinished loop in that tree.
 */
export async function watchEdit(
  actor: Actor,
  directory: string,
  sessions: readonly string[],
  paths: readonly string[],
): Promise<() => Promise<void>> {
  const trees = await groupByTree(await Promise.all(paths.map((path) => resolveWriteTarget(path))), directory);
  const endings: (() => Promise<void>)[] = [];
  for (const [root, files] of trees) {
    const workspace = await Workspace.at(root).catch(ignore("a folder outside git has no loop"));
    const loops = workspace ? await listOtherLoops(actor, workspace, sessions) : [];
    if (!workspace || loops.length === 0) continue;
    const started = await Promise.all(files.map(async (path) => ({ path, before: await workspace.hashFile(path) })));
    endings.push(async () => {
      const edits = started.map(async (edit) => ({ ...edit, after: await workspace.hashFile(edit.path) }));
      await storePeerEdits(loops, await Promise.all(edits));
    });
  }
  return async () => {
    for (const end of endings) await end();
  };
}

/** For hosts that do not observe edits: records the files that an agent reports as peer edits in all other loops. */
export async function shareReport({ actor, workspace, record }: Trace, files: readonly string[]): Promise<void> {
  const loops = await listOtherLoops(actor, workspace, [actor.sessionId, ...record.sessions]);
  if (loops.length === 0) return;
  const paths = files.flatMap((file) => toTreePath(workspace.root, resolve(workspace.root, file)) ?? []);
  const edits: PeerEdit[] = [];
  for (const path of paths) edits.push({ path, after: await workspace.hashFile(path) });
  await storePeerEdits(loops, edits);
}

/** The differences from the baseline, except files that only peers have changed. */
export function keepOwnWork(record: TraceRecord, work: readonly Difference[]): Difference[] {
  const edits = new Map(record.peerEdits?.map((edit) => [edit.path, edit]));
  const own = new Set(listEditedFiles(record));
  return work.filter(({ path, before, after }) => {
    const edit = edits.get(path);
    if (!edit || !after.endsWith(edit.after)) return true;
    return edit.before ? !before.endsWith(edit.before) : own.has(path);
  });
}
