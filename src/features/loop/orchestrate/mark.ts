/** How `peermesh orchestrate` tells the OpenCode that it starts which trace binds all its sessions. */
import type { Actor } from "../../../project/actor.js";
import { Workspace } from "../repo/workspace.js";
import { recordNamed, type Trace } from "../traces/trace.js";

/** For PEERMESH_ORCHESTRATED. A trace's id has no colon. */
export function formatMark({ record, workspace }: Trace): string {
  return `${record.traceId}:${workspace.root}`;
}

/** It binds even once finalized, so the agent cannot lift the boundary. The mark is inherited by what the agent starts. */
export async function orchestratedTrace(actor: Actor, directory: string, mark: string): Promise<Trace | undefined> {
  const colon = mark.indexOf(":");
  const workspace = await Workspace.at(directory).catch(() => undefined);
  if (workspace?.root !== mark.slice(colon + 1)) return undefined;
  return { actor, workspace, record: await recordNamed(workspace, mark.slice(0, colon)) };
}
