import type { FeatureEnv, HostEvent, Sessions } from "../../api/feature.js";
import { newMessageId } from "../../mesh/send-request.js";
import type { Session } from "../../sessions/session.js";
import { waitAtMost } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { LANDED_CALL } from "../landing/result.js";
import { DELETED, loadOrder, type Settling, settleTurn } from "./aftermath.js";
import { hasWholeAnswer, owesReport } from "./life.js";
import { findOverrun, observeStatus, StallTimers } from "./limits.js";
import { Lives, records } from "./lives.js";
import { leaveLine, takePlace } from "./places.js";
import { handOver, takeOver } from "./reloads.js";
import { loadReportCode } from "./report-code.js";
import { Revival } from "./revival.js";
import { landingOrders, type SharedSupervisor, supervisors, turns } from "./shared.js";
import { Stops } from "./stops.js";
import { recordEvent, type WorkerTurn } from "./turn.js";
import { findJobWait, Waits } from "./waits.js";

const CLOSE_WAIT_MS = 1000;

export function findSupervisor(directory: string): SharedSupervisor | undefined {
  return supervisors.get(directory);
}

/** Follows the turns of one directory's workers, and feeds them to each worker's life cycle. */
export class WorkerSupervisor implements SharedSupervisor {
  readonly directory: string;
  readonly lives: Lives;
  private readonly stalls: StallTimers;
  private readonly waits: Waits;
  private readonly revival: Revival;
  private readonly stops: Stops;
  private readonly aftermaths = new Map<string, Settling>();
  /** Workers whose session was deleted in mid-turn. The host may still send events of that turn. */
  private readonly deleted = new Set<string>();
  private isClosed = false;

  constructor(
    readonly env: FeatureEnv,
    readonly sessions: Sessions,
  ) {
    this.directory = env.directory;
    this.lives = new Lives(env, sessions);
    this.stalls = new StallTimers(env.options.stallMs, (worker, event) => this.lives.notify(worker, event));
    this.waits = new Waits(env, this.lives);
    this.revival = new Revival(env, sessions, this.lives);
    this.stops = new Stops(this.lives, this.aftermaths, {
      findTurn: (id) => this.findTurn(id),
      findWorker: (id) => this.findWorker(id),
      abandonTurn: (id) => {
        sessions.lineage.finished(id);
        this.dropTurn(id);
      },
    });
    supervisors.set(env.directory, this);
    takeOver(this);
  }

  /** How the supervisors of all releases find this directory's sessions. */
  get lodger(): Pick<Sessions, "current"> {
    return this.sessions;
  }

