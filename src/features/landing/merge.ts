/** The heart of a landing: merge, check, and move the target only if it has not moved meanwhile. */
import { findTestCommands } from "../../project/checks/tests.js";
import { findCheckout, findObstacles, listChanges, moveBranch } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import type { Repository } from "../../project/worktrees/repository.js";
import { type CheckSettings, CheckTree } from "./check.js";
import { commitMerge, readSettings } from "./commit.js";
import { formatPaths, type Outcome } from "./result.js";

const MAX_ROUNDS = 10;

/** A merge that has passed its check, and the commit of the branch that it has merged. */
export interface Made {
  commit: string;
  tip: string;
  files: string[];
}

export interface MergeRequest {
  branch: string;
  target: string;
  /** Without it, the project's test command is used. An empty one checks nothing. */
  check: string | undefined;
  settings: CheckSettings;
  signal: AbortSignal;
  /** Rejects unless these files may be changed and these commands run. */
  permit(files: string[], commands: string[]): Promise<void>;
  /** Called when the merge has passed its check, just before the target moves to it. */
  beforeMove(made: Made): Promise<void>;
}

/** If the merge removes the last tests, the target's command still has to pass. */
export async function chooseCheck(
  repository: Repository,
  check: string | undefined,
  ...trees: string[]
): Promise<string[]> {
  if (check !== undefined) return check.trim() ? [check] : [];
  for (const tree of trees) {
    const commands = await findTestCommands(repository.here, tree);
    if (commands.length > 0) return commands;
  }
  return [];
}

function blockOn(checkout: string, files: string[]): Outcome {
  const cause = `it would overwrite uncommitted changes in ${checkout}: ${formatPaths(files)}. Commit or move them, then land again.`;
  return { status: "blocked", cause, files };
}

/** Returns undefined if the target moved meanwhile. */
async function tryMerge(repository: Repository, queue: Queue, request: MergeRequest): Promise<Outcome | undefined> {
  const { branch, target, signal } = request;
  const [[old, tip], checkouts] = await Promise.all([
    repository.readBranches(target, branch),
    repository.listCheckouts(),
  ]);
  if (!old || !tip) throw new Error(`the branch ${old ? branch : target} has no commit, or was deleted.`);
  const source =
    (checkouts.find((one) => one.branch === target && one.gitDir) ?? checkouts[0])?.path ?? repository.here;
  const [merge, settings] = await Promise.all([repository.merge(old, tip), readSettings(source)]);
  const changes = await listChanges(repository, old, merge.tree);
  if (merge.conflicts.length > 0 ? await repository.contains(old, tip, merge) : changes.length === 0)
    return { status: "already" };
  if (merge.conflicts.length > 0) return { status: "conflict", files: merge.conflicts };

  let checkout = await findCheckout(checkouts, target);
  const files = changes.map(({ path }) => path);
  const commands = await chooseCheck(repository, request.check, merge.tree, old);
  await request.permit(files, commands);
  // A check may take long, so what would block the landing anyway is looked for first.
  const early = checkout && commands.length > 0 ? findObstacles(checkout.path, changes) : undefined;
  const committing = commitMerge(repository, queue, { branch, target, old, tip, tree: merge.tree, source, settings });
  // A hook must have ended before a failure gives up the queue.
  await Promise.allSettled([early, committing]);
  const { commit, hook } = await committing;
  const hasMoved = async (): Promise<boolean> => (await repository.readBranches(target))[0] !== old;

  if (commands.length > 0 || hook) {
    const { blocking = [] } = (await early) ?? {};
    if (checkout && blocking.length > 0) return blockOn(checkout.path, blocking);
    const checks = [...commands.map((command) => ({ name: command, command })), ...(hook ? [hook] : [])];
    const failure = await new CheckTree(repository, queue, request.settings).run(commit, checks, source, signal);
    if (failure && (await hasMoved())) return undefined;
    if (failure) return { status: "failed", check: failure.name, cause: failure.cause, output: failure.output };
    checkout = await findCheckout(await repository.listCheckouts(), target);
  }

  signal.throwIfAborted();
  await request.beforeMove({ commit, tip, files });
  try {
    const move = { branch: target, from: old, to: commit, changes, reason: `peermesh: land ${branch}` };
    const blocking = await moveBranch(repository, queue, checkout, move);
    if (checkout && blocking.length > 0) return (await hasMoved()) ? undefined : blockOn(checkout.path, blocking);
  } catch (error) {
    if (await hasMoved()) return undefined;
    throw error;
  }
  return { status: "landed", commit, files, check: commands.join("; ") || null };
}

/** Rejects with the cause if the landing is blocked. The target is then as it was. */
export async function mergeIntoTarget(repository: Repository, queue: Queue, request: MergeRequest): Promise<Outcome> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const outcome = await tryMerge(repository, queue, request);
    if (outcome) return outcome;
  }
  throw new Error(`${request.target} moved during each of ${MAX_ROUNDS} checks. Land again when it is quiet.`);
}
