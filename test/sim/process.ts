import type { Clock } from "../../src/util/async.js";
import type { Stage } from "./stage.js";

/** One run of a program. All that it waits for passes through here, so once it is dead nothing of it goes on. */
export class SimProcess implements Clock {
  alive = true;
  private fuse: { steps: number; blow: () => void } | undefined;

  constructor(
    readonly name: string,
    private readonly stage: Stage,
  ) {}

  now(): number {
    return this.stage.clock.now();
  }

  after(ms: number, run: () => void): () => void {
    return this.stage.clock.after(ms, () => {
      if (this.alive && this.fuse && this.fuse.steps-- === 0 && !this.stage.calm) this.fuse.blow();
      if (this.alive) run();
    });
  }

  soon(run: () => void): void {
    this.after(0, run);
  }

  pause(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Calls `blow` just before the process would resume, after it has resumed `steps` more times. */
  doom(steps: number, blow: () => void): void {
    this.fuse = { steps, blow };
  }
}
