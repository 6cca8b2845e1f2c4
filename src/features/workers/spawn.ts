import type { Sessions } from "../../api/feature.js";
import { findNameHolder, NameTakenError } from "../../registry/name-holder.js";
import { findNameFault } from "../../registry/names.js";
import { resolveWorktreesFolder } from "../../sessions/manager.js";
import type { Session } from "../../sessions/session.js";
import { nonce } from "../../util/ids.js";
import { toOneLine } from "../../util/text.js";
import { deriveRights } from "./rights.js";
import { findSupervisor, listWorkingNames, type WorkerSupervisor } from "./supervisor.js";
import { addWorktree, type Worktree } from "./worktree.js";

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

function buildBriefing(name: string, parent: Session, tree: Worktree | undefined): string {
  const intro = `You are "${name}", a worker of "${parent.localPeer.name}" (${parent.id}). Your last answer goes there by itself, as your report. To ask something first, use send_message with wait_seconds.`;
  if (!tree) return intro;
  return `${intro}\nYou have a git worktree of your own, on branch ${tree.branch}. Commit your work there.`;
}

async function checkCanSpawn(sessions: Sessions, { info }: Session, name: string): Promise<void> {
  if (info.parent)
    throw new Error(`${info.worker ? "workers" : "subagents"} start no workers. Do it yourself, or ask your parent.`);
  const busy = listWorkingNames(info.id);
  if (busy.length >= MAX_WORKERS)
    throw new Error(
      `${MAX_WORKERS} workers at once is the limit, and ${busy.join(", ")} are at work. Wait for a report, or interrupt one.`,
    );
  const fault = findNameFault(name);
  if (fault) throw new Error(`${fault}.`);
  const holder = findNameHolder(name, await (await sessions.manager()).node.scan(), "");
  if (holder?.session?.worker && holder.session.parent === info.id)
    throw new Error(`you have a worker "${holder.name}" already. Send it the task, or choose another name.`);
  if (holder) throw new NameTakenError(name, holder);
}

/** Calls for one parent must not overlap, because a worker counts towards the limit only once it is registered. */
export async function spawn(
  supervisor: WorkerSupervisor,
  parentId: string,
  callingAgent: string | undefined,
  request: SpawnRequest,
): Promise<SpawnResult> {
  const { sessions, directory: parentDirectory } = supervisor;
  const forPeer = sessions.lineage.worksForPeer(parentId);
  const manager = await sessions.manager();
  const { children } = manager.host;
  const parent = await manager.session(parentId);
  const name = request.name ?? `worker-${nonce(4)}`;
  await checkCanSpawn(sessions, parent, name);
  const rights = await children.readRights(parentId, callingAgent);
  const agent = request.agent ?? rights.agent;
  const rules = deriveRights(rights, agent);
  const tree = request.worktree
    ? await addWorktree(parentDirectory, resolveWorktreesFolder(manager.options), name)
    : undefined;
  const directory = tree?.directory ?? parentDirectory;
  const title = `${name}: ${toOneLine(request.prompt, 60)}`;
  const spec = { parent: parentId, title, directory, agent, model: rights.model, rules };
  let id: string | undefined;
  try {
    id = await children.create(spec);
    const child = { ...spec, id };
    let agentId = "";
    await children.start(child, `${buildBriefing(name, parent, tree)}\n\n${request.prompt}`, async () => {
      // In a worktree, the worker belongs to another instance of the plugin.
      const childSupervisor = findSupervisor(directory);
      if (!childSupervisor) throw new Error(NOT_LOADED);
      agentId = (await childSupervisor.enlist(child.id, name, parent, forPeer)).id;
    });
    return { name, agent_id: agentId, session_id: id, branch: tree?.branch, worktree: tree?.top };
  } catch (error) {
    await supervisor.env.guard("a worker that did not start cannot be cleaned up", async () => {
      if (id) {
        findSupervisor(directory)?.forget(id);
        await children.remove({ id, directory });
      }
      await tree?.discard();
    });
    throw error;
  }
}
