/** Records where a todo's code is when it is completed, and when it lands. Git never runs under the board's lock. */
import type { Actor } from "../../../project/actor.js";
import { findProject } from "../../../project/project.js";
import type { StateFolder } from "../../../project/state-folder.js";
import { readRecord } from "../../../project/worktrees/record.js";
import { type Checkout, Repository, readGit } from "../../../project/worktrees/repository.js";
import { ignore } from "../../../util/errors.js";
import { changeTodos, type Todo, TodoList } from "./list.js";
import { holds, listUncommitted, locateWork } from "./locate.js";
import { isLanded, readWork, type Work, writeWork } from "./work.js";

const MAX_STORED_PATHS = 50;

type Snapshot = Pick<Work, "commit" | "checkout" | "branch" | "worker" | "uncommitted" | "landing">;

/** Call it under the board's lock, on a todo that was just set to completed. */
export type Recorder = (todo: Todo) => void;

async function takeSnapshot({ path, branch, gitDir }: Checkout): Promise<Snapshot | undefined> {
  const [record, dirty] = await Promise.all([gitDir ? readRecord(gitDir) : undefined, listUncommitted(path)]);
  const commit = await readGit(path, ["rev-parse", "--quiet", "--verify", "HEAD"], { tolerate: [1] });
  const worker = record && { session: record.sessionId, target: record.target };
  const uncommitted = dirty.length > 0 ? dirty.slice(0, MAX_STORED_PATHS) : undefined;
  return commit ? { commit, checkout: path, branch, worker, uncommitted } : undefined;
}

/** A lead often completes a worker's todo only after it has landed the work. */
async function addLanding(repository: Repository, snapshot: Snapshot): Promise<Snapshot> {
  const target = snapshot.uncommitted ? undefined : snapshot.worker?.target;
  const [commit] = target ? await repository.readBranches(target) : [];
  if (!target || !commit || !(await holds(repository, commit, snapshot.commit))) return snapshot;
  return { ...snapshot, landing: { target, commit, tip: snapshot.commit } };
}

async function createRecorder(sessionId: string, directory: string, owners: Set<unknown>): Promise<Recorder> {
  const repository = await Repository.open(directory);
  const byOwner = new Map<unknown, Snapshot | undefined>();
  let own: Snapshot | undefined;
  for (const checkout of await repository.listCheckouts()) {
    if (checkout.path === repository.here) own = await takeSnapshot(checkout);
    else if (checkout.gitDir && owners.size > 0) {
      const worker = (await readRecord(checkout.gitDir))?.sessionId;
      const snapshot = worker && owners.has(worker) && (await takeSnapshot(checkout));
      if (snapshot) byOwner.set(worker, await addLanding(repository, snapshot));
    }
  }
  return (todo) => {
    const snapshot = byOwner.get(todo.owner) ?? own;
    if (!snapshot || !needsRecord(todo) || todo.completed_by !== sessionId) return;
    writeWork(todo, { ...snapshot, at: String(todo.completed_at) }, snapshot.checkout !== repository.root);
  };
}

/** Completing a todo again replaces a record that was incomplete, and no other. */
function needsRecord(todo: Todo): boolean {
  const work = readWork(todo);
  return !work || (work.uncommitted !== undefined && !work.landing);
}

/**
 * Reads git for the todos that are about to be completed. An undefined one is not on the board yet.
 * The code of a todo that a worker owns is in that worker's worktree, whoever completes it.
 */
export async function prepareRecorder(
  { sessionId }: Actor,
  directory: string,
  todos: readonly (Todo | undefined)[],
): Promise<Recorder | undefined> {
  const due = todos.filter((todo) => !todo || needsRecord(todo));
  if (due.length === 0 || !(await findProject(directory)).git) return undefined;
  const owners = new Set(due.flatMap((todo) => (todo?.owner && todo.owner !== sessionId ? [todo.owner] : [])));
  return createRecorder(sessionId, directory, owners).catch(
    ignore("the todo is completed without a commit, and a claim that depends on it warns of that"),
  );
}

/**
 * Marks each completed todo whose code git finds in `target`. That includes todos of other branches, which a claim
 * had merged into `branch`. Safe to repeat.
 */
export async function markLanded(
  folder: StateFolder,
  repository: Repository,
  { branch, target }: { branch: string; target: string; sessionId?: string },
): Promise<void> {
  const list = await TodoList.read(folder);
  const waiting = list.todos.filter((todo) => isLanded(todo) === false);
  if (waiting.length === 0) return;
  const [[commit, branchTip], checkouts] = await Promise.all([
    repository.readBranches(target, branch),
    repository.listCheckouts(),
  ]);
  if (!commit) return;
  const landedTip = branchTip && (await holds(repository, commit, branchTip)) ? branchTip : undefined;
  const landed = new Map<string, Work>();
  for (const todo of waiting) {
    const work = readWork(todo);
    if (!work || (work.branch !== branch && work.worker?.target !== target)) continue;
    const found = await locateWork(repository, checkouts, list, todo, work);
    if (!found.commit || found.uncommitted.length > 0 || found.lost.length > 0) continue;
    if (!(await holds(repository, commit, found.commit))) {
      // A squash of the whole branch hides its earlier commits.
      if (!landedTip || !(await repository.isAncestor(found.commit, landedTip))) continue;
    }
    const landing = { target, commit, tip: (work.branch === branch && landedTip) || found.commit };
    landed.set(todo.id, { ...work, commit: found.commit, uncommitted: undefined, landing });
  }
  if (landed.size === 0) return;
  await changeTodos(folder, ({ todos }) => {
    for (const todo of todos) {
      const work = landed.get(todo.id);
      if (work && readWork(todo)?.at === work.at) writeWork(todo, work, true);
    }
  });
}
