interface Task {
  at: number;
  run: () => void;
}

const MIDNIGHT = Date.UTC(2030, 0, 1);

/** Time that passes only from task to task. Timers follow `elapsed`; jumps move only the wall clock. */
export class SimClock {
  elapsed = 0;
  steps = 0;
  /** The next task is the last. */
  private readonly tasks: Task[] = [];
  private offset = MIDNIGHT;
  private readonly jumps: { at: number; from: number; to: number }[] = [];

  now(): number {
    return Math.floor(this.offset + this.elapsed);
  }

  jump(ms: number): void {
    const from = this.now();
    this.offset += ms;
    this.jumps.push({ at: this.elapsed, from, to: this.now() });
  }

  /** The longest time that anyone who read the wall clock twice since then can have seen pass. */
  spanSince(start: { elapsed: number; wall: number }): number {
    const readings = this.jumps.filter(({ at }) => at >= start.elapsed).flatMap(({ from, to }) => [from, to]);
    readings.push(start.wall, this.now());
    return Math.max(...readings) - Math.min(...readings);
  }

  after(ms: number, run: () => void): () => void {
    const task = { at: this.elapsed + ms, run };
    this.tasks.splice(this.tasks.findLastIndex(({ at }) => at > task.at) + 1, 0, task);
    return () => {
      const index = this.tasks.indexOf(task);
      if (index >= 0) this.tasks.splice(index, 1);
    };
  }

  pause(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs tasks until `isOver` or none is left. Every promise that a task settles is followed up before the next. */
  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const turn = (): void => {
        const task = isOver() ? undefined : this.tasks.pop();
        if (!task) {
          resolve();
          return;
        }
        this.elapsed = task.at;
        this.steps += 1;
        try {
          task.run();
          setImmediate(turn);
        } catch (error) {
          reject(error);
        }
      };
      setImmediate(turn);
    });
  }
}
