/** Runs tasks one at a time, in the order given. */
export class Serial {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.last.then(task);
    this.last = result.catch(() => {});
    return result;
  }
}

/** Runs one job on demand, never twice at once. Requests made during a run share the next one. */
export class Coalesced {
  private readonly serial = new Serial();
  private next: Promise<void> | undefined;

  constructor(private readonly job: () => Promise<void>) {}

  /** Settles with a run that began after this call. */
  request(): Promise<void> {
    this.next ??= this.serial.run(() => {
      this.next = undefined;
      return this.job();
    });
    return this.next;
  }

  /** Resolves when the runs requested so far are over. */
  idle(): Promise<void> {
    return this.serial.run(async () => {});
  }
}
