import { UsageError } from "../../api/cli-output.js";
import type { MeshNode } from "../../mesh/node.js";
import type { Options } from "../../mesh/options.js";
import { beginPause, endPause } from "../../mesh/pause.js";
import { stopPeer } from "../../mesh/stop.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { errorText } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";

export interface StopOrder {
  names: string[];
  all?: boolean;
  resume?: boolean;
}

export interface StopScope {
  node: MeshNode;
  options: Options;
  project: string;
}

interface PeerOutcome {
  name: string;
  /** Absent if no peer has that name. */
  id?: string;
  stopped: boolean;
  detail: string;
}

export interface StopOutcome {
  /** Whether all that was asked for has happened. */
  success: boolean;
  results: PeerOutcome[];
  /** Set by `--all` and `--resume`. */
  project?: string;
  paused?: boolean;
  /** Set by `--resume`. */
  wasPaused?: boolean;
  /** Why `--all` could not pause the project. */
  error?: string;
}

export function checkOrder({ names, all, resume }: StopOrder): void {
  if ([names.length > 0, all, resume].filter(Boolean).length !== 1)
    throw new UsageError("give either the names of the sessions to stop, or --all, or --resume.");
  if (names.some((name) => name.trim() === "")) throw new UsageError("a name is empty. Leave it out.");
}

async function stopOne(node: MeshNode, peer: Peer): Promise<PeerOutcome> {
  const { stopped, detail } = await stopPeer(node, peer);
  return { name: peer.name, id: peer.id, stopped, detail };
}

/** A wrong name does not keep the others from being stopped. */
async function stopNamed({ node, options }: StopScope, names: string[]): Promise<StopOutcome> {
  const peers = await node.roster(options);
  const stopping = new Set<string>();
  const stopByName = async (name: string): Promise<PeerOutcome[]> => {
    try {
      const address = await node.addresses.findAnywhere(name, "", node.findBridge(options), options.nats);
      const peer = peers.find(({ id }) => id === address.peer);
      if (!peer) throw new Error("it is not in the list of peers. Try again.");
      if (stopping.has(peer.id)) return [];
      stopping.add(peer.id);
      return [await stopOne(node, peer)];
    } catch (error) {
      return [{ name, stopped: false, detail: errorText(error).replace(/\.$/, "") }];
    }
  };
  const results = (await Promise.all(names.map(stopByName))).flat();
  return { success: results.every(({ stopped }) => stopped), results };
}

/** The pause comes before the list. A new worker registers before it looks for a pause, so it cannot miss both. */
async function stopProject({ node, project }: StopScope): Promise<StopOutcome> {
  // On a full disk the turns are stopped all the same.
  const error = await beginPause(node.paths, project).then(() => undefined, errorText);
  const stopIfRunning = async (peer: Peer): Promise<PeerOutcome[]> => {
    const isFrozen = async () => !peer.parts[0]?.passing && (await node.connections.findHolder(peer.id));
    return isOnline(peer) || (await isFrozen()) ? [await stopOne(node, peer)] : [];
  };
  const peers = (await node.roster({})).filter((peer) => peer.project === project);
  const results = (await Promise.all(peers.map(stopIfRunning))).flat();
  return { success: !error && results.every(({ stopped }) => stopped), results, project, paused: !error, error };
}

export async function carryOut(order: StopOrder, scope: StopScope): Promise<StopOutcome> {
  const { node, project } = scope;
  if (order.all) return stopProject(scope);
  if (!order.resume) return stopNamed(scope, order.names);
  return { success: true, results: [], project, paused: false, wasPaused: await endPause(node.paths, project) };
}

/** `command` is what the user types to get here. */
export function formatOutcome({ results, project, paused, wasPaused, error }: StopOutcome, command: string): string {
  const lines = results.map(
    ({ name, stopped, detail }) =>
      `${stopped ? "Stopped" : "NOT stopped"} "${toOneLine(name, 80)}": ${toOneLine(detail, 600)}.`,
  );
  if (project === undefined) return lines.join("\n");
  const place = toOneLine(project);
  if (wasPaused !== undefined)
    return wasPaused ? `Mail wakes the sessions of ${place} again.` : `${place} was not stopped, so nothing changes.`;
  const pause = paused
    ? `Mail wakes no session of ${place} until your next prompt there, or ${command} --resume.`
    : `Mail can still wake these sessions, because the stop cannot be recorded: ${toOneLine(error ?? "")}`;
  return [...(lines.length > 0 ? lines : ["No session of this project is running."]), pause].join("\n");
}
