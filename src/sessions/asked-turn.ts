/** A turn that has not started by then never will, so the next one is somebody else's, such as a `/compact`. */
const LATEST_START_MS = 2 * 60_000;

/**
 * The turns that peermesh has asked the host for, and that have not started. The host may be slow to start one, and
 * ignores an interrupt meanwhile. So a stop calls them off, and they are ended when they start.
 */
export class AskedTurn {
  /** A wake is repeated if no turn follows it, and each one may start a turn of its own. */
  private count = 0;
  private askedAt = 0;
  private isStopped = false;
  private isTaskDue = false;
  private isRunning = false;

  constructor(private readonly now: () => number) {}

  /** Whether the session's running or next turn must make no model request. */
  get isCalledOff(): boolean {
    return this.isStopped && (this.isRunning || !this.isOverdue);
  }

  private get isOverdue(): boolean {
    return this.now() - this.askedAt > LATEST_START_MS;
  }

  /** Mail has a new right to a turn, so this also ends a call-off. */
  askedToWake(): void {
    if (this.isStopped || this.isOverdue) this.clear();
    this.count += 1;
    this.askedAt = this.now();
  }

  askedForTask(): void {
    this.askedToWake();
    this.isTaskDue = true;
  }

  /** The host has answered with an error, so that turn will not start. */
  refused(): void {
    this.isTaskDue = false;
    this.countOff();
  }

  /** Whether the prompt that is about to be stored is a worker's task. True only once. */
  takeTask(): boolean {
    const { isTaskDue } = this;
    this.isTaskDue = false;
    return isTaskDue && !this.isOverdue;
  }

  /** Returns whether there was a turn to call off. */
  callOff(): boolean {
    this.isStopped = this.count > 0;
    return this.isCalledOff;
  }

  started(): void {
    this.isTaskDue = false;
    if (!this.isCalledOff) this.clear();
    this.isRunning = true;
  }

  ended(): void {
    this.isRunning = false;
    if (this.isStopped) this.countOff();
    else this.clear();
  }

  /** No turn is on its way any more, or the next one is wanted. */
  clear(): void {
    this.count = 0;
    this.isStopped = false;
  }

  private countOff(): void {
    if (--this.count <= 0) this.clear();
  }
}
