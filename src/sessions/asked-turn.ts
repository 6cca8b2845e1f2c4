/**
 * The turns that peermesh has asked the host for, and that have not started. The host may take any time over that, and
 * ignores an interrupt meanwhile. So a stop calls them off, and they are ended when they start.
 */
export class AskedTurn {
  /** Whether the session's running or next turn must make no model request. */
  isCalledOff = false;
  /** A wake is repeated if no turn follows it, and each one may start a turn of its own. */
  private count = 0;
  private isTaskDue = false;

  /** Mail has a new right to a turn, so this also ends a call-off. */
  askedToWake(): void {
    if (this.isCalledOff) this.clear();
    this.count += 1;
  }

  askedForTask(): void {
    this.count += 1;
    this.isTaskDue = true;
  }

  /** Whether the prompt that is about to be stored is a worker's task. True only once. */
  takeTask(): boolean {
    const { isTaskDue } = this;
    this.isTaskDue = false;
    return isTaskDue;
  }

  /** Returns whether there was a turn to call off. */
  callOff(): boolean {
    this.isCalledOff = this.count > 0;
    return this.isCalledOff;
  }

  started(): void {
    this.isTaskDue = false;
    if (!this.isCalledOff) this.count = 0;
  }

  ended(): void {
    if (!this.isCalledOff || --this.count === 0) this.clear();
  }

  /** No turn is on its way any more, or the next one is wanted. */
  clear(): void {
    this.count = 0;
    this.isCalledOff = false;
  }
}
