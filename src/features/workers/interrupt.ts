import { stopPeer } from "../../mesh/stop.js";
import { sameName } from "../../registry/names.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import type { SessionManager } from "../../sessions/manager.js";
import { releaseReservations } from "../reservations/store.js";
import { releaseClaims, StateFolder } from "../state/actions.js";
import { findSupervisor, type WorkerSupervisor } from "./supervisor.js";
import { describeWorktree } from "./worktree.js";

interface InterruptResult {
  name: string;
  agent_id: string;
  was_working: boolean;
  /** The branch and state of the worker's worktree, if it has one. */
  work?: string;
}

function findOwnWorker(peers: Peer[], parentId: string, wanted: string): Peer & { session: { id: string } } {
  const isMine = ({ session }: Peer): boolean => session?.worker === true && session.parent === parentId;
  const matches = peers.filter(({ id, name, session }) => [id, session?.id].includes(wanted) || sameName(name, wanted));
  const found = matches.find(isMine);
  if (found?.session) return { ...found, session: found.session };
  const [other] = matches;
  const names = peers.filter((peer) => isMine(peer) && isOnline(peer)).map(({ name }) => `"${name}"`);
  const yours = names.length > 0 ? `Yours are ${names.slice(0, 20).join(", ")}.` : "You have none.";
  if (other) throw new Error(`"${other.name}" is not your worker, so you can only message it. ${yours}`);
  throw new Error(`there is no worker ${JSON.stringify(wanted.slice(0, 64))}. ${yours}`);
}

/** Returns whether it was at work. Throws if it has not stopped. */
async function stopWorker(manager: SessionManager, worker: Peer & { session: { id: string } }): Promise<boolean> {
  const { name, directory, session } = worker;
  const { stopped, detail, wasWorking = false } = await stopPeer(manager.node, worker, { byParent: true });
  if (stopped) return wasWorking;
  // A worktree may load an older release into this process. Its sessions answer no calls.
  const supervisor = findSupervisor(directory);
  const local = supervisor?.lodger.current?.find(session.id);
  if (supervisor && local && !("calls" in local))
    return supervisor.stop(session.id, () => manager.host.children.interrupt({ id: session.id, directory }));
  throw new Error(`"${name}" has not stopped: ${detail}.`);
}

export async function interrupt(
  supervisor: WorkerSupervisor,
  parentId: string,
  wanted: string,
): Promise<InterruptResult> {
  const manager = await supervisor.sessions.manager();
  const peers = await (await manager.session(parentId)).localPeer.peersForModel();
  const worker = findOwnWorker(peers, parentId, wanted);
  const { id, name, directory, session } = worker;
  const wasWorking = await stopWorker(manager, worker);
  const folder = await StateFolder.of(directory);
  await releaseClaims(folder, session.id);
  await releaseReservations(folder, session.id);
  const work = directory === supervisor.directory ? undefined : await describeWorktree(directory);
  return { name, agent_id: id, was_working: wasWorking, work };
}

/** The directory's worktree is gone. Its workers leave the mesh for good, and their transcripts stay. */
export async function endWorkers(supervisor: WorkerSupervisor): Promise<void> {
  const manager = await supervisor.sessions.manager();
  await manager.resumed;
  const { directory } = supervisor;
  for (const { info } of manager.allSessions().filter(({ info }) => info.worker)) {
    const { id } = info;
    try {
      await supervisor.retire(id, () => manager.host.children.interrupt({ id, directory }));
      const folder = await StateFolder.of(manager.settings.project);
      await releaseClaims(folder, id);
      await releaseReservations(folder, id);
    } finally {
      manager.deleted(id);
    }
  }
}
