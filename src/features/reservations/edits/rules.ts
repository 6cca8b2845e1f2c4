import type { Actor } from "../../../project/actor.js";
import { groupByTree, listEditTargets, resolveWriteTarget, toTreePath } from "../../../project/edit-paths.js";
import { covers } from "../../../project/path-patterns.js";
import { StateFolder } from "../../../project/state-folder.js";
import { toOneLine } from "../../../util/text.js";
import { type Clash, findClashes, formatClashes, formatRefusal } from "../clashes.js";
import { type Reservation, readReservations, reviseReservations } from "../store.js";
import { logEdit } from "./log.js";

/** An edit renews a reservation only after this share of its time, so that a burst of edits writes once. */
const RENEWAL_STEP = 1 / 30;
const MAX_NOTES = 10;

/** `sessionId` is the session that is responsible for the edit: for a subagent, the one that it works for. */
export interface Editor extends Omit<Actor, "folder"> {
  directory: string;
  storageDir: string;
}

async function locatePaths({ directory }: Editor, paths: readonly string[]) {
  const trees = await groupByTree((await Promise.all(paths.map(listEditTargets))).flat(), directory);
  return Promise.all([...trees].map(async ([tree, paths]) => ({ folder: await StateFolder.of(tree), tree, paths })));
}

async function findEditClashes(editor: Editor, edited: readonly string[]): Promise<Clash[]> {
  const places = await locatePaths(editor, edited);
  const lists = places.map(({ folder, tree, paths }) => findClashes({ ...editor, folder }, tree, paths));
  return (await Promise.all(lists)).flat();
}

/** Returns the reason why these absolute paths must not be edited, if there is one. Writes nothing. */
export async function checkEdit(editor: Editor, paths: readonly string[]): Promise<string | undefined> {
  const blocking = (await findEditClashes(editor, paths)).filter(({ isBlocking }) => isBlocking);
  return blocking.length > 0 ? `Nothing was changed. ${formatRefusal(blocking)}` : undefined;
}

/** Returns a warning if these paths are reserved in another worktree. */
export async function listWarnings(editor: Editor, paths: readonly string[]): Promise<string[]> {
  const elsewhere = (await findEditClashes(editor, paths)).filter(({ isBlocking }) => !isBlocking);
  if (elsewhere.length === 0) return [];
  return [["Warning:", ...formatClashes(elsewhere), "Your changes may conflict when the branches merge."].join(" ")];
}

/** Records the edit, and returns a note for each live peer that has recently edited one of the files. */
export async function recordEdit(editor: Editor, paths: readonly string[]): Promise<string[]> {
  const directory = await resolveWriteTarget(editor.directory);
  const files = new Set(await Promise.all(paths.map((path) => resolveWriteTarget(path))));
  const earlier = await Promise.all([...files].map((file) => logEdit(editor.storageDir, file, editor.sessionId)));
  const notes: string[] = [];
  for (const { file, sessionId, at } of earlier.flat()) {
    const name = notes.length < MAX_NOTES && (await editor.findOtherName(sessionId));
    if (!name) continue;
    const minutes = Math.floor((Date.now() - at) / 60_000);
    const when = minutes < 1 ? "less than a minute" : `${minutes} min`;
    const shown = toOneLine(toTreePath(directory, file) ?? file);
    notes.push(
      `Note: your peer "${toOneLine(name)}" edited ${shown} ${when} ago. Agree with send_message on who changes it.`,
    );
  }
  return notes;
}

/** Renews the editor's own reservations of these paths. Writes only if one is due. */
export async function renewReservations(editor: Editor, edited: readonly string[]): Promise<void> {
  for (const { folder, tree, paths } of await locatePaths(editor, edited)) {
    const now = Date.now();
    const isDue = (one: Reservation): boolean =>
      one.sessionId === editor.sessionId &&
      one.tree === tree &&
      one.expiresAt > Date.now() &&
      one.expiresAt - now < one.minutes * 60_000 * (1 - RENEWAL_STEP) &&
      paths.some((path) => covers(one, path));
    if (!(await readReservations(folder)).some(isDue)) continue;
    await reviseReservations(folder, (all) =>
      all.map((one) => (isDue(one) ? { ...one, expiresAt: now + one.minutes * 60_000 } : one)),
    );
  }
}
