/** What follows a landing. If it is killed before the branch has caught up, the next landing of that branch does it. */
import { callTarget } from "../../delivery/connection-pool.js";
import { MeshNode } from "../../mesh/node.js";
import type { Options } from "../../mesh/options.js";
import type { LocalPeer } from "../../mesh/peer.js";
import { findProject } from "../../project/project.js";
import { findCheckout, listChanges, moveBranch } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import { listDirty, type Repository, readGitFields } from "../../project/worktrees/repository.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { ignore } from "../../util/errors.js";
import { quoteWord } from "../../util/shell/quote.js";
import { cutToBytes } from "../../util/text.js";
import type { Made } from "./merge.js";
import { CATCH_UP, formatPaths, LANDED_CALL, type LandResult } from "./result.js";

const UNSENT = new Set(["error", "refused", "full"]);
const CALL_MS = 5000;

/** Moves the worker's branch up to the target, so that its next task starts from there. `made` has just landed. */
export async function catchUp(
  repository: Repository,
  queue: Queue,
  branch: string,
  target: string,
  made?: Made,
): Promise<void> {
  const [[from, to], checkouts] = await Promise.all([
    repository.readBranches(branch, target),
    repository.listCheckouts(),
  ]);
  if (!from || !to || from === to) return;
  const isParent = from === made?.tip && to === made.commit;
  const [isBehind, changes] = await Promise.all([
    isParent || repository.isAncestor(from, to),
    listChanges(repository, from, to),
  ]);
  // After a squash or a rebase, the branch has commits of its own that a move would drop.
  if (!isBehind) return;
  const move = {
    branch,
    from,
    to,
    changes,
    reason: `${CATCH_UP} ${target}`,
  };
  const checkout = await findCheckout(checkouts, branch);
  const blocking = await moveBranch(repository, queue, changes.length > 0 ? checkout : undefined, move);
  if (blocking.length > 0) throw new Error(`it has new uncommitted changes in ${formatPaths(blocking)}`);
}

/** What a worker must do about a conflict or a failed check. */
export function formatRepair(result: LandResult): string | undefined {
  const merge = `git merge --no-edit --ff ${quoteWord(`refs/heads/${result.target}`)}`;
  if (result.status === "conflict")
    return `Your work did not land: it conflicts with ${result.target} in ${formatPaths(result.files)}. In your worktree, run \`${merge}\` unless that merge is open already. Resolve those files so that both changes are kept, then \`git add\` them and commit.`;
  if (result.status !== "failed") return undefined;
  return `Your work did not land: merged with ${result.target}, the check \`${result.check}\` ${result.cause}. In your worktree, run \`${merge}\` to get the same code, fix the cause, and commit. The output ends:\n${result.output}`;
}

/** Rejects if the message was not kept. */
export async function tell(
  me: LocalPeer,
  to: string,
  text: string,
  { wake, maxBytes }: { wake: boolean; maxBytes: number },
): Promise<void> {
  const { status, detail } = await me.send({ to, text: cutToBytes(text, maxBytes), wake, report: true });
  if (UNSENT.has(status)) throw new Error(detail);
}

/** Tells the process of a worker whose own landing gave up that the user has nothing left to do. */
export async function clearNeed({ id }: Peer, options: Options): Promise<void> {
  const handle = await MeshNode.join(options, ignore("the caller has joined too, and reports the mesh's faults"));
  try {
    const holder = await handle.node.connections.findHolder(id);
    if (holder) await callTarget(holder.link, id, LANDED_CALL, null, CALL_MS);
  } finally {
    await handle.leave();
  }
}

/** The live peers in other worktrees that have changed any of the landed files, each with those files. */
export async function findAffected(
  peers: readonly Peer[],
  landed: { commit: string; files: string[] },
  skipped: (string | undefined)[],
): Promise<[Peer, string[]][]> {
  const files = new Set(landed.files);
  const affected = peers.filter(isOnline).map(async (peer): Promise<[Peer, string[]][]> => {
    const { worktree } = await findProject(peer.directory);
    if (skipped.includes(worktree)) return [];
    const committed = ["diff", "--name-only", "--no-renames", "-z", `${landed.commit}...HEAD`, "--"];
    const [own, dirty] = await Promise.all([
      readGitFields(worktree, committed, { tolerate: [128] }),
      listDirty(worktree),
    ]);
    const shared = [...new Set([...own, ...dirty.map(({ path }) => path)])].filter((path) => files.has(path));
    return shared.length > 0 ? [[peer, shared]] : [];
  });
  return (await Promise.all(affected)).flat();
}
