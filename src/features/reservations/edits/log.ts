import { join } from "node:path";
import { z } from "zod";
import { comparable } from "../../../project/path-spelling.js";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { disk } from "../../../storage/disk.js";
import { LockTimeoutError, withLock } from "../../../storage/lock/lock.js";
import { digest } from "../../../util/ids.js";

const RECENT_MS = 10 * 60_000;
/** With 256 pages, this bounds the folder without a sweep. */
const EDITS_PER_PAGE = 32;
const LOCK_WAIT_MS = 100;

const page = z.array(z.object({ file: z.string(), sessionId: z.string(), at: z.number() }));

type RecentEdit = z.infer<typeof page>[number];

async function recentOn(path: string): Promise<RecentEdit[]> {
  const text = (await disk.read(path))?.toString();
  try {
    return page.parse(JSON.parse(text ?? "[]")).filter(({ at }) => Date.now() - at < RECENT_MS);
  } catch {
    // Pages are not synced, so a power cut may tear one. It held only hints.
    return [];
  }
}

/** Records an edit of a real path in the mesh's storage, and gives other sessions' recent edits of it. */
export async function logEdit(storageDir: string, file: string, sessionId: string): Promise<RecentEdit[]> {
  const folder = join(storageDir, "edits");
  const path = join(folder, digest(2, comparable(file)));
  const isSameFile = (edit: RecentEdit): boolean => comparable(edit.file) === comparable(file);
  const enter = async (): Promise<RecentEdit[]> => {
    const others = (await recentOn(path)).filter((edit) => !isSameFile(edit) || edit.sessionId !== sessionId);
    const edits = [...others, { file, sessionId, at: Date.now() }].slice(-EDITS_PER_PAGE);
    await writeAtomic(path, JSON.stringify(edits), { sync: false });
    return others.filter(isSameFile);
  };
  await disk.makeFolder(folder);
  return withLock(`${path}.lock`, enter, { timeoutMs: LOCK_WAIT_MS }).catch((error: unknown) => {
    // Losing another's hint is better than holding up an edit.
    if (error instanceof LockTimeoutError) return enter();
    throw error;
  });
}