  /** Puts a new child session on the mesh as a worker whose first turn is about to begin. */
  async enlist(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session> {
    // A worker that could not report is not started.
    await loadReportCode();
    const worker = await (await this.sessions.manager()).registerWorker(sessionId, name);
    worker.continueChain(parent.chainLength);
    worker.hasRemoteMail = parent.hasFarMail;
    this.sessions.lineage.delegated(sessionId, parent.info.id, forPeer);
    this.follow(worker, { id: newMessageId(), directory: this.directory });
    await worker.handle.publish();
    return worker;
  }

  /** Drops a worker that could not be started. */
  forget(sessionId: string): void {
    this.dropTurn(sessionId);
    records.delete(sessionId);
    this.sessions.lineage.finished(sessionId);
  }

  isStarting(sessionId: string): boolean {
    const turn = this.findTurn(sessionId);
    return turn !== undefined && !turn.begun;
  }

  onEvent(event: HostEvent): Promise<void> | undefined {
    const { sessionId } = event;
    if (this.deleted.has(sessionId) || this.revival.ending.has(sessionId)) return undefined;
    switch (event.type) {
      case "turnStarted":
        return void this.onTurnStarted(sessionId);
      case "turnEnded":
        return this.ended(sessionId);
      case "sessionOpened":
        return this.env.guard("a worker cannot be brought back", () => this.onOpened(sessionId));
      case "sessionClosed":
        return this.env.guard("a deleted worker cannot report", () => this.onClosed(sessionId));
      case "stopRequested":
        if (!this.findWorker(sessionId)) return undefined;
        return this.env.guard("a worker cannot be stopped", () =>
          this.stops.halt(sessionId, { by: event.byParent ? "parent" : "user" }),
        );
      case "backgroundLost":
        return this.env.guard("a worker cannot report", async () => {
          // A turn that has just ended may not count as waiting yet.
          await this.aftermaths.get(sessionId)?.done;
          const worker = this.findWorker(sessionId);
          if (worker) await this.waits.failIfNoJob(worker, event.cause);
        });
      default:
        return void this.onProgress(event);
    }
  }

  /** The host says this again before each step. */
  onTurnStarted(sessionId: string): void {
    const [worker, turn] = [this.findWorker(sessionId), this.findTurn(sessionId)];
    // The stop that called this turn off has been reported.
    if (!turn && worker?.turn.onItsWay.isCalledOff) return;
    this.aftermaths.get(sessionId)?.stopper.abort();
    if (turn && !turn.end) turn.begun = true;
    else if (worker) this.follow(worker, { id: newMessageId(), directory: this.directory, begun: true });
    if (worker) this.keepBudget(worker);
  }

  /** Handles the end of a turn. The promise resolves once its outcome is settled and told. It never rejects. */
  ended(sessionId: string): Promise<void> | undefined {
    const turn = this.findTurn(sessionId);
    if (!turn?.begun) return undefined;
    const known = this.findWorker(sessionId);
    const forPeer = this.sessions.lineage.worksForPeer(sessionId);
    turn.end ??= { forPeer, at: Date.now(), jobWait: known && findJobWait(this.env, known) };
    this.lives.open(sessionId, { turn: turn.id });
    if (known) this.lives.notify(known, { type: "observed" });
    const earlier = this.aftermaths.get(sessionId)?.done;
    const stopper = new AbortController();
    const settle = async (): Promise<void> => {
      await earlier;
      const { env, sessions, lives } = this;
      const worker = await (await sessions.manager()).session(sessionId);
      await settleTurn({
        env,
        sessions,
        lives,
        worker,
        turn,
        signal: stopper.signal,
        isUnloading: () => this.isClosed,
      });
      await this.waits.followTodo(worker);
    };
    const done = this.env.guard("a worker cannot report", () =>
      settle()
        .catch((error: unknown) => handOver(this, sessionId, turn, error))
        .finally(() => this.aftermaths.get(sessionId)?.stopper === stopper && this.aftermaths.delete(sessionId)),
    );
    this.aftermaths.set(sessionId, { turn, stopper, done });
    this.dropTurn(sessionId);
    turn.onStop?.();
    return done;
  }

  /** Ends the worker's turn by calling `interrupt`, and sends no report. Returns false if it was not at work. */
  async stop(sessionId: string, interrupt: () => Promise<void>): Promise<boolean> {
    return this.stops.stopFor(sessionId, { by: "parent" }, interrupt);
  }

  /** Stops a worker whose worktree is gone. The parent is told if it still waits for a report. */
  async retire(sessionId: string, interrupt: () => Promise<void>): Promise<void> {
    await this.aftermaths.get(sessionId)?.done;
    landingOrders.delete(sessionId);
    await this.stops.stopFor(sessionId, { by: "removal", cause: "its worktree was removed" }, interrupt);
  }

  /** A landing that is under way is stopped, and the next instance runs it again. */
  async close(): Promise<void> {
    this.isClosed = true;
    for (const part of [this.stalls, this.waits, this.revival]) part.close();
    if (supervisors.get(this.directory) === this) supervisors.delete(this.directory);
    const landings = [...this.aftermaths].flatMap(([id, aftermath]) => (landingOrders.has(id) ? aftermath : []));
    for (const { stopper } of landings) stopper.abort();
    await waitAtMost(CLOSE_WAIT_MS, Promise.all(landings.map(({ done }) => done)));
  }

  /** After a reload, a host loads a directory only when it is used, and nothing uses that of an idle worker. */
  loadWorktree(id: string, { directory, end }: WorkerTurn): void {
    if (!end || supervisors.has(directory)) return;
    void this.env.guard("a worker's landing cannot go on", () => this.sessions.host.children.load({ id, directory }));
  }

  private follow(worker: Session, turn: WorkerTurn): void {
    // The order is needed before the turn ends, so that a stop also stops the landing.
    loadReportCode().then(
      () => loadOrder(this.env, worker.info.id),
      ignore("the report loads it again, and says why that fails"),
    );
    turns.set(worker.info.id, turn);
    leaveLine(worker.info.id);
    this.lives.notify(worker, { type: "turnStarted", turn: turn.id });
    this.stalls.restart(worker, turn);
  }

  private dropTurn(sessionId: string): void {
    turns.delete(sessionId);
    this.stalls.cancel(sessionId);
    leaveLine(sessionId);
  }

  private onProgress(event: HostEvent): void {
    const { sessionId } = event;
    const [worker, turn] = [this.findWorker(sessionId), this.findTurn(sessionId)];
    if (!turn || turn.end) return;
    recordEvent(turn, event);
    if (event.type === "turnFailed" && !turn.begun) {
      // The host sends no `turnEnded` for a turn that failed before it began.
      turn.begun = true;
      void this.ended(sessionId);
    } else if (worker) {
      this.stalls.onEvent(worker, turn, event);
      if (event.type === "statusChanged") this.lives.notify(worker, observeStatus(worker.status));
      this.keepBudget(worker);
    }
  }

  private keepBudget(worker: Session): void {
    const turn = this.findTurn(worker.info.id);
    const cause = findOverrun(worker.status.usage, this.env.options.workerBudget);
    if (!cause || !turn || turn.stop || turn.failure || hasWholeAnswer(turn)) return;
    turn.stop = { by: "budget", cause };
    void this.env.guard("a worker that has passed its budget cannot be stopped", async () => {
      const result = await this.sessions.current?.onStop(worker, { byParent: false });
      if (!result?.stopped) throw new Error(result?.detail);
    });
  }

  private async onOpened(sessionId: string): Promise<void> {
    const session = this.sessions.find(sessionId);
    if (!session?.info.worker) return session?.info.parent ? undefined : this.revival.findWorkers(sessionId);
    const onQueue = (isQueued: boolean): void => this.lives.notify(session, { type: isQueued ? "queued" : "unqueued" });
    session.turn.mayWake = () => takePlace({ worker: session, onQueue });
    session.calls.set(LANDED_CALL, async () => this.lives.noteLanding(session));
    session.requestMail.onStartSeen = () =>
      void this.env.guard("a worker's assignment cannot be logged as seen", async () => {
        const [{ assignments }, { node }] = await Promise.all([loadReportCode(), this.sessions.manager()]);
        await assignments.markAssignmentSeen(node.paths, session.id);
      });
    const turn = this.findTurn(sessionId);
    if (turn) return turn.end ? undefined : this.follow(session, turn);
    if (session.wasDeleted) return this.lives.end(session, DELETED);
    if (!records.has(sessionId)) return this.lives.recover(session);
    this.lives.publish(session);
    await this.waits.resume(session);
  }

  /** A worker that only leaves the mesh keeps what it owes, until it is back. */
  private async onClosed(sessionId: string): Promise<void> {
    const life = records.get(sessionId)?.life;
    if (!life || records.get(sessionId)?.directory !== this.directory) return;
    leaveLine(sessionId);
    if (owesReport(life)) {
      const { host } = this.sessions;
      if (await host.describe(sessionId)) return;
      this.deleted.add(sessionId);
      const turn = this.findTurn(sessionId);
      if (turn) Object.assign(turn, { stop: turn.stop ?? DELETED, begun: true });
      void host.children.interrupt({ id: sessionId, directory: this.directory }).catch(ignore("the session is gone"));
      await this.ended(sessionId);
      await this.stops.halt(sessionId, DELETED);
      landingOrders.delete(sessionId);
    }
    await this.aftermaths.get(sessionId)?.done;
    if (!turns.has(sessionId)) records.delete(sessionId);
  }

  private findWorker(sessionId: string): Session | undefined {
    const session = this.sessions.find(sessionId);
    return session?.info.worker ? session : undefined;
  }

  private findTurn(sessionId: string): WorkerTurn | undefined {
    const turn = turns.get(sessionId);
    return turn?.directory === this.directory ? turn : undefined;
  }
}
