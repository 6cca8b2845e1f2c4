/** Any write to a session that is in undo deletes its undone turns, and neither OpenCode has a write that fails instead. */
import type { StoreOutcome } from "../../delivery/consumer.js";

/** A wake that comes this soon after a store goes by the store's look. */
const FRESH_MS = 50;

/**
 * Decides when the host is asked whether a session is in undo. Events cannot replace asking, because another process
 * may undo the same session and its events do not come here. So one look always comes directly before a store.
 */
export class UndoGuard<S> {
  /** What the latest look found, if that was a session outside undo and nothing has put it in doubt since. */
  private writable: S | undefined;
  private storedAt: number | undefined;
  private doubts = 0;

  constructor(
    private readonly read: () => Promise<S | undefined>,
    private readonly isInUndo: (session: S) => boolean,
  ) {}

  /** Call it when an event says that the session is in undo, or when another process takes the session. */
  doubt(): void {
    this.writable = undefined;
    this.doubts += 1;
  }

  /** Awaits `bind`, then writes unless the session is in undo. `write` gives false if the session is gone. */
  async store(bind: () => Promise<void>, write: (session: S) => Promise<boolean>): Promise<StoreOutcome> {
    this.storedAt = undefined;
    // Mail that may not go in is not bound yet, so that it stays free for another session.
    let session = this.writable ?? (await this.look());
    if (session && !this.isInUndo(session)) session = await this.lookWhile(bind);
    if (!session) return "gone";
    if (this.isInUndo(session)) return "in undo";
    if (!(await write(session))) return "gone";
    this.storedAt = performance.now();
    return "stored";
  }

  /** The session, unless it is in undo or gone. */
  async findWakeable(): Promise<S | undefined> {
    const isFresh = this.storedAt !== undefined && performance.now() - this.storedAt < FRESH_MS;
    if (!isFresh || !this.writable) await this.look();
    return this.writable;
  }

  /** The answer must be the last thing that a store waits for, so a slow disk costs a second look. */
  private async lookWhile(bind: () => Promise<void>): Promise<S | undefined> {
    let isBound = false;
    const binding = bind().then(() => {
      isBound = true;
    });
    const looking = this.look().then((session) => ({ session, isLast: isBound }));
    const [{ session, isLast }] = await Promise.all([looking, binding]);
    return isLast ? session : this.look();
  }

  private async look(): Promise<S | undefined> {
    const { doubts } = this;
    const session = await this.read();
    // An event that came during the look may be newer than the answer.
    if (this.doubts !== doubts) return this.look();
    this.writable = session && !this.isInUndo(session) ? session : undefined;
    return session;
  }
}
