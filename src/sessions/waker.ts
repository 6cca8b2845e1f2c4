import { type Source, type Transcript, toTranscriptKey, toTranscriptMessage } from "../delivery/consumer.js";
import { cancelWake } from "../mailbox/reading.js";
import { endPause, PauseWatch } from "../mesh/pause.js";
import type { SessionStatus } from "../registry/status.js";
import type { Paths } from "../storage/paths.js";
import { errorText, ignore } from "../util/errors.js";
import type { RequestMail } from "./request-mail.js";
import type { Turn } from "./turn.js";

/** How long a stop waits for a turn that the host has not started yet. It calls off one that takes longer. */
const SLOW_START_MS = 10_000;

interface WakerPorts {
  /** The session's mailbox id. */
  id: string;
  paths: Paths;
  project: string;
  turn: Turn;
  requestMail: RequestMail;
  transcript: Transcript;
  /** Empty while the session's mailbox is not open in this process. */
  sources(): Source[];
  isOpen(): boolean;
  updateStatus(change: SessionStatus): void;
  report(problem: string): void;
}

/** Asks the host to start a session's turn for its mail, unless `peermesh stop --all` has paused the project. */
export class Waker {
  readonly projectPause: PauseWatch;
  private releasePause: (() => void) | undefined;

  constructor(private readonly ports: WakerPorts) {
    const { paths, project, report, isOpen } = ports;
    this.projectPause = new PauseWatch(paths, project, (since) => this.followPause(since), report, isOpen);
  }

  get isPaused(): boolean {
    return this.projectPause.since !== undefined;
  }

  async wake(key: string, again: boolean): Promise<void> {
    const { id, turn, requestMail, transcript } = this.ports;
    // The file decides, so that a process which missed the stop keeps to it as well.
    await this.projectPause.refresh();
    const message = requestMail.unseen().find((unseen) => toTranscriptKey(id, unseen) === key);
    if (!message?.wake) return;
    if (turn.holdReason !== undefined) return turn.wakeDropped();
    const cancel = turn.expect(SLOW_START_MS);
    if (!turn.isBusy) turn.onItsWay.askedToWake();
    try {
      await transcript.wake(toTranscriptMessage(id, message), again);
    } finally {
      const isStarting = turn.isExpected;
      cancel();
      if (isStarting) turn.expect();
    }
  }

  /** Keeps the mail that is here from starting a turn. In a paused project it keeps that right for later. Never rejects. */
  async cancelWakes(): Promise<void> {
    if (this.isPaused) return;
    const cancelIn = ({ mailbox, givesNew }: Source): Promise<unknown> =>
      mailbox
        .commit((state) => cancelWake(state, this.ports.id, givesNew))
        .catch(ignore("the store reports a failing disk"));
    await Promise.all(this.ports.sources().map(cancelIn));
  }

  /** Call it once a new worker is in the registry, where a later stop finds it. Throws if its project is stopped. */
  async expectFirstTurn(): Promise<void> {
    const cancel = this.ports.turn.expect(SLOW_START_MS);
    this.ports.turn.onItsWay.askedForTask();
    await this.projectPause.refresh();
    if (!this.isPaused) return;
    cancel();
    throw new Error("the user has stopped this project, so no worker starts. Wait for the user's next prompt.");
  }

  /** Never rejects. */
  async resumeProject(): Promise<void> {
    const { paths, project, report } = this.ports;
    try {
      if (await endPause(paths, project)) await this.projectPause.refresh();
    } catch (error) {
      report(`the stopped project cannot be resumed: ${errorText(error)}`);
    }
  }

  private followPause(since: number | undefined): void {
    const release = this.releasePause;
    this.releasePause = since === undefined ? undefined : this.ports.turn.holdWakes("the project is stopped");
    release?.();
    this.ports.updateStatus({ pausedAt: since });
  }
}
