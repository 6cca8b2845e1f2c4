/** What is to be landed: a worker's worktree, or a plain branch. */

import { basename, dirname } from "node:path";
import { readRecord, type WorktreeRecord } from "../../project/worktrees/record.js";
import type { Checkout } from "../../project/worktrees/repository.js";
import { findNearestNames, sameName } from "../../registry/names.js";
import type { Peer } from "../../registry/roster.js";
import { isBelow } from "../../storage/paths.js";

/** Release 0.1.0 kept no record of a worktree, but named its branch like this. */
const OLD_BRANCH = /^peermesh\/(.+)-[0-9a-z]{4}$/;

export interface WorkerTree {
  checkout: Checkout;
  record: WorktreeRecord;
  /** Absent once the mesh has forgotten the worker. */
  peer?: Peer;
}

export async function listWorkerTrees(checkouts: readonly Checkout[], peers: readonly Peer[]): Promise<WorkerTree[]> {
  const trees = checkouts.map(async (checkout): Promise<WorkerTree[]> => {
    const stored = checkout.gitDir ? await readRecord(checkout.gitDir) : undefined;
    const peer = peers.find(
      ({ session, directory, machine }) =>
        session?.worker && !machine && (directory === checkout.path || isBelow(checkout.path, directory)),
    );
    // The user may have such a branch in the main checkout, and what is uncommitted there is no worker's.
    const isMain = checkout.gitDir !== undefined && basename(dirname(checkout.gitDir)) !== "worktrees";
    const [, oldName] = (!isMain && OLD_BRANCH.exec(checkout.branch ?? "")) || [];
    const record = stored ?? (oldName ? { worker: peer?.name ?? oldName, sessionId: peer?.session?.id } : undefined);
    return record ? [{ checkout, record, peer }] : [];
  });
  return (await Promise.all(trees)).flat();
}

export function isInTurn({ peer }: WorkerTree): boolean {
  return peer !== undefined && peer.state !== "idle" && peer.state !== "offline";
}

/** Takes a worker's name, either of its ids, or its branch. A name that was used twice means the live worker. */
export function findWorkerTree(trees: readonly WorkerTree[], wanted: string): WorkerTree | undefined {
  const exact = trees.find(({ checkout, record, peer }) =>
    [checkout.branch, record.sessionId, peer?.id].includes(wanted),
  );
  const named = trees.filter(({ record }) => sameName(record.worker, wanted));
  const live = named.filter(({ peer }) => peer && peer.state !== "offline");
  const matches = exact ? [exact] : live.length > 0 ? live : named;
  if (matches.length <= 1) return matches[0];
  const branches = matches.map(({ checkout }) => checkout.branch ?? checkout.path).join(", ");
  throw new Error(`${matches.length} worktrees have a worker "${wanted}". Name one by its branch: ${branches}.`);
}

export function explainUnknown(trees: readonly WorkerTree[], wanted: string, what: string): Error {
  const names = findNearestNames(
    wanted,
    trees.map(({ record }) => record.worker),
  ).map((name) => `"${name}"`);
  const hint = names.length > 0 ? `The workers with a worktree are ${names.join(", ")}.` : "No worker has a worktree.";
  return new Error(`there is no ${what} ${JSON.stringify(wanted.slice(0, 100))}. ${hint}`);
}
