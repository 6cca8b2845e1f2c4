import { pause, waitAtMost } from "../../delivery/ports.js";
import type { Lodger } from "../../hosts/opencode/lodger.js";
import type { Lineage } from "../../sessions/lineage.js";
import type { Session } from "../../sessions/session.js";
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

/** A session that is in use in any directory of this process. */
export function findAnywhere(sessionId: string): Session | undefined {
  return [...foremen.values()].map(({ lodger }) => lodger.current?.find(sessionId)).find(Boolean);
}

/** The names of a session's workers that are in a turn, or about to begin one. */
export function listWorkingNames(parent: string): string[] {
  return [...shifts.keys()].flatMap((id) => {
    const worker = findAnywhere(id);
    return worker?.info.parent === parent ? worker.localPeer.name : [];
  });
}

/** Follows the turns of one directory's workers, and reports each to the worker's parent. */
export class WorkerSupervisor {
  constructor(
    readonly directory: string,
    readonly lodger: Lodger,
    readonly lineage: Lineage,
  ) {
    foremen.set(directory, this);
    for (const [id, shift] of shifts)
      if (shift.directory === directory)
        void lodger.guard("a worker cannot be followed", () => this.catchUp(id, shift));
  }

  /** Puts a new child session on the mesh as a worker whose first turn is about to begin. */
  async registerWorker(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session> {
    const worker = await (await this.lodger.manager()).registerWorker(sessionId, name);
    worker.continueChain(parent.chainLength);
    worker.hasRemoteMail = parent.hasRemoteMail;
    this.lineage.delegated(sessionId, parent.info.id, forPeer);
    shifts.set(sessionId, { id: newMessageId(), directory: this.directory });
    return worker;
  }

  /** Its first turn will not come. */
  forget(sessionId: string): void {
    shifts.delete(sessionId);
    this.lineage.finished(sessionId);
  }

  isStarting(sessionId: string): boolean {
    const shift = this.shift(sessionId);
    return shift !== undefined && !shift.begun;
  }

  started(sessionId: string): void {
    const shift = this.shift(sessionId);
    if (shift) shift.begun = true;
    else if (this.worker(sessionId))
      shifts.set(sessionId, { id: newMessageId(), directory: this.directory, begun: true });
  }

  said(sessionId: string, message: string, part: string, text: string): void {
    const shift = this.shift(sessionId);
    if (!shift || !text.trim()) return;
    shift.refused = false;
    if (shift.answer?.message !== message) shift.answer = { message, parts: new Map() };
    shift.answer.parts.set(part, text);
  }

  refused(sessionId: string): void {
    const shift = this.shift(sessionId);
    if (shift) shift.refused = true;
  }

  /** With no `error`, someone stopped it. The first cause counts. A turn that fails before it has begun has no other end. */
  brokeOff(sessionId: string, error?: string): void {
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
    return this.lodger.guard("a worker cannot report", () =>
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
    const session = this.lodger.current?.find(sessionId);
    return session?.info.worker ? session : undefined;
  }

  private shift(sessionId: string): WorkerTurn | undefined {
    const shift = shifts.get(sessionId);
    return shift?.directory === this.directory ? shift : undefined;
  }

  /** A turn may have begun or ended between two loads of the plugin, where no event tells of it. */
  private async catchUp(sessionId: string, shift: WorkerTurn): Promise<void> {
    const info = await (await this.lodger.manager()).host.describe(sessionId);
    if (shifts.get(sessionId) !== shift) return;
    if (!info) return this.forget(sessionId);
    if (info.busy) return this.started(sessionId);
    if (!shift.begun) return;
    shift.failure ??= "has ended its turn during a reload of the plugin, so its answer may be missing";
    await this.ended(sessionId);
  }

  private async report(sessionId: string, shift: WorkerTurn): Promise<void> {
    const manager = await this.lodger.manager();
    const worker = await manager.session(sessionId);
    const { localPeer, parentId, parentsQuestion: replyTo } = worker;
    worker.parentsQuestion = undefined;
    const place = manager.isInWorktree
      ? await (await import("./worktree.js")).describeWorktree(this.directory)
      : undefined;
    const text = formatReport(shift, place, this.lodger.options.maxMessageBytes);
    for (let tries = 1; ; tries++) {
      const { status, detail } = await localPeer.send({ to: parentId, replyTo, text, report: true, id: shift.id });
      if (status === "full" && tries < REPORT_TRIES) await pause(REPORT_RETRY_MS);
      else if (status === "error" || status === "full" || status === "refused") throw new Error(detail);
      else return;
    }
  }
}
