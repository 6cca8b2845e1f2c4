import type { Sessions } from "../../api/feature.js";
import { findNameHolder, NameTakenError } from "../../registry/name-holder.js";
import { nameFault, sameName } from "../../registry/names.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { worktreesIn } from "../../sessions/manager.js";
import type { Session } from "../../sessions/session.js";
import { nonce } from "../../util/ids.js";
import { toOneLine } from "../../util/text.js";
import { releaseReservations } from "../reservations/store.js";
import { releaseClaims, StateFolder } from "../state/actions.js";
import { deriveRights } from "./rights.js";
import { findSupervisor, listWorkingNames, type WorkerSupervisor } from "./supervisor.js";
import { addWorktree, describeWorktree, type Worktree } from "./worktree.js";

const MAX_WORKERS = 8;

const NOT_LOADED =
  "peermesh does not load in a worktree of this project, so the worker could not report. Commit the config that names the plugin, or install it globally.";

interface SpawnRequest {
  prompt: string;
  name?: string;
  agent?: string;
  worktree?: boolean;
}

interface SpawnResult {
  name: string;
  agent_id: string;
  session_id: string;
  branch?: string;
  worktree?: string;
}

interface InterruptResult {
  name: string;
  agent_id: string;
  was_working: boolean;
  /** Where its work is, if it has a worktree. */
  work?: string;
}

function briefing(name: string, parent: Session, tree: Worktree | undefined): string {
  const lines = [
    `You are "${name}", a worker of "${parent.localPeer.name}" (${parent.id}). Your last answer goes there by itself, as your report. To ask something first, use send_message with wait_seconds.`,
    tree && `You have a git worktree of your own, on branch ${tree.branch}. Commit your work there.`,
  ];
  return lines.filter(Boolean).join("\n");
}

async function checkRoom(sessions: Sessions, { info }: Session, name: string): Promise<void> {
  if (info.parent)
    throw new Error(`${info.worker ? "workers" : "subagents"} start no workers. Do it yourself, or ask your parent.`);
  const busy = listWorkingNames(sessions, info.id);
  if (busy.length >= MAX_WORKERS) {
    throw new Error(
      `${MAX_WORKERS} workers at once is the limit, and ${busy.join(", ")} are at work. Wait for a report, or interrupt one.`,
    );
  }
  const fault = nameFault(name);
  if (fault) throw new Error(`${fault}.`);
  const holder = findNameHolder(name, await (await sessions.manager()).node.scan(), "");
  if (holder?.session?.worker && holder.session.parent === info.id)
    throw new Error(`you have a worker "${holder.name}" already. Send it the task, or choose another name.`);
  if (holder) throw new NameTakenError(name, holder);
}

/** Calls for one parent must not overlap: a worker counts towards the limit only once it is enlisted. */
export async function spawn(
  own: WorkerSupervisor,
  parentId: string,
  calling: string | undefined,
  order: SpawnRequest,
): Promise<SpawnResult> {
  const forPeer = own.sessions.lineage.worksForPeer(parentId);
  const manager = await own.sessions.manager();
  const { children } = manager.host;
  const parent = await manager.session(parentId);
  const name = order.name ?? `worker-${nonce(4)}`;
  await checkRoom(own.sessions, parent, name);
  const readRights = await children.readRights(parentId, calling);
  const agent = order.agent ?? readRights.agent;
  const rules = deriveRights(readRights, agent);
  const tree = order.worktree ? await addWorktree(own.directory, worktreesIn(manager.options), name) : undefined;
  const directory = tree?.directory ?? own.directory;
  const title = `${name}: ${toOneLine(order.prompt, 60)}`;
  const contract = { parent: parentId, title, directory, agent, model: readRights.model, rules };
  let id: string | undefined;
  try {
    id = await children.create(contract);
    const child = { ...contract, id };
    let agentId = "";
    await children.start(child, `${briefing(name, parent, tree)}\n\n${order.prompt}`, async () => {
      const supervisor = findSupervisor(directory);
      if (!supervisor) throw new Error(NOT_LOADED);
      agentId = (await supervisor.registerWorker(child.id, name, parent, forPeer)).id;
    });
    return { name, agent_id: agentId, session_id: id, branch: tree?.branch, worktree: tree?.top };
  } catch (error) {
    await own.env.guard("a worker that did not start cannot be cleared away", async () => {
      if (id) {
        findSupervisor(directory)?.forget(id);
        await children.remove({ id, directory });
      }
      await tree?.discard();
    });
    throw error;
  }
}

function ownWorker(peers: Peer[], parentId: string, wanted: string): Peer & { session: { id: string } } {
  const isMine = ({ session }: Peer): boolean => session?.worker === true && session.parent === parentId;
  const matches = peers.filter(({ id, name, session }) => [id, session?.id].includes(wanted) || sameName(name, wanted));
  const found = matches.find(isMine);
  if (found?.session) return { ...found, session: found.session };
  const [other] = matches;
  const names = peers.filter((peer) => isMine(peer) && isOnline(peer)).map(({ name }) => `"${name}"`);
  const yours = names.length > 0 ? `Yours are ${names.slice(0, 20).join(", ")}.` : "You have none.";
  throw new Error(
    other
      ? `"${other.name}" is not your worker, so you can only message it. ${yours}`
      : `there is no worker ${JSON.stringify(wanted.slice(0, 64))}. ${yours}`,
  );
}

export async function interrupt(own: WorkerSupervisor, parentId: string, wanted: string): Promise<InterruptResult> {
  const manager = await own.sessions.manager();
  const peers = await (await manager.session(parentId)).localPeer.peersForModel();
  const { id, name, directory, session } = ownWorker(peers, parentId, wanted);
  const stop = (): Promise<void> => manager.host.children.interrupt({ id: session.id, directory });
  const wasWorking = (await findSupervisor(directory)?.stop(session.id, stop)) ?? false;
  const folder = await StateFolder.of(directory);
  await releaseClaims(folder, session.id);
  await releaseReservations(folder, session.id);
  const work = directory === own.directory ? undefined : await describeWorktree(directory);
  return { name, agent_id: id, was_working: wasWorking, work };
}
