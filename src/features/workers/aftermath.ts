/** What follows a worker's turn: its work lands, and its outcome is settled. */

import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { Session } from "../../sessions/session.js";
import { ignore } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";
import { formatResult } from "../landing/result.js";
import { findBreak, type Stop } from "./life.js";
import type { Lives } from "./lives.js";
import { loadReportCode } from "./report-code.js";
import { landingOrders, supervisors } from "./shared.js";
import type { LandingOrder, WorkerTurn } from "./turn.js";

export const DELETED: Stop = { by: "deletion", cause: "its session was deleted" };
export const NEW_TASK = { repairs: 0, firstAnswer: undefined };

/** The landing and the report that follow a turn, while they are under way. */
export interface Settling {
  turn: WorkerTurn;
  stopper: AbortController;
  done: Promise<void>;
}

interface Aftermath {
  env: FeatureEnv;
  sessions: Sessions;
  lives: Lives;
  worker: Session;
  turn: WorkerTurn;
  /** Stops the landing. */
  signal: AbortSignal;
  isUnloading(): boolean;
}

/** After a restart, a worker's landing order is only on disk. Never rejects. */
export function loadOrder(env: FeatureEnv, sessionId: string): Promise<void> {
  return env.guard("a worker's work cannot land by itself", async () =>
    (await loadReportCode()).storedOrder.restoreOrder(env.options.storageDir, sessionId, env.directory),
  );
}

async function land(
  { env, sessions, worker, turn, signal }: Aftermath,
  order: LandingOrder,
): Promise<string | undefined> {
  const continueTask = async (): Promise<Session> => {
    const { id, parent = "" } = worker.info;
    const home = supervisors.get(order.rights.directory)?.sessions;
    if (!home) throw new Error("the parent's directory is not loaded.");
    const session = await (await home.manager()).session(parent);
    sessions.lineage.delegated(id, parent, turn.end?.forPeer);
    return session;
  };
  const { node } = await sessions.manager();
  // A worktree has its own copy of the project's config, which may be missing or changed. The parent's copy decides.
  const parentHost = await supervisors.get(order.rights.directory)?.sessions?.manager();
  const listPeers = () => node.roster({});
  const { landAfterTurn } = (await loadReportCode()).autoLand;
  const { landCheck, landTimeoutMs, worktreeSetup } = parentHost?.options ?? order.rights.options;
  const options = { ...env.options, landCheck, landTimeoutMs, worktreeSetup };
  return landAfterTurn({ order, turn, worker, options, signal, listPeers, continueTask });
}

/** Rejects if the parent was not told. It can then be called again for the same turn. */
export async function settleTurn(aftermath: Aftermath): Promise<void> {
  const { sessions, lives, worker, turn } = aftermath;
  const { id } = worker.info;
  // A host that loses the session in mid-turn fails with an error of its database.
  if (
    turn.failure &&
    !turn.stop &&
    (await sessions.host.describe(id).then((info) => !info, ignore("the failure stands")))
  )
    turn.stop = DELETED;
  if (!landingOrders.has(id)) await loadOrder(aftermath.env, id);
  let wait = findBreak(turn) ? undefined : turn.end?.jobWait;
  // A job may still change the files.
  const order = wait ? undefined : landingOrders.get(id);
  const landing = order && (await land(aftermath, order));
  if (order && !landing) return;
  if (order && aftermath.isUnloading()) throw new Error("the plugin was unloaded during its landing.");
  const { findTodoWait } = (await loadReportCode()).holdings;
  wait ??= await findTodoWait(worker, turn.end?.at ?? 0).catch(ignore("the tools that use the board report its fault"));
  const result = turn.landing;
  const unlanded = result && !result.success && !turn.stop ? toOneLine(formatResult(result)) : undefined;
  await lives.apply(
    worker,
    { type: "settled", turn: turn.id, ending: turn, wait, unlanded, hasLanded: result?.status === "landed" },
    { turn, landing, firstAnswer: order?.firstAnswer },
  );
  if (order) Object.assign(order, NEW_TASK);
}
