import { z } from "zod";
import type { Actor } from "../../project/actor.js";
import type { StateFolder } from "../../project/state-folder.js";
import { owner } from "../../registry/entry.js";
import { isDead } from "../../storage/owner.js";
import { parseJson, wrongShape } from "../../util/json.js";

/** It names processes and folders of this machine, so it lies where git ignores it. */
export const RESERVATIONS_FILE = ".work/reservations.json";
const KEPT_READINGS = 16;

const reservation = z.object({
  /** The holder. */
  sessionId: z.string(),
  name: z.string(),
  /** The process that made it. A session that resumes in another does not get it back. */
  process: owner,
  /** The real path of the working tree that it binds. */
  tree: z.string(),
  /** Relative to `tree`, which is itself ".". */
  pattern: z.string(),
  kind: z.enum(["file", "folder", "glob"]),
  /** The leading part of `pattern` that is meant literally. */
  base: z.string(),
  reason: z.string(),
  minutes: z.number(),
  /** In milliseconds since 1970. */
  expiresAt: z.number().min(0).max(8e15),
});
const stored = z.object({ reservations: z.array(reservation) });

export type Reservation = z.infer<typeof reservation>;
export type Viewer = Pick<Actor, "folder" | "rival" | "sessionId">;

/** A file is always read, but the same text is not parsed and checked again. */
const readings = new Map<string, { text: string; all: readonly Reservation[] }>();

/** Ended ones too. Callers share them, and leave them be. */
export async function storedReservations(folder: StateFolder): Promise<readonly Reservation[]> {
  const text = (await folder.text(RESERVATIONS_FILE))?.value;
  if (!text?.trim()) return [];
  const known = readings.get(folder.path);
  if (known?.text === text) return known.all;
  const path = folder.resolvePath(RESERVATIONS_FILE);
  const all = stored.safeParse(await parseJson(text, path)).data?.reservations;
  if (!all) throw wrongShape(path, "the list that reserve_files writes");
  if (readings.size >= KEPT_READINGS) readings.clear();
  readings.set(folder.path, { text, all });
  return all;
}

/** Those of `some` that have not ended, each peer's under its present name. */
export async function inForce(some: readonly Reservation[], viewer: Omit<Viewer, "folder">): Promise<Reservation[]> {
  const now = Date.now();
  const names = new Map<string, string | undefined>();
  const nameOf = async ({ sessionId, name, process, expiresAt, minutes }: Reservation): Promise<string | undefined> => {
    // Release 0.1.0 wrote no `seenAt`.
    if (await isDead({ seenAt: expiresAt - minutes * 60_000, ...process }).catch(() => false)) return undefined;
    return sessionId === viewer.sessionId ? name : viewer.rival(sessionId);
  };
  const found: Reservation[] = [];
  for (const one of some) {
    if (one.expiresAt <= now) continue;
    const key = `${one.sessionId} ${one.process.pid} ${one.process.start}`;
    if (!names.has(key)) names.set(key, await nameOf(one));
    const name = names.get(key);
    if (name !== undefined) found.push({ ...one, name });
  }
  return found;
}

/** The actor's own and those of live peers, in every worktree. Creates nothing. */
export async function liveReservations(actor: Viewer): Promise<Reservation[]> {
  return inForce(await storedReservations(actor.folder), actor);
}

/** Stores what `revise` makes of the list, under the lock. If it throws, nothing changes. */
export function reviseReservations(
  folder: StateFolder,
  revise: (all: readonly Reservation[]) => Reservation[] | Promise<Reservation[]>,
): Promise<void> {
  return folder.change(async (write) => {
    const reservations = await revise(await storedReservations(folder));
    await write.text(RESERVATIONS_FILE, `${JSON.stringify({ reservations })}\n`);
  });
}

/** Creates nothing where that session holds none. */
export async function releaseReservations(folder: StateFolder, sessionId: string): Promise<void> {
  if (!(await storedReservations(folder)).some((one) => one.sessionId === sessionId)) return;
  await reviseReservations(folder, (all) => all.filter((one) => one.sessionId !== sessionId));
}
