import type { Actor } from "../../../project/actor.js";
import { byTree, filesBehind, pathIn, resolveWriteTarget } from "../../../project/edit-paths.js";
import { covers } from "../../../project/path-patterns.js";
import { StateFolder } from "../../../project/state-folder.js";
import { toOneLine } from "../../../util/text.js";
import { type Clash, clashTexts, findClashes, whomToAsk } from "../clashes.js";
import { type Reservation, reviseReservations, storedReservations } from "../store.js";
import { logEdit } from "./log.js";

/** A burst of edits renews once: when this share of the time has gone. */
const RENEWAL_STEP = 1 / 30;
const MAX_NOTES = 10;

/** `sessionId` is the session that answers for the edit. */
export interface Editor extends Omit<Actor, "folder"> {
  directory: string;
  storageDir: string;
}

interface Place {
  folder: StateFolder;
  tree: string;
  paths: string[];
}

async function placesOf({ directory }: Editor, paths: readonly string[]): Promise<Place[]> {
  const trees = await byTree((await Promise.all(paths.map(filesBehind))).flat(), directory);
  return Promise.all([...trees].map(async ([tree, paths]) => ({ folder: await StateFolder.of(tree), tree, paths })));
}

async function clashesAt(editor: Editor, places: Place[]): Promise<Clash[]> {
  const lists = places.map(({ folder, tree, paths }) => findClashes({ ...editor, folder }, tree, paths));
  return (await Promise.all(lists)).flat();
}

/** Why these absolute paths may not be edited, if so. Only reads. */
export async function objectionTo(editor: Editor, paths: readonly string[]): Promise<string | undefined> {
  const binding = (await clashesAt(editor, await placesOf(editor, paths))).filter(({ binds }) => binds);
  if (binding.length === 0) return undefined;
  return ["Nothing was changed.", ...clashTexts(binding), whomToAsk(binding)].join(" ");
}

/** Gives a note for each reservation that these paths fall under in another worktree. */
export async function warningsOn(editor: Editor, paths: readonly string[]): Promise<string[]> {
  const elsewhere = (await clashesAt(editor, await placesOf(editor, paths))).filter(({ binds }) => !binds);
  if (elsewhere.length === 0) return [];
  return [["Warning:", ...clashTexts(elsewhere), "Your changes may conflict when the branches merge."].join(" ")];
}

/** Records the edit, and gives a note for each live peer that was at one of the files a short while ago. */
export async function recordEdit(editor: Editor, paths: readonly string[]): Promise<string[]> {
  const [directory, ...files] = await Promise.all([
    resolveWriteTarget(editor.directory),
    ...paths.map((path) => resolveWriteTarget(path)),
  ]);
  const earlier = await Promise.all(
    [...new Set(files)].map((file) => logEdit(editor.storageDir, file, editor.sessionId)),
  );
  const notes: string[] = [];
  for (const { file, sessionId, at } of earlier.flat()) {
    const name = notes.length < MAX_NOTES && (await editor.rival(sessionId));
    if (!name) continue;
    const minutes = Math.floor((Date.now() - at) / 60_000);
    const when = minutes < 1 ? "less than a minute" : `${minutes} min`;
    const shown = toOneLine(pathIn(directory, file) ?? file);
    notes.push(
      `Note: your peer "${toOneLine(name)}" edited ${shown} ${when} ago. Agree with send_message on who changes it.`,
    );
  }
  return notes;
}

/** Starts the time of the editor's own reservations of these paths anew. Writes only where there is one. */
export async function renewByUse(editor: Editor, edited: readonly string[]): Promise<void> {
  for (const { folder, tree, paths } of await placesOf(editor, edited)) {
    const now = Date.now();
    const isDue = (one: Reservation): boolean =>
      one.sessionId === editor.sessionId &&
      one.tree === tree &&
      one.expiresAt > Date.now() &&
      one.expiresAt - now < one.minutes * 60_000 * (1 - RENEWAL_STEP) &&
      paths.some((path) => covers(one, path));
    if (!(await storedReservations(folder)).some(isDue)) continue;
    await reviseReservations(folder, (all) =>
      all.map((one) => (isDue(one) ? { ...one, expiresAt: now + one.minutes * 60_000 } : one)),
    );
  }
}
