/** `peermesh orchestrate` passes a mark to the OpenCode that it starts. It names the trace for all its sessions. */

import type { Actor } from "../../../project/actor.js";
import { ignore } from "../../../util/errors.js";
import { Workspace } from "../repo/workspace.js";
import { requireRecord, type Trace } from "../traces/trace.js";

/** For PEERMESH_ORCHESTRATED. A trace's id has no colon. */
export function formatMark({ record, workspace }: Trace): string {
  return `${record.traceId}:${workspace.root}`;
}

/** The trace applies even once finalized, so the agent cannot lift the boundary. Child processes inherit the mark. */
export async function findOrchestratedTrace(actor: Actor, directory: string, mark: string): Promise<Trace | undefined> {
  const colon = mark.indexOf(":");
  const workspace = await Workspace.at(directory).catch(ignore("a folder outside a repository has no trace"));
  if (workspace?.root !== mark.slice(colon + 1)) return undefined;
  return { actor, workspace, record: await requireRecord(workspace, mark.slice(0, colon)) };
}
