import { lstat, stat } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Actor } from "../../project/actor.js";
import { resolveWriteTarget, toTreePath } from "../../project/edit-paths.js";
import { checkGlob, covers, type Extent, overlap } from "../../project/path-patterns.js";
import { toComparable } from "../../project/path-spelling.js";
import { findProject } from "../../project/project.js";
import { currentOwner } from "../../storage/owner.js";
import { ignore } from "../../util/errors.js";
import { type Clash, formatClashes, formatRefusal } from "./clashes.js";
import { filterLive, listLiveReservations, type Reservation, reviseReservations } from "./store.js";

const DEFAULT_MINUTES = 30;
const MAX_MINUTES = 24 * 60;
const MAX_PATHS = 1000;
const MAX_HELD = 2000;
const MAX_PATH_LENGTH = 1024;
const MAX_REASON_LENGTH = 500;

export interface Holder extends Actor {
  name: string;
  /** Relative paths start here. */
  directory: string;
}

interface Request {
  paths: string[];
  reason?: string;
  minutes?: number;
}

/** Parses a file, folder or glob. A name that exists on disk is taken literally, even if it looks like a glob. */
async function parseExtent(given: string, directory: string, tree: string): Promise<Extent> {
  const shown = JSON.stringify(given.slice(0, 200));
  if (!given.trim() || given.length > MAX_PATH_LENGTH || given.includes("\0"))
    throw new Error(`${shown} is not a path. Give a file, folder or glob of up to ${MAX_PATH_LENGTH} characters.`);
  if (/^(!|~(\/|$))/.test(given))
    throw new Error(`${shown} starts with "${given[0]}", which is not expanded. Name the files within the project.`);
  const rest = given.split("/").filter((name) => name !== "" && name !== ".");
  let start = isAbsolute(given) ? "/" : directory;
  for (let name = rest[0]; name !== undefined; name = rest[0]) {
    const looksLikeGlob = /[*?]|\[.+\]|\{.*,/.test(name);
    if (looksLikeGlob && !(await lstat(join(start, name)).catch(ignore("no such file, so it is a glob")))) break;
    start = resolve(start, name);
    rest.shift();
  }
  const real = await resolveWriteTarget(start);
  const base = toTreePath(tree, real);
  if (base === undefined) throw new Error(`${shown} is outside the project. Reserve only paths within ${tree}.`);
  const [home, own] = await Promise.all([findProject(real), findProject(tree)]);
  if (home.root === own.root && home.worktree !== tree)
    throw new Error(`${shown} is in another worktree, ${home.worktree}. Reserve only paths of your own, ${tree}.`);
  if (rest.length === 0) {
    const isFolder =
      (await stat(real).catch(ignore("a path may be reserved before it exists")))?.isDirectory() ?? given.endsWith("/");
    return { pattern: base, base, kind: isFolder ? "folder" : "file" };
  }
  const glob = rest.join("/") + (given.endsWith("/") ? "/**" : "");
  checkGlob(glob);
  return { pattern: base === "." ? glob : `${base}/${glob}`, base, kind: "glob" };
}

async function parseExtents(paths: string[], directory: string, tree: string): Promise<Extent[]> {
  if (paths.length === 0 || paths.length > MAX_PATHS)
    throw new Error(`"paths" has ${paths.length} items. Give 1 to ${MAX_PATHS} files, folders or globs.`);
  const extents = await Promise.all(paths.map((path) => parseExtent(path, directory, tree)));
  return [...new Map(extents.map((extent) => [extent.pattern, extent])).values()];
}

function describeReservation({ pattern, name, sessionId, reason, tree, expiresAt }: Reservation): object {
  return { path: pattern, holder: name, sessionId, reason, tree, expiresAt: new Date(expiresAt).toISOString() };
}

/** Reserves all paths or none. Reserving a path again renews the holder's reservation. */
export async function reserve(holder: Holder, { paths, reason, minutes }: Request): Promise<object> {
  if (minutes !== undefined && !(minutes > 0 && minutes <= MAX_MINUTES))
    throw new Error(`"minutes" is ${minutes}. Give more than 0 and at most ${MAX_MINUTES}.`);
  if (reason && reason.length > MAX_REASON_LENGTH)
    throw new Error(`"reason" has ${reason.length} characters and the limit is ${MAX_REASON_LENGTH}. Shorten it.`);
  const { sessionId, name, directory } = holder;
  const [{ worktree: tree }, process] = await Promise.all([findProject(directory), currentOwner()]);
  const extents = await parseExtents(paths, directory, tree);
  let made: Reservation[] = [];
  const clashes: Clash[] = [];
  await reviseReservations(holder.folder, async (all) => {
    const live = await filterLive(all, holder);
    const others = live.filter((one) => one.sessionId !== sessionId);
    for (const extent of extents) {
      for (const reservation of others.filter((one) => overlap(extent, one)))
        clashes.push({ path: extent.pattern, reservation, isBlocking: reservation.tree === tree });
      // Comparing many globs is slow, so let the host use the thread in between.
      await setImmediate();
    }
    const blocking = clashes.filter(({ isBlocking }) => isBlocking);
    if (blocking.length > 0) throw new Error(`nothing was reserved. ${formatRefusal(blocking)}`);
    const own = new Map(
      live.filter((one) => one.sessionId === sessionId && one.tree === tree).map((one) => [one.pattern, one]),
    );
    made = extents.map((extent) => {
      const before = own.get(extent.pattern);
      const span = minutes ?? before?.minutes ?? DEFAULT_MINUTES;
      const details = { reason: reason ?? before?.reason ?? "", minutes: span, expiresAt: Date.now() + span * 60_000 };
      return { sessionId, name, process, tree, ...extent, ...details };
    });
    for (const one of made) own.set(one.pattern, one);
    if (own.size > MAX_HELD)
      throw new Error(`you would hold ${own.size} reservations and the limit is ${MAX_HELD}. Use folders or globs.`);
    return [...live.filter((one) => one.sessionId !== sessionId || one.tree !== tree), ...own.values()];
  });
  const warnings = clashes.length > 0 && { warnings: formatClashes(clashes) };
  return { success: true, ...warnings, reservations: made.map(describeReservation) };
}

/** Without paths, releases all of the holder's reservations. A folder or glob also releases those within it. */
export async function release(holder: Holder, paths: string[] | undefined): Promise<object> {
  const { worktree: tree } = await findProject(holder.directory);
  const extents = paths?.length ? await parseExtents(paths, holder.directory, tree) : undefined;
  const isNamed = (one: Reservation, extent: Extent): boolean =>
    one.tree === tree && (toComparable(extent.pattern) === toComparable(one.pattern) || covers(extent, one.base));
  const isMeant = (one: Reservation): boolean =>
    one.sessionId === holder.sessionId && (extents?.some((extent) => isNamed(one, extent)) ?? true);
  const live = await listLiveReservations(holder);
  const released = live.filter(isMeant);
  for (const extent of extents ?? []) {
    const obstacle = live.find((one) => one.tree === tree && overlap(extent, one));
    if (!obstacle || released.some((one) => isNamed(one, extent))) continue;
    const fault =
      obstacle.sessionId === holder.sessionId
        ? `is part of your reservation ${JSON.stringify(obstacle.pattern)}. Release that, and reserve what you still need`
        : `is reserved by "${obstacle.name}", who alone can release it. Ask with send_message`;
    throw new Error(`nothing was released. ${JSON.stringify(extent.pattern)} ${fault}.`);
  }
  if (released.length > 0) await reviseReservations(holder.folder, (all) => all.filter((one) => !isMeant(one)));
  return { success: true, released: released.map(({ pattern }) => pattern) };
}

export async function list(holder: Holder): Promise<object> {
  const live = await listLiveReservations(holder);
  const named = live.map((one) => (one.sessionId === holder.sessionId ? { ...one, name: holder.name } : one));
  return { success: true, reservations: named.map(describeReservation) };
}
