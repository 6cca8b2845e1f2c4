/** Which places two peers have been told of. It is kept in a linked worktree's git folder, and goes when that does. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { decodeJson } from "../../../api/tool.js";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { disk } from "../../../storage/disk.js";
import { withLock } from "../../../storage/lock/lock.js";
import { tolerate } from "../../../util/errors.js";
import { digest } from "../../../util/text.js";
import { moveRange, touches } from "./lines.js";
import type { Tree } from "./trees.js";
import type { Conflict, Trial } from "./trial.js";

const record = z.object({
  /** The blob that `ranges` are lines of. */
  baseId: z
    .string()
    .regex(/^[0-9a-f]+$/)
    .optional(),
  ranges: z.array(z.tuple([z.number(), z.number()])),
  kinds: z.array(z.string()),
});

export interface Pair {
  trees: [Tree, Tree];
  peerIds: [string, string];
}

/** Records the conflict, and returns the part of it that is news to this pair. */
export async function claimNews(pair: Pair, conflict: Conflict, trial: Trial): Promise<Conflict | undefined> {
  // The main checkout's git folder holds the others, so it sorts first.
  const [, gitDir = ""] = pair.trees.map((tree) => tree.gitDir).sort();
  const folder = join(gitDir, "peermesh-conflicts");
  await tolerate(mkdir(folder), "EEXIST");
  const file = join(folder, digest(24, ...[...pair.peerIds].sort(), conflict.path));
  return withLock(`${file}.lock`, async () => {
    // The file is not synced. If a power cut damages it, a warning is repeated.
    const known = record.safeParse(decodeJson((await disk.read(file))?.toString())).data ?? { ranges: [], kinds: [] };
    const { kind, baseId = known.baseId } = conflict;
    const hunks = known.baseId && baseId && known.baseId !== baseId ? await trial.diff(known.baseId, baseId) : [];
    const ranges = known.ranges.map((range) => moveRange(range, hunks));
    const places = conflict.places.filter(({ baseLines }) => !ranges.some((range) => touches(range, baseLines)));
    if (kind === "lines" ? places.length === 0 : known.kinds.includes(kind)) return undefined;
    const kinds = [...new Set([...known.kinds, kind])];
    const next = { baseId, ranges: [...ranges, ...places.map(({ baseLines }) => baseLines)], kinds };
    await writeAtomic(file, JSON.stringify(next), { sync: false });
    return { ...conflict, places };
  });
}
