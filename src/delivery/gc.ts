/** Removes the files of dead peers. Only files that were seen to be old are removed, so mail that arrives meanwhile stays. */
import { lstat, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { mailboxIdSchema } from "../mailbox/frame.js";
import type { Entry } from "../registry/entry.js";
import type { Registry } from "../registry/registry.js";
import { removeCopies } from "../storage/copies.js";
import { disk } from "../storage/disk.js";
import { tryLock } from "../storage/lock/lock.js";
import { isRefused, locate } from "../storage/owner.js";
import type { Paths } from "../storage/paths.js";
import { ignore, tolerate } from "../util/errors.js";

export const DAY_MS = 24 * 60 * 60_000;
/** A chosen name and a strict policy are a person's settings, and outlast the mail. */
const SETTINGS_MS = 90 * DAY_MS;

async function isOlder(path: string, ms: number): Promise<boolean> {
  const stats = await tolerate(lstat(path), "ENOENT");
  return !stats || Date.now() - stats.mtimeMs > ms;
}

async function areAllOlder(paths: string[], ms: number): Promise<boolean> {
  for (const path of paths) if (!(await isOlder(path, ms))) return false;
  return true;
}

async function listFiles(folder: string): Promise<string[]> {
  return (await disk.list(folder)).map((name) => join(folder, name));
}

/** Damaged files stay until the user deletes them. */
function isDamaged(path: string): boolean {
  return path.endsWith(".damaged");
}

function getRetentionMs(entry: Entry | undefined): number {
  const isPlain = entry?.policy === "accept" && !entry.chosen;
  return Math.max(entry?.mailLifeMs ?? SETTINGS_MS, isPlain ? DAY_MS : SETTINGS_MS);
}

async function clearMailbox(id: string, paths: Paths, registry: Registry): Promise<void> {
  const { folder, journal, lease, drop } = paths.mailbox(id);
  const entryPath = registry.resolvePath(id);
  // A worker that is starting has its own files before it has a journal or an entry.
  const ownFiles = [journal, entryPath, paths.cliWorker(id), paths.landingOrder(id)];
  if (!(await areAllOlder(ownFiles, DAY_MS))) return;
  const entry = await registry.read(id);
  // An entry that exists but cannot be parsed belongs to a later release.
  if (!entry && (await disk.read(entryPath))) return;
  const ms = getRetentionMs(entry);
  if (!(await areAllOlder(ownFiles, ms))) return;
  const lock = await tryLock(lease);
  if (!lock) return;
  try {
    const dropped = await listFiles(drop);
    const copies = await listFiles(paths.files(id));
    if (!(await areAllOlder([...ownFiles, ...dropped, ...copies], ms))) return;
    for (const path of copies) await removeCopies(path);
    for (const path of dropped) if (!isDamaged(path)) await disk.remove(path);
    if (!(await listFiles(drop)).every(isDamaged)) return;
    await rm(paths.cliWorker(id), { recursive: true, force: true });
    await disk.remove(paths.landingOrder(id));
    await disk.remove(entryPath);
    await disk.remove(journal);
  } finally {
    await lock.release();
  }
  await tolerate(rmdir(drop), "ENOENT");
  await tolerate(rmdir(paths.files(id)), "ENOENT");
  await rmdir(folder);
}

/** What cannot be removed now is left for the next time. */
export async function collectGarbage(paths: Paths, registry: Registry, isWanted: () => boolean): Promise<void> {
  // The socket of a process in another pid namespace is our only proof of its death.
  const needed = new Set<string | undefined>();
  for (const id of await disk.list(paths.mailboxes)) {
    if (!isWanted()) return;
    if (!mailboxIdSchema.safeParse(id).success) continue;
    await clearMailbox(id, paths, registry).catch(ignore("the next run tries again"));
    const host = (await registry.read(id))?.host;
    if (host && (await locate(host.owner)) === "other namespace") needed.add(host.socket);
  }
  for (const path of await listFiles(paths.registry)) {
    if (path.endsWith(".tmp") && (await isOlder(path, DAY_MS))) await disk.remove(path);
  }
  for (const path of await listFiles(paths.sockets)) {
    if (!path.endsWith(".sock") || needed.has(path)) continue;
    if ((await isOlder(path, DAY_MS)) && (await isRefused(path))) await disk.remove(path);
  }
}
