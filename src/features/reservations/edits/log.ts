import { join } from "node:path";
import { z } from "zod";
import { decodeJson } from "../../../api/tool.js";
import { toComparable } from "../../../project/path-spelling.js";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { disk } from "../../../storage/disk.js";
import { LockTimeoutError, withLock } from "../../../storage/lock/lock.js";
import { digest } from "../../../util/text.js";

const RECENT_MS = 10 * 60_000;
/** Edits are spread over 256 files (pages) by a hash of their path, so the folder needs no cleanup. */
const EDITS_PER_PAGE = 32;
const LOCK_WAIT_MS = 100;

const page = z.array(z.object({ file: z.string(), sessionId: z.string(), at: z.number() }));

type RecentEdit = z.infer<typeof page>[number];

async function readRecentEdits(path: string): Promise<RecentEdit[]> {
  const text = (await disk.read(path))?.toString();
  // Pages are not synced, so a power cut may corrupt one. It held only hints.
  const edits = page.safeParse(decodeJson(text)).data ?? [];
  return edits.filter(({ at }) => Date.now() - at < RECENT_MS);
}

/** Records an edit in the mesh's storage, and returns other sessions' recent edits of the same real path. */
export async function logEdit(storageDir: string, file: string, sessionId: string): Promise<RecentEdit[]> {
  const folder = join(storageDir, "edits");
  const path = join(folder, digest(2, toComparable(file)));
  const isSameFile = (edit: RecentEdit): boolean => toComparable(edit.file) === toComparable(file);
  const record = async (): Promise<RecentEdit[]> => {
    const others = (await readRecentEdits(path)).filter((edit) => !isSameFile(edit) || edit.sessionId !== sessionId);
    const edits = [...others, { file, sessionId, at: Date.now() }].slice(-EDITS_PER_PAGE);
    await writeAtomic(path, JSON.stringify(edits), { sync: false });
    return others.filter(isSameFile);
  };
  await disk.makeFolder(folder);
  return withLock(`${path}.lock`, record, { timeoutMs: LOCK_WAIT_MS }).catch((error: unknown) => {
    // Write without the lock: losing another session's hint is better than delaying an edit.
    if (error instanceof LockTimeoutError) return record();
    throw error;
  });
}
