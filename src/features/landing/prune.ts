/** Lists the workers' worktrees, and removes those that hold nothing more. */
import { setTimeout as sleep } from "node:timers/promises";
import { StateFolder } from "../../project/state-folder.js";
import { Queue } from "../../project/worktrees/queue.js";
import type { Repository } from "../../project/worktrees/repository.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { isDead } from "../../storage/owner.js";
import { errorText } from "../../util/errors.js";
import { releaseReservations } from "../reservations/store.js";
import { releaseClaims } from "../state/actions.js";
import { isInTurn, listWorkerTrees, type WorkerTree } from "./source.js";
import { addLostGitDirs, readTreeState, type TreeState } from "./unlanded.js";

const LEAVE_WAIT_MS = 5000;
const LEAVE_POLL_MS = 50;

/**
 * Git removes no worktree with submodules unless it is forced, so only then is it, after a last look of our own.
 * The branch goes only if it is still at the commit that was judged, and no other worktree has it.
 */
const REMOVE = `
tree=$1 gitdir=$2 ref=$3 commit=$4 force=
if [ -d "$gitdir/modules" ] && [ -d "$tree" ]; then
  changes=$(git -C "$tree" status --porcelain --untracked-files=all --ignore-submodules=none) || exit
  [ -n "$changes" ] || force=--force
fi
git -c status.showUntrackedFiles=all worktree remove $force "$tree" || exit
[ -n "$commit" ] || exit 0
git worktree list --porcelain | grep -qxF "branch $ref" || git update-ref -d "$ref" "$commit"`;

export interface WorktreeRow extends Pick<TreeState, "ahead" | "uncommitted" | "landed"> {
  worker: string;
  state: Peer["state"] | "starting";
  /** Null for a detached HEAD. */
  branch: string | null;
  target: string | null;
  path: string;
  port?: number;
  /** Why pruning keeps it. */
  keep?: string;
  pruned?: boolean;
  /** What failed in reading or removing it. */
  error?: string;
}

interface Survey {
  repository: Repository;
  listPeers(): Promise<Peer[]>;
}

async function findTrees({ repository, listPeers }: Survey): Promise<{ trees: WorkerTree[]; mainBranch?: string }> {
  const [checkouts, peers] = await Promise.all([repository.listCheckouts(), listPeers()]);
  const trees = await listWorkerTrees(await addLostGitDirs(repository, checkouts), peers);
  // The user may have checked out a worker's branch.
  const linked = trees.filter(({ checkout }) => checkout.gitDir !== repository.commonDir);
  return {
    trees: linked,
    mainBranch: checkouts.find((one) => !linked.some(({ checkout }) => checkout.path === one.path))?.branch,
  };
}

async function inspect(
  repository: Repository,
  tree: WorkerTree,
  mainBranch: string | undefined,
): Promise<{ row: WorktreeRow; own?: TreeState["own"] }> {
  const { checkout, record, peer } = tree;
  const isStarting = record.starter !== undefined && !(await isDead(record.starter));
  const state = isStarting ? "starting" : (peer?.state ?? "offline");
  const known = {
    worker: record.worker,
    state,
    branch: checkout.branch ?? null,
    path: checkout.path,
    port: record.port,
  } as const;
  try {
    const { own, loss, target = null, ...work } = await readTreeState(repository, tree, mainBranch);
    const isAtWork = isStarting || isInTurn(tree) || (peer?.state === "idle" && peer.queued > 0);
    const isHere = checkout.path === repository.here && "this command runs in it";
    const keep = (isAtWork && "its worker is at work") || loss || isHere || undefined;
    return { row: { ...known, target, ...work, keep }, own };
  } catch (error) {
    const unknown = { target: record.target ?? null, ahead: 0, uncommitted: [], landed: false };
    return { row: { ...known, ...unknown, keep: "it cannot be read", error: errorText(error) } };
  }
}

export async function listWorktrees(survey: Survey): Promise<WorktreeRow[]> {
  const { trees, mainBranch } = await findTrees(survey);
  return Promise.all(trees.map(async (tree) => (await inspect(survey.repository, tree, mainBranch)).row));
}

/** A live worker leaves the mesh by itself when its worktree goes. This waits for that, so that its name is free. */
async function endWorker({ repository, listPeers }: Survey, { record, peer }: WorkerTree): Promise<void> {
  const sessionId = record.sessionId ?? peer?.session?.id;
  if (!sessionId) return;
  const folder = await StateFolder.of(repository.root);
  await releaseClaims(folder, sessionId);
  await releaseReservations(folder, sessionId);
  const deadline = performance.now() + LEAVE_WAIT_MS;
  while ((await listPeers()).some((one) => one.session?.id === sessionId && isOnline(one))) {
    if (performance.now() > deadline) throw new Error("its worker is still online. Restart the OpenCode that runs it.");
    await sleep(LEAVE_POLL_MS);
  }
}

/** Takes its turn among the landings. A worktree that cannot be removed does not stop the others. */
export async function pruneWorktrees(survey: Survey, signal: AbortSignal): Promise<WorktreeRow[]> {
  const { repository } = survey;
  const results = await Queue.run(repository, signal, async (queue) => {
    const { trees, mainBranch } = await findTrees(survey);
    const done: [WorkerTree, WorktreeRow][] = [];
    for (const { checkout } of trees) {
      signal.throwIfAborted();
      // Removing the one before may have taken long enough for this worker to start a turn.
      const [tree] = await listWorkerTrees([checkout], await survey.listPeers());
      if (!tree) continue;
      const { row, own } = await inspect(repository, tree, mainBranch);
      done.push([tree, row]);
      row.pruned = false;
      if (row.keep) continue;
      const args = [checkout.path, checkout.gitDir ?? "", `refs/heads/${own?.branch}`, own?.commit ?? ""];
      await queue.step(repository.here, REMOVE, ...args).then(
        () => Object.assign(row, { pruned: true }),
        (error: unknown) => Object.assign(row, { error: errorText(error) }),
      );
    }
    return done;
  });
  return Promise.all(
    results.map(async ([tree, row]) => {
      if (row.pruned)
        await endWorker(survey, tree).catch((error: unknown) => Object.assign(row, { error: errorText(error) }));
      return row;
    }),
  );
}
