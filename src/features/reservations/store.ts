import { z } from "zod";
import type { Actor } from "../../project/actor.js";
import type { StateFolder } from "../../project/state-folder.js";
import { isDead, owner } from "../../storage/owner.js";
import { ignore } from "../../util/errors.js";
import { createShapeError, parseJson } from "../../util/json.js";
import { lazy } from "../../util/lazy.js";

/** The file names processes and folders of this machine, so it is in a folder that git ignores. */
export const RESERVATIONS_FILE = ".work/reservations.json";
const MAX_CACHED = 16;

const reservation = lazy(() =>
  z.object({
    /** The holder. */
    sessionId: z.string(),
    name: z.string(),
    /** The process that made the reservation. A session that resumes in another process does not get it back. */
    process: owner,
    /** The real path of the working tree that it applies to. */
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
  }),
);
const stored = lazy(() => z.object({ reservations: z.array(reservation) }));

export type Reservation = z.infer<typeof reservation>;
export type Viewer = Pick<Actor, "folder" | "findOtherName" | "sessionId">;

/** The file is read every time, but unchanged text is not parsed and validated again. */
const cache = new Map<string, { text: string; all: readonly Reservation[] }>();

/** Includes expired reservations. The result is cached, so callers must not change it. */
export async function readReservations(folder: StateFolder): Promise<readonly Reservation[]> {
  const text = (await folder.text(RESERVATIONS_FILE))?.value;
  if (!text?.trim()) return [];
  const known = cache.get(folder.path);
  if (known?.text === text) return known.all;
  const path = folder.resolvePath(RESERVATIONS_FILE);
  const all = stored.safeParse(await parseJson(text, path)).data?.reservations;
  if (!all) throw createShapeError(path, "the list that reserve_files writes");
  if (cache.size >= MAX_CACHED) cache.clear();
  cache.set(folder.path, { text, all });
  return all;
}

/** Keeps the reservations that have not expired and whose holder is alive. Peers get their current names. */
export async function filterLive(some: readonly Reservation[], viewer: Omit<Viewer, "folder">): Promise<Reservation[]> {
  const now = Date.now();
  const names = new Map<string, string | undefined>();
  const findHolderName = async ({ sessionId, name, process, expiresAt, minutes }: Reservation) => {
    // Release 0.1.0 wrote no `seenAt`.
    const holder = { seenAt: expiresAt - minutes * 60_000, ...process };
    if (await isDead(holder).catch(ignore("a holder counts as alive until it is proven dead"))) return undefined;
    return sessionId === viewer.sessionId ? name : viewer.findOtherName(sessionId);
  };
  const found: Reservation[] = [];
  for (const one of some) {
    if (one.expiresAt <= now) continue;
    const key = `${one.sessionId} ${one.process.pid} ${one.process.start}`;
    if (!names.has(key)) names.set(key, await findHolderName(one));
    const name = names.get(key);
    if (name !== undefined) found.push({ ...one, name });
  }
  return found;
}

/** Lists the reservations of the actor and of live peers, in every worktree. Creates no file. */
export async function listLiveReservations(actor: Viewer): Promise<Reservation[]> {
  return filterLive(await readReservations(actor.folder), actor);
}

/** Replaces the list with the result of `revise`, under the lock. If that throws, nothing changes. */
export function reviseReservations(
  folder: StateFolder,
  revise: (all: readonly Reservation[]) => Reservation[] | Promise<Reservation[]>,
): Promise<void> {
  return folder.change(async (write) => {
    const reservations = await revise(await readReservations(folder));
    await write.text(RESERVATIONS_FILE, `${JSON.stringify({ reservations })}\n`);
  });
}

/** Writes nothing if the session has no reservations. */
export async function releaseReservations(folder: StateFolder, sessionId: string): Promise<void> {
  if (!(await readReservations(folder)).some((one) => one.sessionId === sessionId)) return;
  await reviseReservations(folder, (all) => all.filter((one) => one.sessionId !== sessionId));
}
