/** Finds the commit that holds a completed todo's code now. Its branch may have grown, been rewritten or gone. */
import { type Checkout, listDirty, type Repository, readGitFields } from "../../../project/worktrees/repository.js";
import type { Todo, TodoList } from "./list.js";
import { readWork, type Work } from "./work.js";

export interface Located {
  /** Absent if git no longer has it. */
  commit?: string;
  /** Paths that are not committed yet, in the checkout where the todo was completed. */
  uncommitted: string[];
  /** Paths that were uncommitted at completion, and have since vanished without a commit. */
  lost: string[];
}

/** The board itself is nobody's work. */
export async function listUncommitted(checkout: string): Promise<string[]> {
  const paths = (await listDirty(checkout)).map(({ path }) => path);
  return [...new Set(paths)].filter((path) => !path.startsWith(".opencode/state/"));
}

export async function hasCommit(repository: Repository, commit: string): Promise<boolean> {
  return (await repository.git(["rev-parse", "--quiet", "--verify", `${commit}^{commit}`], { tolerate: [1] })) !== "";
}

/** Whether `holder` has all that `commit` changed: by a merge, a squash or a rebase. */
export async function holds(repository: Repository, holder: string, commit: string): Promise<boolean> {
  const base = await repository.git(["merge-base", commit, holder], { tolerate: [1] });
  return base === commit || (base !== "" && repository.contains(holder, commit));
}

function listChangedPaths({ here }: Repository, range: string): Promise<string[]> {
  return readGitFields(here, ["diff", "--name-only", "--no-renames", "-z", range, "--"]);
}

/** After an amend or a rebase, the branch changes the same files again. After a reset it does not. */
async function isContinuedBy(repository: Repository, commit: string, tip: string): Promise<boolean> {
  if (await holds(repository, tip, commit)) return true;
  const [before, now] = await Promise.all([
    listChangedPaths(repository, `${tip}...${commit}`),
    listChangedPaths(repository, `${commit}...${tip}`),
  ]);
  const changed = new Set(now);
  return before.every((path) => changed.has(path));
}

/** Until a worker starts another todo, all that it does counts as a repair of its last one. */
function isLatestOfWorker(todo: Todo, work: Work, list: TodoList): boolean {
  const sessions = [work.worker?.session, todo.owner ?? todo.completed_by].filter(Boolean);
  const isLater = (other: Todo): boolean => {
    if (other.status === "in_progress") return sessions.includes(other.owner);
    const next = readWork(other);
    return next?.checkout === work.checkout && next.at > work.at;
  };
  return work.worker !== undefined && !list.todos.some(isLater);
}

export async function locateWork(
  repository: Repository,
  checkouts: readonly Checkout[],
  list: TodoList,
  todo: Todo,
  work: Work,
): Promise<Located> {
  const { commit, branch, uncommitted: left = [] } = work;
  const isLatest = isLatestOfWorker(todo, work, list);
  const checkout = checkouts.find(({ path, gitDir }) => gitDir && path === work.checkout);
  // The status is read before the branch, so that a commit made in between is not missed by both.
  const dirty = checkout && (isLatest || left.length > 0) ? await listUncommitted(checkout.path) : [];
  const uncommitted = isLatest ? dirty : dirty.filter((path) => left.includes(path));
  if (!(await hasCommit(repository, commit))) return { uncommitted, lost: [] };
  const [tip] = branch ? await repository.readBranches(branch) : [];
  const isRewritten = tip && !(await repository.isAncestor(commit, tip));
  const follows = tip && (isRewritten ? await isContinuedBy(repository, commit, tip) : isLatest || left.length > 0);
  const found = follows ? tip : commit;
  if (left.length === 0 || uncommitted.length > 0) return { commit: found, uncommitted, lost: [] };
  const since = new Set(await listChangedPaths(repository, `${commit}..${found}`));
  return { commit: found, uncommitted, lost: left.some((path) => since.has(path)) ? [] : left };
}
