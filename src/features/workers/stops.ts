/** Stops a worker wherever it is: before its turn, in it, in its landing, or between turns. */
import type { Session } from "../../sessions/session.js";
import { waitAtMost } from "../../util/async.js";
import { NEW_TASK, type Settling } from "./aftermath.js";
import type { Stop } from "./life.js";
import type { Lives } from "./lives.js";
import { leaveLine } from "./places.js";
import { landingOrders, turns } from "./shared.js";
import type { WorkerTurn } from "./turn.js";

const STOP_TRIES = 5;
const STOP_RETRY_MS = 1000;

interface StopPorts {
  findTurn(sessionId: string): WorkerTurn | undefined;
  findWorker(sessionId: string): Session | undefined;
  /** Drops a turn that the host never began. */
  abandonTurn(sessionId: string): void;
}

export class Stops {
  constructor(
    private readonly lives: Lives,
    private readonly aftermaths: ReadonlyMap<string, Settling>,
    private readonly ports: StopPorts,
  ) {}

  /** Returns whether the worker was at work. Throws if it has not stopped. */
  async stopFor(sessionId: string, stop: Stop, interrupt: () => Promise<void>): Promise<boolean> {
    const isLanding = landingOrders.has(sessionId) && this.aftermaths.has(sessionId);
    const wasWorking = isLanding || this.ports.findTurn(sessionId) !== undefined;
    const worker = this.ports.findWorker(sessionId);
    worker?.turn.callOff();
    worker?.turn.broke();
    // `broke` leaves the mail to the stop if a turn is called off.
    void worker?.waker.cancelWakes();
    if (await this.halt(sessionId, stop, interrupt)) return wasWorking;
    throw new Error("the worker has not stopped yet. Try again.");
  }

  /** Returns whether the worker has stopped. Without `interrupt`, the caller interrupts the host. */
  async halt(sessionId: string, stop: Stop, interrupt?: () => Promise<void>): Promise<boolean> {
    const [order, turn] = [landingOrders.get(sessionId), this.ports.findTurn(sessionId)];
    const landing = order && this.aftermaths.get(sessionId);
    if (landing) {
      landing.turn.stop ??= stop;
      landing.stopper.abort();
    }
    if (turn && !(await this.awaitEnd(sessionId, turn, stop, interrupt))) {
      if (turn.begun) return false;
      this.ports.abandonTurn(sessionId);
    }
    await waitAtMost(STOP_TRIES * STOP_RETRY_MS, this.aftermaths.get(sessionId)?.done);
    if (order) Object.assign(order, NEW_TASK);
    const worker = this.ports.findWorker(sessionId);
    const isSettling = this.aftermaths.has(sessionId) && !this.aftermaths.get(sessionId)?.turn.step;
    if (!worker || turn?.begun || isSettling || turns.has(sessionId)) return true;
    const stopped = this.lives.apply(worker, { type: "stopped", stop });
    leaveLine(sessionId);
    await stopped;
    return true;
  }

  private async awaitEnd(id: string, turn: WorkerTurn, stop: Stop, interrupt?: () => Promise<void>): Promise<boolean> {
    const earlier = turn.onStop;
    const over = new Promise<void>((resolve) => {
      turn.onStop = () => resolve(earlier?.());
    });
    turn.stop ??= stop;
    try {
      // An interrupt that arrives before the turn has started has no effect, so repeat it.
      for (let tries = 0; tries < STOP_TRIES && turns.get(id) === turn; tries++) {
        await interrupt?.();
        await waitAtMost(STOP_RETRY_MS, over);
      }
      return turns.get(id) !== turn;
    } finally {
      // The turn goes on, so its end must be reported as what it is.
      if (turns.get(id) === turn && turn.stop === stop) turn.stop = undefined;
    }
  }
}
