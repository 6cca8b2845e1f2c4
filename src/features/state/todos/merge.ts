/** Merges commits into a worker's own branch. The merge is built in the object store, so a conflict changes no file. */
import { join } from "node:path";
import type { ToolContext } from "../../../api/tool-context.js";
import { findOperation, listChanges, moveBranch } from "../../../project/worktrees/move-branch.js";
import { Queue } from "../../../project/worktrees/queue.js";
import { readRecord } from "../../../project/worktrees/record.js";
import type { Checkout, Repository } from "../../../project/worktrees/repository.js";
import { errorText } from "../../../util/errors.js";
import { toOneLine } from "../../../util/text.js";
import { formatList } from "./dependencies.js";
import { listUncommitted } from "./locate.js";

const WORKER_BRANCH = "peermesh/";
const FALLBACK_IDENTITY = ["-c", "user.name=peermesh", "-c", "user.email=peermesh@localhost"];

export interface Needed {
  /** The todo that the commit belongs to. */
  id: string;
  commit: string;
}

interface Merged {
  merged: string[];
  missing: (Needed & { cause: string })[];
}

export function formatPaths(paths: readonly string[]): string {
  return formatList(paths.map((path) => toOneLine(path, 200)));
}

/** Rejects unless this is a worker's worktree, on its own branch, with nothing in progress. */
async function checkMergeable(checkout: Checkout | undefined): Promise<Required<Checkout>> {
  if (!checkout?.gitDir || !(await readRecord(checkout.gitDir)))
    throw new Error("this checkout is the user's own, so nothing is merged into it unasked");
  const { path, branch, gitDir } = checkout;
  const [operation, dirty] = await Promise.all([findOperation(checkout), listUncommitted(path)]);
  if (operation) throw new Error(`your worktree is in the middle of a ${operation.name}. Finish that first`);
  if (!branch?.startsWith(WORKER_BRANCH)) throw new Error("your worktree is not on its own branch");
  if (dirty.length > 0) throw new Error(`you have uncommitted changes in ${formatPaths(dirty)}. Commit them first`);
  return { path, branch, gitDir };
}

async function commitMerge(
  repository: Repository,
  tree: string,
  ours: string,
  { id, commit }: Needed,
): Promise<string> {
  const [signs, identity] = await Promise.all([
    repository.git(["config", "--type=bool", "commit.gpgsign"], { tolerate: [1] }),
    repository.git(["var", "GIT_COMMITTER_IDENT"], { tolerate: [128] }),
  ]);
  const flags = [...(signs === "true" ? ["-S"] : []), "-p", ours, "-p", commit, "-m", `Merge ${toOneLine(id)}`];
  return repository.git([...(identity ? [] : FALLBACK_IDENTITY), "commit-tree", ...flags, tree]);
}

/** Returns a commit that has `head` and all of `needed` that merges cleanly. */
async function buildMerge(repository: Repository, head: string, needed: Needed[]): Promise<Merged & { tip: string }> {
  const result: Merged & { tip: string } = { tip: head, merged: [], missing: [] };
  for (const one of needed) {
    if (await repository.isAncestor(result.tip, one.commit)) result.tip = one.commit;
    else if (!(await repository.isAncestor(one.commit, result.tip))) {
      const { tree, conflicts } = await repository.merge(result.tip, one.commit);
      if (conflicts.length > 0) {
        const cause = `it conflicts with your branch in ${formatPaths(conflicts)}, which you will have to resolve`;
        result.missing.push({ ...one, cause });
        continue;
      }
      result.tip = await commitMerge(repository, tree, result.tip, one);
    }
    result.merged.push(one.id);
  }
  return result;
}

/** Never rejects. What is not merged is in `missing`, with the cause. */
export async function mergeIntoWorker(
  repository: Repository,
  checkout: Checkout | undefined,
  head: string,
  needed: Needed[],
  { allow, signal }: ToolContext,
): Promise<Merged> {
  if (needed.length === 0) return { merged: [], missing: [] };
  try {
    const own = await checkMergeable(checkout);
    const { tip, ...result } = await buildMerge(repository, head, needed);
    if (tip === head) return result;
    const changes = await listChanges(repository, head, tip);
    await allow({ to: "edit", paths: changes.map(({ path }) => join(own.path, path)) }).catch((cause: unknown) => {
      throw new Error("this session may not edit those files", { cause });
    });
    const move = { branch: own.branch, from: head, to: tip, changes, reason: "peermesh: merge dependencies" };
    // The worktree has a queue of its own, because a landing holds the repository's for as long as its check runs.
    const blocking = await Queue.run({ commonDir: own.gitDir }, signal, (queue) =>
      moveBranch(repository, queue, own, { ...move, skipsHooks: true }),
    );
    if (blocking.length > 0) throw new Error(`it would overwrite ${formatPaths(blocking)}. Move that away first`);
    return result;
  } catch (error) {
    const cause = toOneLine(errorText(error), 1000).replace(/\.$/, "");
    return { merged: [], missing: needed.map((one) => ({ ...one, cause })) };
  }
}
