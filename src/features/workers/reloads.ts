/** Carries a directory's workers from one instance of the plugin to the next, in a host that goes on running. */
import { stat } from "node:fs/promises";
import type { FeatureEnv, Sessions } from "../../api/feature.js";
import { tolerate } from "../../util/errors.js";
import { owesReport } from "./life.js";
import { records } from "./lives.js";
import { landingOrders, type SharedSupervisor, supervisors, turns } from "./shared.js";
import type { WorkerTurn } from "./turn.js";

interface Supervisor extends SharedSupervisor {
  readonly env: FeatureEnv;
  readonly sessions: Sessions;
  onTurnStarted(sessionId: string): void;
}

export async function isGone(directory: string): Promise<boolean> {
  return !(await tolerate(stat(directory), "ENOENT", "ENOTDIR"));
}

/** Takes up the turns and the waits that the last instance left. */
export function takeOver(supervisor: Supervisor): void {
  const { env, sessions } = supervisor;
  // OpenCode 1 also loads the plugin in a folder that is gone. The parent's instance ends those workers.
  const resume = (what: string, work: () => Promise<unknown>): void =>
    void env.guard(what, async () => (await isGone(env.directory)) || work());
  for (const [id, turn] of turns) {
    if (turn.directory === env.directory) resume("a worker cannot be followed", () => catchUp(supervisor, id, turn));
    else if (landingOrders.get(id)?.rights.directory === env.directory) supervisor.loadWorktree?.(id, turn);
  }
  for (const [id, { directory, life }] of records)
    if (directory === env.directory && life.outcome && (owesReport(life) || life.isQueued))
      resume("a worker that waits cannot rejoin the mesh", async () => (await sessions.manager()).session(id));
}

/** If the plugin is being unloaded, puts the turn back, so that the next instance sends the report. */
export async function handOver(
  supervisor: Supervisor,
  sessionId: string,
  turn: WorkerTurn,
  error: unknown,
): Promise<void> {
  const successor = supervisors.get(supervisor.env.directory);
  if (successor === supervisor || turns.has(sessionId)) throw error;
  turns.set(sessionId, turn);
  const order = landingOrders.get(sessionId);
  if (successor) await successor.ended(sessionId);
  else if (order) supervisors.get(order.rights.directory)?.loadWorktree?.(sessionId, turn);
}

/** A turn may have begun or ended during a reload of the plugin, when nobody received its events. */
async function catchUp(supervisor: Supervisor, sessionId: string, turn: WorkerTurn): Promise<void> {
  const info = await (await supervisor.sessions.manager()).host.describe(sessionId);
  if (turns.get(sessionId) !== turn) return;
  if (!info) return supervisor.forget(sessionId);
  if (info.busy) return supervisor.onTurnStarted(sessionId);
  if (!turn.begun) return;
  if (!turn.end) turn.failure ??= "has ended its turn during a reload of the plugin, so its answer may be missing";
  await supervisor.ended(sessionId);
}
