import { join } from "node:path";
import { findOperation } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import { type DirtyPath, listDirty, readGit } from "../../project/worktrees/repository.js";
import { errorText } from "../../util/errors.js";
import type { WorkerTree } from "./source.js";

/** A staged version that differs from the file gets a commit of its own, because `git add` would overwrite it. */
const COMMIT = `
message=$1 staged=$2; shift 2
[ "$staged" = no ] || git commit --quiet -m "$message" || exit
git add --all -- . "$@" || exit
git diff --cached --quiet && ! git rev-parse --quiet --verify MERGE_HEAD >/dev/null && exit
exec git commit --quiet -m "$message"`;

/**
 * A merge moves a submodule's pointer but not its checkout. That is no work of the worker's, and to commit it would
 * take the pointer back.
 */
async function isLeftBehind(checkout: string, { path, state, staged, submodule }: DirtyPath): Promise<boolean> {
  if (!submodule || state !== ".M") return false;
  const commit = await readGit(join(checkout, path), ["rev-parse", "HEAD"]);
  const earlier = ["--literal-pathspecs", "log", "-1", "--format=%H", `--find-object=${commit}`, "HEAD", "--", path];
  return commit === staged || (await readGit(checkout, earlier)) !== "";
}

/** Commits what a worker left uncommitted, and returns those paths. If its own merge has conflicts, it returns these. */
export async function commitLeftovers(
  queue: Queue,
  { checkout, record }: WorkerTree,
): Promise<{ committed: string[]; conflicts: string[] }> {
  const [all, operation] = await Promise.all([listDirty(checkout.path), findOperation(checkout)]);
  const edited = all.find(({ submodule }) => submodule?.hasEdits);
  if (edited)
    throw new Error(
      `"${record.worker}" has uncommitted changes inside the submodule ${edited.path}. Have it commit them there.`,
    );
  const isBehind = await Promise.all(all.map((one) => isLeftBehind(checkout.path, one)));
  const dirty = all.filter((_, index) => !isBehind[index]);
  const skipped = all.filter((_, index) => isBehind[index]).map(({ path }) => `:(exclude,literal)${path}`);
  const conflicts = dirty.filter(({ isUnmerged }) => isUnmerged).map(({ path }) => path);
  if (conflicts.length > 0 || (dirty.length === 0 && !operation)) return { committed: [], conflicts };
  if (operation && operation.name !== "merge")
    throw new Error(
      `"${record.worker}" is in the middle of a ${operation.name} in ${checkout.path}. Have it finish or abort that.`,
    );
  const isPartlyStaged = dirty.some(({ state }) => /^[^.?][^.]$/.test(state));
  const message = `Commit what ${record.worker} left uncommitted`;
  await queue
    .step(checkout.path, COMMIT, message, isPartlyStaged ? "yes" : "no", ...skipped)
    .catch((cause: unknown) => {
      throw new Error(`what "${record.worker}" left uncommitted cannot be committed: ${errorText(cause)}`, { cause });
    });
  return { committed: [...new Set(dirty.map(({ path }) => path))], conflicts };
}
