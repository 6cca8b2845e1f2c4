/** Brings the code of a claimed todo's dependencies into the claimant's worktree, or says what is missing. */
import type { ToolContext } from "../../../api/tool-context.js";
import { findProject } from "../../../project/project.js";
import type { StateFolder } from "../../../project/state-folder.js";
import { type Checkout, Repository } from "../../../project/worktrees/repository.js";
import { errorText } from "../../../util/errors.js";
import { toOneLine } from "../../../util/text.js";
import { findDependencies, findRemovedDependencies, formatList } from "./dependencies.js";
import { type Todo, TodoList } from "./list.js";
import { hasCommit, holds, locateWork } from "./locate.js";
import { formatPaths, mergeIntoWorker, type Needed } from "./merge.js";
import { readWork, type Work } from "./work.js";

export interface Brought {
  /** The ids of the todos whose code was merged. */
  merged?: string[];
  warning?: string;
}

interface Claim {
  repository: Repository;
  checkouts: Checkout[];
  list: TodoList;
  head: string;
}

/** Direct dependencies come first, because their commits usually include the others. */
function listDependencies(todos: readonly Todo[], list: TodoList): Todo[] {
  const found = new Set(todos.flatMap((todo) => findDependencies(todo, list)));
  for (const todo of found) for (const next of findDependencies(todo, list)) found.add(next);
  return [...found];
}

/** If the work was squashed into its target, merging the original commit would bring the same changes in twice. */
async function preferSquashed(repository: Repository, commit: string, { worker }: Work): Promise<string> {
  const [target] = worker?.target ? await repository.readBranches(worker.target) : [];
  if (!target || (await repository.isAncestor(commit, target))) return commit;
  return (await holds(repository, target, commit)) ? target : commit;
}

/** Returns the commit to merge, and a warning about code that no merge can bring. */
async function findNeed(claim: Claim, todo: Todo): Promise<{ commit?: string; warning?: string }> {
  const { repository, checkouts, list, head } = claim;
  const work = readWork(todo);
  if (!work) {
    const warning = `${todo.id} has no recorded commit, so its code may be missing here. Ask the session that completed it where the code is.`;
    return checkouts.length > 1 ? { warning } : {};
  }
  const { landing } = work;
  if (landing && (await hasCommit(repository, landing.commit))) {
    const isHere = (await hasCommit(repository, landing.tip)) && (await holds(repository, head, landing.tip));
    return isHere ? {} : { commit: landing.commit };
  }
  const isSameCheckout = work.checkout === repository.here;
  const { commit, uncommitted, lost } = await locateWork(repository, checkouts, list, todo, work);
  const place = toOneLine(work.checkout, 300);
  if (!commit)
    return {
      warning: `${todo.id}'s commit ${work.commit} is no longer in the repository. Check whether its code is here, and reopen ${todo.id} if not.`,
    };
  let warning: string | undefined;
  if (uncommitted.length > 0 && !isSameCheckout)
    warning = `${todo.id} may have code that is missing here, because it is not committed in ${place}: ${formatPaths(uncommitted)}. Ask the session that completed it to commit, then claim your todo again by its id.`;
  if (lost.length > 0 && !isSameCheckout)
    warning = `${todo.id} was completed with uncommitted changes in ${place} that never reached its branch: ${formatPaths(lost)}. Ask the session that completed it to commit them, or to complete it again if they are not needed.`;
  if (await holds(repository, head, commit)) return { warning };
  return { commit: await preferSquashed(repository, commit, work), warning };
}

async function bring(dependencies: Todo[], removed: string[], list: TodoList, context: ToolContext): Promise<Brought> {
  const repository = await Repository.open(context.directory);
  const [checkouts, head] = await Promise.all([
    repository.listCheckouts(),
    repository.git(["rev-parse", "--quiet", "--verify", "HEAD"], { tolerate: [1] }),
  ]);
  if (!head && checkouts.length === 1) return {};
  const needed: Needed[] = [];
  const warnings: string[] = [];
  if (removed.length > 0 && checkouts.length > 1)
    warnings.push(
      `The code of ${formatList(removed)} may be missing here, because the board no longer says where it is. Check for it, and ask the session that wrote it for its branch.`,
    );
  for (const todo of dependencies) {
    const { commit, warning } = await findNeed({ repository, checkouts, list, head }, todo);
    if (commit) needed.push({ id: todo.id, commit });
    if (warning) warnings.push(warning);
  }
  const checkout = checkouts.find(({ path }) => path === repository.here);
  const { merged, missing } = await mergeIntoWorker(repository, checkout, head, needed, context);
  for (const { id, commit, cause } of missing)
    warnings.push(`${id}'s code is missing here: ${cause}. To get it, run \`git merge --no-edit --ff ${commit}\`.`);
  return { merged: merged.length > 0 ? merged : undefined, warning: formatList(warnings, "\n") || undefined };
}

/** Call it once the claim is stored. Never rejects, because the claim stands whatever happens here. */
export async function bringDependencies(
  folder: StateFolder,
  claimed: readonly Todo[],
  context: ToolContext,
): Promise<Brought> {
  try {
    if (!(await findProject(context.directory)).git) return {};
    const list = await TodoList.read(folder);
    const all = listDependencies(claimed, list);
    const completed = all.filter(({ status }) => status === "completed");
    const ids = new Set([...claimed, ...all].flatMap((todo) => findRemovedDependencies(todo, list)));
    const removed = [...ids].map((id) => toOneLine(id, 64));
    return completed.length + removed.length > 0 ? await bring(completed, removed, list, context) : {};
  } catch (error) {
    const cause = toOneLine(errorText(error), 500);
    return {
      warning: `The code of the dependencies may be missing here: ${cause}. Claim your todo again by its id, or merge the "commit" of each dependency.`,
    };
  }
}
