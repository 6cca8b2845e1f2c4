/** What we know of a worker's worktree. It lies in that worktree's git folder, so it goes when the worktree does. */
import { join } from "node:path";
import { z } from "zod";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { owner } from "../../storage/owner.js";
import { parseJson } from "../../util/json.js";
import { lazy } from "../../util/lazy.js";

const FILE = "peermesh.json";

const record = lazy(() =>
  z.looseObject({
    /** The worker's name, and the host's id of its session. */
    worker: z.string(),
    sessionId: z.string().optional(),
    /** The branch that was made for it. It may have switched to another since. */
    branch: z.string().optional(),
    /** The branch that it started from, where its work lands. Absent if that was a detached HEAD. */
    target: z.string().optional(),
    /** The commit that it started from. */
    start: z
      .string()
      .regex(/^[0-9a-f]+$/)
      .optional()
      .catch(undefined),
    /** The checkout that its ignored files were copied from. */
    source: z.string().optional(),
    /** It was started with `land`. A worker can write to this file, so that grants nothing and only shapes a report. */
    lands: z.boolean().optional(),
    /** The first of its ten ports. */
    port: z.number().optional(),
    /** The process that is setting it up, until the worker has its task. */
    starter: owner.optional(),
  }),
);

export type WorktreeRecord = z.infer<typeof record>;

/** Undefined for the user's own worktrees, and for those that release 0.1.0 made. */
export async function readRecord(gitDir: string): Promise<WorktreeRecord | undefined> {
  const path = join(gitDir, FILE);
  const bytes = await disk.read(path);
  return bytes && record.safeParse(await parseJson(bytes.toString(), path)).data;
}

export function writeRecord(gitDir: string, value: WorktreeRecord): Promise<void> {
  return writeAtomic(join(gitDir, FILE), `${JSON.stringify(value)}\n`);
}
