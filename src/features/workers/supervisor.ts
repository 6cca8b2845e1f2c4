import type { FeatureEnv, HostEvent, Sessions } from "../../api/feature.js";
import { newMessageId } from "../../mesh/peer.js";
import type { Session } from "../../sessions/session.js";
import { pause, waitAtMost } from "../../util/async.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { toOneLine } from "../../util/text.js";
import { formatReport } from "./report.js";
import { type LandingOrder, recordText, type WorkerTurn } from "./turn.js";

const STOP_TRIES = 5;
const STOP_RETRY_MS = 1000;
/** Together the tries last longer than the one-minute window of the rate limit. */
const REPORT_TRIES = 15;
const REPORT_RETRY_MS = 5000;
const NEW_TASK = { repairs: 0, firstAnswer: undefined };

/**
 * Shared by all instances of the plugin in this process: each worktree has one, and a reload makes a new one, perhaps
 * of another release. So these names must not change: the keys, `enlist`, `forget`, `stop`, `ended` and `lodger` of a
 * supervisor, and `member` and `hasFarMail` of a session.
 */
const { foremen: supervisors, shifts: turns } = getProcessSlot("workers", () => ({
  foremen: new Map<string, WorkerSupervisor>(), // by directory
  shifts: new Map<string, WorkerTurn>(), // by the worker's session id
}));

/** By the worker's session id. Only in memory, where no worker can add to the rights in them. */
export const landingOrders = getProcessSlot("landing orders", () => new Map<string, LandingOrder>());

/** The landing and the report that follow a turn. */
interface Aftermath {
  stopper: AbortController;
  done: Promise<void>;
  /** The parent has interrupted the worker, and gets a report only if the work landed all the same. */
  isCancelled?: boolean;
}

export function findSupervisor(directory: string): WorkerSupervisor | undefined {
  return supervisors.get(directory);
}

/** Lists the names of a session's workers that are in a turn, or about to begin one. */
export function listWorkingNames(parent: string): string[] {
  return [...turns.keys()].flatMap((id) => {
    const worker = [...supervisors.values()].map(({ lodger }) => lodger.current?.find(id)).find(Boolean);
    return worker?.info.parent === parent ? worker.member.name : [];
  });
}

/** Follows the turns of one directory's workers, and reports each to the worker's parent. */
export class WorkerSupervisor {
  readonly directory: string;
  private readonly aftermaths = new Map<string, Aftermath>();
  private isClosed = false;

  constructor(
    readonly env: FeatureEnv,
    readonly sessions: Sessions,
  ) {
    this.directory = env.directory;
    supervisors.set(env.directory, this);
    for (const [id, turn] of turns) {
      if (turn.directory === env.directory) void env.guard("a worker cannot be followed", () => this.catchUp(id, turn));
      else if (landingOrders.get(id)?.rights.directory === env.directory) this.loadWorktree(id, turn);
    }
  }

  /** How the supervisors of all releases find this directory's sessions. */
  get lodger(): Pick<Sessions, "current"> {
    return this.sessions;
  }

