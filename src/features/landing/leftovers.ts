import { findOperation } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import { listDirty } from "../../project/worktrees/repository.js";
import { errorText } from "../../util/errors.js";
import type { WorkerTree } from "./source.js";

/** A staged version that differs from the file gets a commit of its own, because `git add` would overwrite it. */
const COMMIT = `
[ "$2" = no ] || git commit --quiet -m "$1" || exit
git add --all || exit
git diff --cached --quiet && ! git rev-parse --quiet --verify MERGE_HEAD >/dev/null && exit
exec git commit --quiet -m "$1"`;

/** Commits what a worker left uncommitted, and returns those paths. If its own merge has conflicts, it returns these. */
export async function commitLeftovers(
  queue: Queue,
  { checkout, record }: WorkerTree,
): Promise<{ committed: string[]; conflicts: string[] }> {
  const [dirty, operation] = await Promise.all([listDirty(checkout.path), findOperation(checkout)]);
  const conflicts = dirty.filter(({ isUnmerged }) => isUnmerged).map(({ path }) => path);
  if (conflicts.length > 0 || (dirty.length === 0 && !operation)) return { committed: [], conflicts };
  if (operation && operation.name !== "merge")
    throw new Error(
      `"${record.worker}" is in the middle of a ${operation.name} in ${checkout.path}. Have it finish or abort that.`,
    );
  const isPartlyStaged = dirty.some(({ state }) => /^[^.?][^.]$/.test(state));
  const message = `Commit what ${record.worker} left uncommitted`;
  await queue.step(checkout.path, COMMIT, message, isPartlyStaged ? "yes" : "no").catch((cause: unknown) => {
    throw new Error(`what "${record.worker}" left uncommitted cannot be committed: ${errorText(cause)}`, { cause });
  });
  return { committed: [...new Set(dirty.map(({ path }) => path))], conflicts };
}
