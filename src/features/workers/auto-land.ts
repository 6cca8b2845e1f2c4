/** Lands the work of a worker that was started with `land`, each time its turn ends normally. */
import type { Options } from "../../mesh/options.js";
import type { Peer } from "../../registry/roster.js";
import type { Session } from "../../sessions/session.js";
import { ignore } from "../../util/errors.js";
import { cutToBytes, pluralize } from "../../util/text.js";
import { formatRepair } from "../landing/follow-up.js";
import { land } from "../landing/land.js";
import { formatResult, type LandResult } from "../landing/result.js";
import { checkLandingRights } from "./landing-rights.js";
import { findBreak } from "./life.js";
import { type LandingOrder, readAnswer, type WorkerTurn } from "./turn.js";

const MAX_REPAIRS = 3;
const NOT_LANDED = "Its work has not landed. Send it a message to go on, or use land_work.";

export interface AutoLanding {
  order: LandingOrder;
  turn: WorkerTurn;
  worker: Session;
  options: Options;
  listPeers(): Promise<Peer[]>;
  /** Aborts if the worker starts another turn, is interrupted, or the plugin is unloaded. */
  signal: AbortSignal;
  /** Makes the worker's next turn a part of the same task, and returns the parent, in whose name it is asked. */
  continueTask(): Promise<Session>;
}

/** Mail waits meanwhile, because a new turn would change the files that are being landed. */
async function landOnce({ order, turn, worker, options, signal, listPeers }: AutoLanding): Promise<void> {
  const { localPeer } = worker;
  await worker.whilePaused(async () => {
    const result = await land({
      directory: turn.directory,
      source: worker.info.id,
      options,
      signal,
      listPeers,
      openSender: async () => localPeer,
      permit: async (files, commands) => checkLandingRights(order.rights, files, commands),
      isAutomatic: true,
    });
    if (result.success || !signal.aborted) turn.landing = result;
  });
}

/** Returns whether the worker has the request. Its id makes sending it again after a reload harmless. */
async function askToRepair({ turn, worker, options, continueTask }: AutoLanding, repair: string): Promise<boolean> {
  const text = cutToBytes(`It lands by itself when your turn ends.\n${repair}`, options.maxMessageBytes);
  const { localPeer } = await continueTask();
  const { status } = await localPeer.send({ to: worker.id, text, wake: true, report: true, id: turn.id });
  return status === "delivered" || status === "queued";
}

function describeOutcome(result: LandResult, repairs: number): string {
  if (result.status === "already") return `Nothing was landed: it has made no change that ${result.target} lacks.`;
  const after = repairs > 0 ? `, after ${pluralize(repairs, "repair")}` : "";
  return `Its work has ${result.success ? "" : "not "}landed${after}.\n${formatResult(result)}`;
}

/** Returns the outcome for the parent's report. Undefined if the work went back to the worker, and no report is due. */
export async function landAfterTurn(landing: AutoLanding): Promise<string | undefined> {
  const { order, turn, signal } = landing;
  if (!turn.landing && findBreak(turn)) return NOT_LANDED;
  if (!turn.landing) await landOnce(landing);
  if (!turn.landing) return turn.stop ? NOT_LANDED : "Its work has not landed yet, because it has begun another turn.";
  turn.repairs ??= order.repairs;
  const repair = turn.repairs < MAX_REPAIRS && !signal.aborted && formatRepair(turn.landing);
  if (repair) {
    // The next turn may end before the send returns.
    const before = { repairs: order.repairs, firstAnswer: order.firstAnswer };
    Object.assign(order, { repairs: turn.repairs + 1, firstAnswer: order.firstAnswer ?? readAnswer(turn) });
    if (await askToRepair(landing, repair).catch(ignore("the parent is told instead"))) return undefined;
    Object.assign(order, before);
  }
  return describeOutcome(turn.landing, turn.repairs);
}
