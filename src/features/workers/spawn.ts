import type { Sessions } from "../../api/feature.js";
import type { ToolContext } from "../../api/tool-context.js";
import { mailboxId } from "../../mailbox/id.js";
import { writeAssignment } from "../../registry/assignments.js";
import { findNameHolder, NameTakenError } from "../../registry/name-holder.js";
import { findNameFault, sameName } from "../../registry/names.js";
import type { ChildSessions, ChildSpec, WorkerCli } from "../../sessions/child-sessions.js";
import type { Session } from "../../sessions/session.js";
import { nonce } from "../../util/ids.js";
import { toOneLine } from "../../util/text.js";
import { prepareBriefing } from "./briefing.js";
import { askToLand } from "./landing-rights.js";
import { pickModel } from "./model.js";
import { fillPlaces, listWorkingNames, MAX_WORKERS, starting } from "./places.js";
import { deriveRights } from "./rights.js";
import { landingOrders } from "./shared.js";
import { storeOrder } from "./stored-order.js";
import { findSupervisor, type WorkerSupervisor } from "./supervisor.js";
import { addWorktree } from "./worktree.js";

const NOT_LOADED =
  "peermesh does not load in a worktree of this project, so the worker could not report. Commit the config that names the plugin, or install it globally.";
const TOO_OLD =
  "the committed config names a release of peermesh that cannot land work. Commit the config that you use, or leave out `land`.";

interface SpawnRequest {
  prompt: string;
  name?: string;
  agent?: string;
  cli?: WorkerCli;
  model?: string;
  worktree?: boolean;
  land?: boolean;
}

interface SpawnResult {
  name: string;
  agent_id: string;
  session_id: string;
  branch?: string;
  worktree?: string;
}

/** Returns a way to give the place up again. */
async function reservePlace(sessions: Sessions, { info }: Session, name: string): Promise<() => void> {
  if (info.parent)
    throw new Error(`${info.worker ? "workers" : "subagents"} start no workers. Do it yourself, or ask your parent.`);
  const entries = await (await sessions.manager()).node.scan();
  const busy = listWorkingNames(info.id);
  if (busy.length >= MAX_WORKERS)
    throw new Error(
      `${MAX_WORKERS} workers at once is the limit, and ${busy.join(", ")} are at work. Wait for a report, or interrupt one.`,
    );
  const fault = findNameFault(name);
  if (fault) throw new Error(`${fault}.`);
  const holder = findNameHolder(name, entries, "");
  if (holder?.session?.worker && holder.session.parent === info.id)
    throw new Error(`you have a worker "${holder.name}" already. Send it the task, or choose another name.`);
  if (holder) throw new NameTakenError(name, holder);
  if ([...starting].some((one) => sameName(one.name, name)))
    throw new Error(`a worker "${name}" is being started already. Choose another name.`);
  const place = { name, parent: info.id };
  starting.add(place);
  return () => {
    starting.delete(place);
    fillPlaces();
  };
}

/** Asks for the right to run the CLI, and checks that it can start. */
async function chooseCli(
  children: ChildSessions,
  context: ToolContext,
  { cli, agent, model }: SpawnRequest,
): Promise<ChildSpec["cli"]> {
  if (!cli) return undefined;
  if (agent)
    throw new Error("`agent` names an agent of OpenCode, so it does not go with `cli`. Leave out one of them.");
  if (!children.checkCli) throw new Error("this host cannot run other agents. Leave out `cli`.");
  const command = cli === "codex" ? "codex exec" : `${cli} -p`;
  await context.allow({ to: "run", text: command, commands: [command], always: [`${command} *`] });
  await children.checkCli(cli);
  return { name: cli, model };
}

async function startWorker(
  supervisor: WorkerSupervisor,
  context: ToolContext,
  parent: Session,
  request: SpawnRequest & { name: string },
): Promise<SpawnResult> {
  const { sessions, directory: parentDirectory } = supervisor;
  const { sessionId: parentId, signal } = context;
  const { name, land = false } = request;
  const forPeer = sessions.lineage.worksForPeer(parentId);
  const { host, options, node } = await sessions.manager();
  const { children } = host;
  const cli = await chooseCli(children, context, request);
  const rights = await children.readRights(parentId, context.agent);
  const agent = request.agent ?? rights.agent;
  const rules = deriveRights(rights, agent);
  const model = request.model && !cli ? pickModel(request.model, await children.listModels()) : rights.model;
  const landingRights = land ? await askToLand(context, options, deriveRights(rights, rights.agent)) : undefined;
  signal.throwIfAborted();
  const tree = request.worktree || land ? await addWorktree(parentDirectory, name, options, signal) : undefined;
  const directory = tree?.directory ?? parentDirectory;
  const title = `${name}: ${toOneLine(request.prompt, 60)}`;
  const spec = { parent: parentId, title, directory, agent, model, rules, cli };
  let id: string | undefined;
  let agentId = "";
  try {
    const briefing = await prepareBriefing(name, parent, tree, land);
    signal.throwIfAborted();
    id = await children.create(spec);
    const child = { ...spec, id };
    await children.start(child, `${briefing}\n\n${request.prompt}`, async () => {
      // In a worktree, the worker belongs to another instance of the plugin.
      const childSupervisor = findSupervisor(directory);
      if (!childSupervisor) throw new Error(NOT_LOADED);
      if (landingRights) {
        if (!("retire" in childSupervisor)) throw new Error(TOO_OLD);
        landingOrders.set(child.id, { rights: landingRights, repairs: 0 });
      }
      await supervisor.env.guard("a worker's assignment cannot be logged", () =>
        writeAssignment(node.paths, {
          from: { id: parent.id, name: parent.localPeer.name },
          to: { id: mailboxId("session", child.id), name },
          text: request.prompt.toWellFormed(),
          sentAt: Date.now(),
        }),
      );
      if (landingRights) await storeOrder(node.paths, child.id, landingRights);
      agentId = (await childSupervisor.enlist(child.id, name, parent, forPeer)).id;
    });
  } catch (error) {
    await supervisor.env.guard("a worker that did not start cannot be cleaned up", async () => {
      if (!id) return;
      landingOrders.delete(id);
      findSupervisor(directory)?.forget(id);
      await children.remove({ id, directory });
    });
    await supervisor.env.guard("an unused worktree cannot be removed", () => tree?.discard());
    throw error;
  }
  const sessionId = id;
  await supervisor.env.guard("a worktree's record cannot be written", () => tree?.assign(sessionId, land));
  return { name, agent_id: agentId, session_id: sessionId, branch: tree?.branch, worktree: tree?.top };
}

export async function spawn(
  supervisor: WorkerSupervisor,
  context: ToolContext,
  request: SpawnRequest,
): Promise<SpawnResult> {
  const parent = await (await supervisor.sessions.manager()).session(context.sessionId);
  const name = request.name ?? `worker-${nonce(4)}`;
  const release = await reservePlace(supervisor.sessions, parent, name);
  return startWorker(supervisor, context, parent, { ...request, name }).finally(release);
}
