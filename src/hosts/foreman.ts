import { oneLine } from "../mesh/plain-text.js";
import { atMost } from "../mesh/ports.js";
import type { Session } from "../mesh/session.js";
import { reportOf, type Shift } from "../team/worker-report.js";
import type { Family } from "./family.js";
import type { Lodger } from "./lodger.js";

const STOP_WAIT_MS = 5000;

/** A worktree has a plugin instance of its own, and a reload brings another, perhaps from a new copy of this module. */
const SITE = Symbol.for("opencode-peermesh.workers");
const shared = globalThis as { [SITE]?: { foremen: Map<string, Foreman>; shifts: Map<string, Shift> } };
shared[SITE] ??= { foremen: new Map(), shifts: new Map() };
const { foremen, shifts } = shared[SITE];

export function foremanOf(directory: string): Foreman | undefined {
  return foremen.get(directory);
}

/** A session that is in use in any directory of this process. */
export function findAnywhere(sessionId: string): Session | undefined {
  return [...foremen.values()].map(({ lodger }) => lodger.current?.find(sessionId)).find(Boolean);
}

/** The names of a session's workers that are in a turn, or about to begin one. */
export function atWorkFor(parent: string): string[] {
  return [...shifts.keys()].flatMap((id) => {
    const worker = findAnywhere(id);
    return worker?.info.parent === parent ? worker.member.name : [];
  });
}

/** Follows the turns of one directory's workers, and reports each to the worker's parent. */
export class Foreman {
  constructor(
    readonly directory: string,
    readonly lodger: Lodger,
    readonly family: Family,
  ) {
    foremen.set(directory, this);
  }

  /** Puts a new child session on the mesh as a worker whose first turn is about to begin. */
  async enlist(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session> {
    const worker = await (await this.lodger.office()).enlist(sessionId, name);
    worker.continueChain(parent.chainLength);
    this.family.delegated(sessionId, parent.info.id, forPeer);
    shifts.set(sessionId, {});
    return worker;
  }

  /** Its first turn will not come. */
  forget(sessionId: string): void {
    shifts.delete(sessionId);
    this.family.finished(sessionId);
  }

  isStarting(sessionId: string): boolean {
    const shift = this.shift(sessionId);
    return shift !== undefined && !shift.begun;
  }

  started(sessionId: string): void {
    if (this.worker(sessionId)) shifts.set(sessionId, Object.assign(shifts.get(sessionId) ?? {}, { begun: true }));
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
    shift.failure ??= error === undefined ? "was interrupted" : `has failed: ${oneLine(error, 500)}`;
    if (shift.begun) return;
    shift.begun = true;
    void this.ended(sessionId);
  }

  /** Gives the sending of the report, if one is due. That never rejects. */
  ended(sessionId: string): Promise<void> | undefined {
    const worker = this.worker(sessionId);
    const shift = shifts.get(sessionId);
    if (!worker || !shift?.begun) return undefined;
    shifts.delete(sessionId);
    if (shift.onStop) return void shift.onStop();
    return this.lodger.guard(`worker "${worker.member.name}" cannot report`, () => this.report(worker, shift));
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
        await atMost(STOP_WAIT_MS / 5, over);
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

  private shift(sessionId: string): Shift | undefined {
    return this.worker(sessionId) && shifts.get(sessionId);
  }

  private async report({ member, parentId }: Session, shift: Shift): Promise<void> {
    const place = this.lodger.current?.isWorkshop
      ? await (await import("../team/worktree.js")).whereabouts(this.directory)
      : undefined;
    const text = reportOf(shift, place, this.lodger.options.maxMessageBytes);
    const { status, detail } = await member.send({ to: parentId, text, report: true });
    if (status === "error") throw new Error(detail);
  }
}