  /** Puts a new child session on the mesh as a worker whose first turn is about to begin. */
  async enlist(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session> {
    const worker = await (await this.sessions.manager()).registerWorker(sessionId, name);
    worker.continueChain(parent.chainLength);
    worker.hasRemoteMail = parent.hasFarMail;
    this.sessions.lineage.delegated(sessionId, parent.info.id, forPeer);
    turns.set(sessionId, { id: newMessageId(), directory: this.directory });
    return worker;
  }

  /** Drops a worker whose turn will never start or end. */
  forget(sessionId: string): void {
    turns.delete(sessionId);
    this.sessions.lineage.finished(sessionId);
  }

  isStarting(sessionId: string): boolean {
    const turn = this.findTurn(sessionId);
    return turn !== undefined && !turn.begun;
  }

  onEvent(event: HostEvent): Promise<void> | undefined {
    const { type, sessionId } = event;
    const turn = this.findTurn(sessionId);
    if (type === "turnEnded") return this.ended(sessionId);
    if (type === "turnStarted") this.onTurnStarted(sessionId);
    if (!turn) return undefined;
    if (type === "turnFailed") this.onTurnFailed(sessionId, turn, event.error);
    if (type === "modelText") recordText(turn, event.messageId, event.partId, event.text);
    if (type === "promptRefused") turn.refused = true;
    return undefined;
  }

  private onTurnStarted(sessionId: string): void {
    this.aftermaths.get(sessionId)?.stopper.abort();
    const turn = this.findTurn(sessionId);
    if (turn && !turn.end) turn.begun = true;
    else if (this.findWorker(sessionId))
      turns.set(sessionId, { id: newMessageId(), directory: this.directory, begun: true });
  }

  private onTurnFailed(sessionId: string, turn: WorkerTurn, error: string | undefined): void {
    turn.failure ??= error === undefined ? "was interrupted" : `has failed: ${toOneLine(error, 500)}`;
    if (turn.begun) return;
    // The host sends no `turnEnded` for a turn that failed before it began.
    turn.begun = true;
    void this.ended(sessionId);
  }

  /** Handles the end of a turn. If a report is due, the promise resolves once it is sent. It never rejects. */
  ended(sessionId: string): Promise<void> | undefined {
    const turn = this.findTurn(sessionId);
    if (!turn?.begun) return undefined;
    turns.delete(sessionId);
    if (turn.onStop) return void turn.onStop();
    turn.end ??= { forPeer: this.sessions.lineage.worksForPeer(sessionId) };
    const earlier = this.aftermaths.get(sessionId)?.done;
    const aftermath: Aftermath = {
      stopper: new AbortController(),
      done: this.env.guard("a worker cannot report", async () => {
        await (landingOrders.has(sessionId) ? earlier : undefined);
        await this.report(sessionId, turn, aftermath)
          .catch((error: unknown) => this.handOver(sessionId, turn, error))
          .finally(() => this.aftermaths.get(sessionId) === aftermath && this.aftermaths.delete(sessionId));
      }),
    };
    this.aftermaths.set(sessionId, aftermath);
    return aftermath.done;
  }

  /** If the plugin is being unloaded, puts the turn back, so that the next instance sends the report. */
  private async handOver(sessionId: string, turn: WorkerTurn, error: unknown): Promise<void> {
    const successor = supervisors.get(this.directory);
    if (successor === this || turns.has(sessionId)) throw error;
    turns.set(sessionId, turn);
    const order = landingOrders.get(sessionId);
    if (successor) await successor.ended(sessionId);
    else if (order) supervisors.get(order.rights.directory)?.loadWorktree(sessionId, turn);
  }

  /** Ends the worker's turn by calling `interrupt`, and sends no report. Returns false if it was not in a turn. */
  async stop(sessionId: string, interrupt: () => Promise<void>): Promise<boolean> {
    this.findWorker(sessionId)?.turn.broke();
    const order = landingOrders.get(sessionId);
    const aftermath = order && this.aftermaths.get(sessionId);
    if (aftermath) {
      aftermath.isCancelled = true;
      aftermath.stopper.abort();
      await waitAtMost(STOP_TRIES * STOP_RETRY_MS, aftermath.done);
    }
    if (order) Object.assign(order, NEW_TASK);
    const turn = this.findTurn(sessionId);
    if (!turn) return aftermath !== undefined;
    const over = new Promise<void>((resolve) => {
      turn.onStop = resolve;
    });
    try {
      // An interrupt that arrives before the turn has started has no effect, so repeat it.
      for (let tries = 0; tries < STOP_TRIES && turns.get(sessionId) === turn; tries++) {
        await interrupt();
        await waitAtMost(STOP_RETRY_MS, over);
      }
    } finally {
      turn.onStop = undefined;
    }
    if (turns.get(sessionId) !== turn) return true;
    if (turn.begun) throw new Error("the worker has not stopped yet. Try again.");
    this.forget(sessionId);
    return true;
  }

  /** Stops a worker whose worktree is gone. The parent is told if it still waits for a report. */
  async retire(sessionId: string, interrupt: () => Promise<void>): Promise<void> {
    await this.aftermaths.get(sessionId)?.done;
    landingOrders.delete(sessionId);
    const turn = this.findTurn(sessionId);
    if (!turn || !(await this.stop(sessionId, interrupt))) return;
    const text = "Your worker has ended in mid-turn, because its worktree was removed.";
    await this.sendReport(await (await this.sessions.manager()).session(sessionId), turn, text);
  }

  /** A landing that is under way is stopped, and the next instance runs it again. */
  async close(): Promise<void> {
    this.isClosed = true;
    if (supervisors.get(this.directory) === this) supervisors.delete(this.directory);
    const landings = [...this.aftermaths].flatMap(([id, aftermath]) => (landingOrders.has(id) ? aftermath : []));
    for (const { stopper } of landings) stopper.abort();
    await waitAtMost(STOP_RETRY_MS, Promise.all(landings.map(({ done }) => done)));
  }

  /** After a reload, a host loads a directory only when it is used, and nothing uses that of an idle worker. */
  private loadWorktree(id: string, { directory, end }: WorkerTurn): void {
    if (!end || supervisors.has(directory)) return;
    void this.env.guard("a worker's landing cannot go on", () => this.sessions.host.children.load({ id, directory }));
  }

  private findWorker(sessionId: string): Session | undefined {
    const session = this.sessions.find(sessionId);
    return session?.info.worker ? session : undefined;
  }

  private findTurn(sessionId: string): WorkerTurn | undefined {
    const turn = turns.get(sessionId);
    return turn?.directory === this.directory ? turn : undefined;
  }

  /** A turn may have begun or ended during a reload of the plugin, when nobody received its events. */
  private async catchUp(sessionId: string, turn: WorkerTurn): Promise<void> {
    const info = await (await this.sessions.manager()).host.describe(sessionId);
    if (turns.get(sessionId) !== turn) return;
    if (!info) return this.forget(sessionId);
    if (info.busy) return this.onTurnStarted(sessionId);
    if (!turn.begun) return;
    if (!turn.end) turn.failure ??= "has ended its turn during a reload of the plugin, so its answer may be missing";
    await this.ended(sessionId);
  }

  private async report(sessionId: string, turn: WorkerTurn, aftermath: Aftermath): Promise<void> {
    const manager = await this.sessions.manager();
    const worker = await manager.session(sessionId);
    const order = landingOrders.get(sessionId);
    const landing = order && (await this.land(worker, turn, order, aftermath.stopper.signal));
    if (order && (!landing || (aftermath.isCancelled && turn.landing?.status !== "landed"))) return;
    if (order && this.isClosed) throw new Error("the plugin was unloaded during its landing.");
    const tree = manager.isInWorktree ? await import("./worktree.js") : undefined;
    const place = await tree?.describeWorktree(this.directory);
    const outcome = landing ?? (await tree?.describeLostOrder(this.directory));
    const details = { place, landing: outcome, firstAnswer: order?.firstAnswer };
    await this.sendReport(worker, turn, formatReport(turn, details, this.env.options.maxMessageBytes));
    if (order) Object.assign(order, NEW_TASK);
  }

  private async land(
    worker: Session,
    turn: WorkerTurn,
    order: LandingOrder,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const continueTask = async (): Promise<Session> => {
      const { id, parent = "" } = worker.info;
      const home = supervisors.get(order.rights.directory);
      if (!home) throw new Error("the parent's directory is not loaded.");
      const session = await (await home.sessions.manager()).session(parent);
      this.sessions.lineage.delegated(id, parent, turn.end?.forPeer);
      return session;
    };
    const { node } = await this.sessions.manager();
    const listPeers = () => node.roster({});
    const { landAfterTurn } = await import("./auto-land.js");
    return landAfterTurn({ order, turn, worker, options: this.env.options, signal, listPeers, continueTask });
  }

  private async sendReport(worker: Session, turn: WorkerTurn, text: string): Promise<void> {
    const { localPeer, parentId, parentsQuestion: replyTo } = worker;
    worker.parentsQuestion = undefined;
    for (let tries = 1; ; tries++) {
      const { status, detail } = await localPeer.send({ to: parentId, replyTo, text, report: true, id: turn.id });
      if (status === "full" && tries < REPORT_TRIES) await pause(REPORT_RETRY_MS);
      else if (status === "error" || status === "full" || status === "refused") throw new Error(detail);
      else return;
    }
  }
}
