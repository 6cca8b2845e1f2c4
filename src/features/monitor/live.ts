import { Coalesced, LONGEST_TIMER_MS, pause } from "../../util/async.js";

/** A burst of changes costs one update. */
const SETTLE_MS = 50;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** A command that updates its output on demand, until a signal, a closed pipe or a failure ends it. */
export class Live {
  private readonly updating: Coalesced;
  private readonly ended: Promise<void>;
  private settle: (failure?: unknown) => void = () => {};
  private isOver = false;

  constructor(update: () => Promise<void>) {
    this.updating = new Coalesced(async () => {
      await pause(SETTLE_MS);
      if (!this.isOver) await update();
    });
    this.ended = new Promise((resolve, reject) => {
      this.settle = (failure) => (failure ? reject(failure) : resolve());
    });
  }

  readonly refresh = (): void => void this.updating.request().catch(this.settle);

  readonly stop = (): void => this.settle();

  async run(): Promise<void> {
    for (const signal of SIGNALS) process.on(signal, this.stop);
    process.stdout.once("error", this.stop);
    // Where no watcher could start, nothing else keeps the process alive.
    const keepAlive = setInterval(() => {}, LONGEST_TIMER_MS);
    this.refresh();
    try {
      await this.ended;
    } finally {
      this.isOver = true;
      clearInterval(keepAlive);
      for (const signal of SIGNALS) process.off(signal, this.stop);
    }
  }
}
