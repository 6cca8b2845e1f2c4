import type { FeatureEnv, HostEvent, Sessions } from "../../api/feature.js";
import type { Session } from "../../sessions/session.js";
import { pause, waitAtMost } from "../../util/async.js";
import { newMessageId } from "../../util/ids.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { toOneLine } from "../../util/text.js";
import { formatReport, type WorkerTurn } from "./report.js";

const STOP_WAIT_MS = 5000;
/** Long enough for a rate limit's minute to pass. */
const REPORT_TRIES = 15;
const REPORT_RETRY_MS = 5000;

/** A worktree has a plugin instance of its own, and a reload brings another, perhaps from a new copy of this module. */
const { foremen, shifts } = getProcessSlot("workers", () => ({
  foremen: new Map<string, WorkerSupervisor>(),
  shifts: new Map<string, WorkerTurn>(),
}));

export function findSupervisor(directory: string): WorkerSupervisor | undefined {
  return foremen.get(directory);
}

/** The names of a session's workers that are in a turn, or about to begin one. */
export function listWorkingNames(sessions: Sessions, parent: string): string[] {
  return [...shifts.keys()].flatMap((id) => {
    const worker = sessions.findAnywhere(id);
    return worker?.info.parent === parent ? worker.localPeer.name : [];
  });
}

/** Follows the turns of one directory's workers, and reports each to the worker's parent. */
export class WorkerSupervisor {
  readonly directory: string;

  constructor(
    readonly env: FeatureEnv,
    readonly sessions: Sessions,
  ) {
    const { directory } = env;
    this.directory = directory;
    foremen.set(directory, this);
    for (const [id, shift] of shifts)
      if (shift.directory === directory) void env.guard("a worker cannot be followed", () => this.catchUp(id, shift));
  }

  /** Puts a new child session on the mesh as a worker whose first turn is about to begin. */
  async registerWorker(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session> {
    const worker = await (await this.sessions.manager()).registerWorker(sessionId, name);
    worker.continueChain(parent.chainLength);
    worker.hasRemoteMail = parent.hasRemoteMail;
    this.sessions.lineage.delegated(sessionId, parent.info.id, forPeer);
    shifts.set(sessionId, { id: newMessageId(), directory: this.directory });
    return worker;
  }

  /** Its first turn will not come. */
  forget(sessionId: string): void {
    shifts.delete(sessionId);
    this.sessions.lineage.finished(sessionId);
  }

  isStarting(sessionId: string): boolean {
    const shift = this.shift(sessionId);
    return shift !== undefined && !shift.begun;
  }

  onEvent(event: HostEvent): Promise<void> | undefined {
    const { sessionId } = event;
    if (event.type === "turnEnded") return this.ended(sessionId);
    if (event.type === "turnStarted") this.started(sessionId);
    else if (event.type === "turnFailed") this.brokeOff(sessionId, event.error);
    else if (event.type === "modelText") this.said(sessionId, event.messageId, event.partId, event.text);
    else if (event.type === "promptRefused") this.refused(sessionId);
    return undefined;
  }

  private started(sessionId: string): void {
    const shift = this.shift(sessionId);
    if (shift) shift.begun = true;
    else if (this.worker(sessionId))
      shifts.set(sessionId, { id: newMessageId(), directory: this.directory, begun: true });
  }

  private said(sessionId: string, message: string, part: string, text: string): void {
    const shift = this.shift(sessionId);
    if (!shift || !text.trim()) return;
    shift.refused = false;
    if (shift.answer?.message !== message) shift.answer = { message, parts: new Map() };
    shift.answer.parts.set(part, text);
  }

  private refused(sessionId: string): void {
    const shift = this.shift(sessionId);
    if (shift) shift.refused = true;
  }

  /** With no `error`, someone stopped it. The first cause counts. A turn that fails before it has begun has no other end. */
  private brokeOff(sessionId: string, error?: string): void {
    const shift = this.shift(sessionId);
    if (!shift) return;
    shift.failure ??= error === undefined ? "was interrupted" : `has failed: ${toOneLine(error, 500)}`;
    if (shift.begun) return;
    shift.begun = true;
    void this.ended(sessionId);
  }

  /** Gives the sending of the report, if one is due. That never rejects. */
  ended(sessionId: string): Promise<void> | undefined {
    const shift = this.shift(sessionId);
    if (!shift?.begun) return undefined;
    shifts.delete(sessionId);
    if (shift.onStop) return void shift.onStop();
    return this.env.guard("a worker cannot report", () =>
      this.report(sessionId, shift).catch(async (error: unknown) => {
        const successor = foremen.get(this.directory);
        if (successor === this || shifts.has(sessionId)) throw error;
        // The plugin is being unloaded, and its next load takes over.
        shifts.set(sessionId, shift);
        await successor?.ended(sessionId);
      }),
    );
  }

  /** Ends the worker's turn with `interrupt`, and with no report. False if it was in none. */
  async stop(sessionId: string, interrupt: () => Promise<void>): Promise<boolean> {
    const shift = this.shift(sessionId);
    this.worker(sessionId)?.turn.broke();
    if (!shift) return false;
    const over = new Promise<void>((resolve) => {
      shift.onStop = resolve;
    });
    try {
      // An interrupt that overtakes the start of the turn stops nothing.
      for (let tries = 0; tries < 5 && shifts.get(sessionId) === shift; tries++) {
        await interrupt();
        await waitAtMost(STOP_WAIT_MS / 5, over);
      }
    } finally {
      shift.onStop = undefined;
    }
    if (shifts.get(sessionId) !== shift) return true;
    if (shift.begun) throw new Error("the worker has not stopped yet. Try again.");
    this.forget(sessionId);
    return true;
  }

  close(): void {
    if (foremen.get(this.directory) === this) foremen.delete(this.directory);
  }

  private worker(sessionId: string): Session | undefined {
    const session = this.sessions.find(sessionId);
    return session?.info.worker ? session : undefined;
  }

  private shift(sessionId: string): WorkerTurn | undefined {
    const shift = shifts.get(sessionId);
    return shift?.directory === this.directory ? shift : undefined;
  }

  /** A turn may have begun or ended between two loads of the plugin, where no event tells of it. */
  private async catchUp(sessionId: string, shift: WorkerTurn): Promise<void> {
    const info = await (await this.sessions.manager()).host.describe(sessionId);
    if (shifts.get(sessionId) !== shift) return;
    if (!info) return this.forget(sessionId);
    if (info.busy) return this.started(sessionId);
    if (!shift.begun) return;
    shift.failure ??= "has ended its turn during a reload of the plugin, so its answer may be missing";
    await this.ended(sessionId);
  }

  private async report(sessionId: string, shift: WorkerTurn): Promise<void> {
    const manager = await this.sessions.manager();
    const worker = await manager.session(sessionId);
    const { localPeer, parentId, parentsQuestion: replyTo } = worker;
    worker.parentsQuestion = undefined;
    const place = manager.isInWorktree
      ? await (await import("./worktree.js")).describeWorktree(this.directory)
      : undefined;
    const text = formatReport(shift, place, this.env.options.maxMessageBytes);
    for (let tries = 1; ; tries++) {
      const { status, detail } = await localPeer.send({ to: parentId, replyTo, text, report: true, id: shift.id });
      if (status === "full" && tries < REPORT_TRIES) await pause(REPORT_RETRY_MS);
      else if (status === "error" || status === "full" || status === "refused") throw new Error(detail);
      else return;
    }
  }
}
