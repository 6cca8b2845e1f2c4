/** What all instances of the plugin in this process share: each worktree has one, and a reload makes a new one. */
import type { Sessions } from "../../api/feature.js";
import type { Session } from "../../sessions/session.js";
import { getProcessSlot } from "../../util/process-slot.js";
import type { LandingOrder, WorkerTurn } from "./turn.js";

/**
 * The supervisor of another directory, which may be of another release. So these names must not change: the keys of the
 * slot below, the members of this interface, and `member` and `hasFarMail` of a session.
 */
export interface SharedSupervisor {
  readonly lodger: Pick<Sessions, "current">;
  enlist(sessionId: string, name: string, parent: Session, forPeer: boolean): Promise<Session>;
  forget(sessionId: string): void;
  stop(sessionId: string, interrupt: () => Promise<void>): Promise<boolean>;
  ended(sessionId: string): Promise<void> | undefined;
  /** Release 0.1.0 lacks these. */
  readonly sessions?: Sessions;
  loadWorktree?(sessionId: string, turn: WorkerTurn): void;
}

export const { foremen: supervisors, shifts: turns } = getProcessSlot("workers", () => ({
  foremen: new Map<string, SharedSupervisor>(), // by directory
  shifts: new Map<string, WorkerTurn>(), // by the worker's session id
}));

/** By the worker's session id. Only in memory, where no worker can add to the rights in them. */
export const landingOrders = getProcessSlot("landing orders", () => new Map<string, LandingOrder>());
