import type { FeatureEnv, HostEvent, Sessions } from "../../api/feature.js";
import { newMessageId } from "../../mesh/peer.js";
import type { Session } from "../../sessions/session.js";
import { pause, waitAtMost } from "../../util/async.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { toOneLine } from "../../util/text.js";
import { formatReport } from "./report.js";
import { recordText, type WorkerTurn } from "./turn.js";

const STOP_TRIES = 5;
const STOP_RETRY_MS = 1000;
/** Together the tries last longer than the one-minute window of the rate limit. */
const REPORT_TRIES = 15;
const REPORT_RETRY_MS = 5000;

/**
 * Shared by all instances of the plugin in this process: each worktree has one, and a reload makes a new one, perhaps
 * of another release. So these names must not change: the keys, `enlist`, `forget`, `stop`, `ended` and `lodger` of a
 * supervisor, and `member` and `hasFarMail` of a session.
 */
const { foremen: supervisors, shifts: turns } = getProcessSlot("workers", () => ({
  foremen: new Map<string, WorkerSupervisor>(), // by directory
  shifts: new Map<string, WorkerTurn>(), // by the worker's session id
}));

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

  constructor(
    readonly env: FeatureEnv,
    readonly sessions: Sessions,
  ) {
    this.directory = env.directory;
    supervisors.set(env.directory, this);
    for (const [id, turn] of turns)
      if (turn.directory === env.directory) void env.guard("a worker cannot be followed", () => this.catchUp(id, turn));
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
    const turn = this.findTurn(sessionId);
    if (turn) turn.begun = true;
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
    return this.env.guard("a worker cannot report", () =>
      this.report(sessionId, turn).catch(async (error: unknown) => {
        const successor = supervisors.get(this.directory);
        if (successor === this || turns.has(sessionId)) throw error;
        // The plugin is being unloaded. Put the turn back, so that the next instance sends the report.
        turns.set(sessionId, turn);
        await successor?.ended(sessionId);
      }),
    );
  }

  /** Ends the worker's turn by calling `interrupt`, and sends no report. Returns false if it was not in a turn. */
  async stop(sessionId: string, interrupt: () => Promise<void>): Promise<boolean> {
    const turn = this.findTurn(sessionId);
    this.findWorker(sessionId)?.turn.broke();
    if (!turn) return false;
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

  close(): void {
    if (supervisors.get(this.directory) === this) supervisors.delete(this.directory);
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
    turn.failure ??= "has ended its turn during a reload of the plugin, so its answer may be missing";
    await this.ended(sessionId);
  }

  private async report(sessionId: string, turn: WorkerTurn): Promise<void> {
    const manager = await this.sessions.manager();
    const worker = await manager.session(sessionId);
    const { localPeer, parentId, parentsQuestion: replyTo } = worker;
    worker.parentsQuestion = undefined;
    const place = manager.isInWorktree
      ? await (await import("./worktree.js")).describeWorktree(this.directory)
      : undefined;
    const text = formatReport(turn, place, this.env.options.maxMessageBytes);
    for (let tries = 1; ; tries++) {
      const { status, detail } = await localPeer.send({ to: parentId, replyTo, text, report: true, id: turn.id });
      if (status === "full" && tries < REPORT_TRIES) await pause(REPORT_RETRY_MS);
      else if (status === "error" || status === "full" || status === "refused") throw new Error(detail);
      else return;
    }
  }
}
