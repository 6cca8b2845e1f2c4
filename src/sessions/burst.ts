import type { StoreOutcome } from "../delivery/consumer.js";
import type { Clock } from "../util/async.js";

/** Messages that are this close together belong to one burst. */
const GAP_MS = 100;
/** The longest that a burst delays a wake, so that a steady stream is read too. */
const GATHER_MS = 3000;
/** A turn that is not over this long after its wake has a model slow enough to take a burst in few requests. */
const QUICK_TURN_MS = 500;

class Timer {
  private cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ms: number,
    private readonly onEnd: () => void,
  ) {}

  get isRunning(): boolean {
    return this.cancel !== undefined;
  }

  restart(): void {
    this.stop();
    this.cancel = this.clock.after(this.ms, () => {
      this.cancel = undefined;
      this.onEnd();
    });
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
  }
}

/**
 * Keeps a burst of mail from costing a model request for each message. A lone message never waits, so the first of a
 * burst may start a turn. The host would extend that turn for every message stored during it. So the rest stays in the
 * mailbox while the turn is young, and the next wake waits until all of it is stored.
 */
export class Burst {
  private readonly gap: Timer;
  private readonly gathering: Timer;
  private readonly quickTurn: Timer;
  private isHolding = false;

  /** `onChange` is called when a time has run out, so that mail may be stored or a wake be due. Must not throw. */
  constructor(
    clock: Clock,
    private readonly onChange: () => void,
  ) {
    this.gap = new Timer(clock, GAP_MS, () => this.endGathering());
    this.gathering = new Timer(clock, GATHER_MS, onChange);
    this.quickTurn = new Timer(clock, QUICK_TURN_MS, () => this.release() && onChange());
  }

  /** Whether a wake should wait for more mail. */
  get isGathering(): boolean {
    return this.gathering.isRunning;
  }

  /** Call it when a message is ready to be stored. True if it has to stay in the mailbox for now. */
  holdsBack(): boolean {
    this.isHolding ||= this.quickTurn.isRunning && this.gap.isRunning;
    return this.isHolding;
  }

  /** Runs the store of one message. `hasMore` says whether another waits behind it. */
  async store(write: () => Promise<StoreOutcome>, hasMore: () => boolean): Promise<StoreOutcome> {
    if (this.gap.isRunning) this.gather();
    this.gap.stop();
    let isStored = false;
    try {
      const outcome = await write();
      isStored = outcome === "stored";
      return outcome;
    } finally {
      // A store that wrote nothing starts no burst, or the end of each would try the store again.
      if (isStored && hasMore()) this.gather();
      if (isStored || this.isGathering) this.gap.restart();
    }
  }

  /** Mail is starting a turn. */
  woke(): void {
    this.quickTurn.restart();
  }

  /** Lets mail be stored again. Returns whether any was held back. */
  release(): boolean {
    this.quickTurn.stop();
    if (!this.isHolding) return false;
    this.isHolding = false;
    this.gather();
    this.gap.restart();
    return true;
  }

  private gather(): void {
    if (!this.gathering.isRunning) this.gathering.restart();
  }

  private endGathering(): void {
    if (!this.gathering.isRunning) return;
    this.gathering.stop();
    this.onChange();
  }
}
