import { nonce } from "../mesh/ids.js";
import { bearerOf, NameTakenError } from "../mesh/naming.js";
import { type Office, worktreesIn } from "../mesh/office.js";
import { oneLine } from "../mesh/plain-text.js";
import type { Session } from "../mesh/session.js";
import { nameFault, sameName } from "../registry/names.js";
import { isOnline, type Peer } from "../registry/roster.js";
import { releaseClaimsOf, StateFolder } from "../state/index.js";
import { releaseAllOf } from "../team/reservations.js";
import { rightsOf } from "../team/worker-rights.js";
import type { Hired, Order, Stopped } from "../team/workers.js";
import { addWorktree, type Worktree, whereabouts } from "../team/worktree.js";
import { atWorkFor, type Foreman, foremanOf } from "./foreman.js";

const MAX_WORKERS = 8;

const NOT_LOADED =
  "peermesh does not load in a worktree of this project, so the worker could not report. Commit the config that names the plugin, or install it globally.";

function briefing(name: string, parent: Session, tree: Worktree | undefined): string {
  const lines = [
    `You are "${name}", a worker of "${parent.member.name}" (${parent.id}). Your last answer goes there by itself, as your report. To ask something first, use send_message with wait_seconds.`,
    tree && `You have a git worktree of your own, on branch ${tree.branch}. Commit your work there.`,
  ];
  return lines.filter(Boolean).join("\n");
}

async function checkRoom(office: Office, { info }: Session, name: string): Promise<void> {
  if (info.parent)
    throw new Error(`${info.worker ? "workers" : "subagents"} start no workers. Do it yourself, or ask your parent.`);
  const busy = atWorkFor(info.id);
  if (busy.length >= MAX_WORKERS) {
    throw new Error(
      `${MAX_WORKERS} workers at once is the limit, and ${busy.join(", ")} are at work. Wait for a report, or interrupt one.`,
    );
  }
  const fault = nameFault(name);
  if (fault) throw new Error(`${fault}.`);
  const bearer = bearerOf(name, await office.station.survey(), "");
  if (bearer?.session?.worker && bearer.session.parent === info.id)
    throw new Error(`you have a worker "${bearer.name}" already. Send it the task, or choose another name.`);
  if (bearer) throw new NameTakenError(name, bearer);
}

/** Calls for one parent must not overlap: a worker counts towards the limit only once it is enlisted. */
export async function spawn(own: Foreman, parentId: string, calling: string | undefined, order: Order): Promise<Hired> {
  const forPeer = own.family.worksForPeer(parentId);
  const office = await own.lodger.office();
  const { crew } = office.host;
  const parent = await office.session(parentId);
  const name = order.name ?? `worker-${nonce(4)}`;
  await checkRoom(office, parent, name);
  const standing = await crew.standing(parentId, calling);
  const agent = order.agent ?? standing.agent;
  const rules = rightsOf(standing, agent);
  const tree = order.worktree ? await addWorktree(own.directory, worktreesIn(office.options), name) : undefined;
  const directory = tree?.directory ?? own.directory;
  const title = `${name}: ${oneLine(order.prompt, 60)}`;
  const contract = { parent: parentId, title, directory, agent, model: standing.model, rules };
  let id: string | undefined;
  try {
    id = await crew.create(contract);
    const child = { ...contract, id };
    let agentId = "";
    await crew.start(child, `${briefing(name, parent, tree)}\n\n${order.prompt}`, async () => {
      const foreman = foremanOf(directory);
      if (!foreman) throw new Error(NOT_LOADED);
      agentId = (await foreman.enlist(child.id, name, parent, forPeer)).id;
    });
    return { name, agent_id: agentId, session_id: id, branch: tree?.branch, worktree: tree?.top };
  } catch (error) {
    await own.lodger.guard("a worker that did not start cannot be cleared away", async () => {
      if (id) {
        foremanOf(directory)?.forget(id);
        await crew.remove({ id, directory });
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

export async function interrupt(own: Foreman, parentId: string, wanted: string): Promise<Stopped> {
  const office = await own.lodger.office();
  const peers = await (await office.session(parentId)).member.peersForModel();
  const { id, name, directory, session } = ownWorker(peers, parentId, wanted);
  const stop = (): Promise<void> => office.host.crew.interrupt({ id: session.id, directory });
  const wasWorking = (await foremanOf(directory)?.stop(session.id, stop)) ?? false;
  const folder = await StateFolder.of(directory);
  await releaseClaimsOf(folder, session.id);
  await releaseAllOf(folder, session.id);
  const work = directory === own.directory ? undefined : await whereabouts(directory);
  return { name, agent_id: id, was_working: wasWorking, work };
}
