import type { StoreOutcome } from "../delivery/consumer.js";
import type { Mailbox } from "../delivery/mailbox.js";
import type { Incoming } from "../mailbox/state.js";
import type { Activity } from "../registry/entry.js";
import { backOff, type Clock } from "../util/async.js";
import { AskedTurn } from "./asked-turn.js";
import { Burst } from "./burst.js";

/** How long a host gets to start a turn before it is asked again. */
const START_MS = 2000;
const MAX_WAKES = 3;
const LONGEST_QUIET_MS = 5 * 60_000;

function hasWaitingMail(mailbox: Mailbox): boolean {
  for (const { notice } of mailbox.waiting()) if (!notice) return true;
  return false;
}

interface TurnPorts {
  clock: Clock;
  /** Keys of mail that is in the transcript, asked for a turn, and has not been read. */
  unread(): string[];
  /** Stops all mail that is here from starting a turn. Must not throw. */
  cancelWake(): void;
  /** Must not throw. */
  wake(key: string, again: boolean): void;
  onChange(): void;
  onEnd(): void;
}

/** Follows a session's turns, and decides when mail starts one. */
export class Turn {
  /** Asked just before mail starts a turn. Whoever refuses must call `wakeIfDue` later. Must not throw. */
  mayWake: () => boolean = () => true;
  readonly onItsWay = new AskedTurn(() => this.ports.clock.now());
  private readonly burst: Burst;
  private busy = false;
  /** Whose prompt the present turn holds. */
  private cause: "person" | "peer" | undefined;
  /** Open prompts, each with whether it is a worker's and so outlasts the turn. */
  private readonly questions = new Map<string, boolean>();
  private wakes = new Map<string, number>();
  private broken = false;
  private breaks = 0;
  private cancelQuiet: (() => void) | undefined;
  private readonly holds = new Set<{ reason: string }>();
  private expectedUntil = 0;

  constructor(private readonly ports: TurnPorts) {
    this.burst = new Burst(ports.clock, () => {
      this.wakeIfDue();
      ports.onChange();
    });
  }

  get activity(): Activity {
    if (this.questions.size > 0) return "needs user";
    return this.busy ? "busy" : "idle";
  }

  get isBusy(): boolean {
    return this.busy;
  }

  /** Whether the host has been asked for a turn that it has not started yet. */
  get isExpected(): boolean {
    return !this.busy && this.ports.clock.now() < this.expectedUntil;
  }

  /** Why mail starts no turn at present, if something holds it back. */
  get holdReason(): string | undefined {
    return [...this.holds][0]?.reason;
  }

  /** Until the returned function is called, mail is still delivered but starts no turn. Holds add up. */
  holdWakes(reason: string): () => void {
    const hold = { reason };
    this.holds.add(hold);
    return () => {
      if (this.holds.delete(hold)) this.wakeIfDue();
    };
  }

  /** A hold began before the wake had reached the host, so it does not count as a try. */
  wakeDropped(): void {
    this.wakes.clear();
  }

  /** Keeps a turn that the host has not started yet from making a request. Its wakes do not count as tries. */
  callOff(): void {
    if (this.onItsWay.callOff()) this.wakeDropped();
  }

  /** The host is being asked for a turn, and gets `ms` to start it. Returns a way to take that back. */
  expect(ms = START_MS): () => void {
    if (!this.busy) this.expectedUntil = Math.max(this.expectedUntil, this.ports.clock.now() + ms);
    return () => {
      this.expectedUntil = 0;
    };
  }

  /** Whether a write would disturb nothing. Just after a turn broke off, an undo may be on its way. */
  get isAtRest(): boolean {
    return !this.busy && !(this.broken && this.cancelQuiet);
  }

  /** Whether the turn runs on mail alone, with no prompt of a person's. */
  get isPeers(): boolean {
    return this.cause === "peer";
  }

  /** Whether a message that is ready has to stay in the mailbox for now. `onChange` tells when to ask again. */
  defers({ notice, from }: Incoming, ownId: string): boolean {
    // Whatever is stored during a turn's last step costs one more request, and a notice may cost none.
    if (notice) return !this.isAtRest;
    // A worker whose turn ends without the report on its own job would count as finished.
    return from !== ownId && this.burst.holdsBack();
  }

  /** Runs the store of one message from one of these mailboxes. */
  store({ notice }: Incoming, write: () => Promise<StoreOutcome>, mailboxes: Mailbox[]): Promise<StoreOutcome> {
    return notice ? write() : this.burst.store(write, () => mailboxes.some(hasWaitingMail));
  }

  /** A prompt is on its way in, and its turn will read what is there. */
  prompted(cause: "person" | "peer"): void {
    this.cause = cause;
    this.breaks = 0;
    this.burst.release();
    this.expect();
    if (!this.busy) this.keepQuiet(START_MS);
  }

  started(): void {
    if (this.busy) return;
    this.busy = true;
    this.onItsWay.started();
    this.expectedUntil = 0;
    this.broken = false;
    this.stop();
    this.ports.onChange();
  }

  /** Esc, a refused permission or a failure. Mail that is here by now starts no turn, and new mail backs off. */
  broke(): void {
    // The stop that called a turn off has dealt with the mail of its time.
    if (!this.onItsWay.isCalledOff) this.ports.cancelWake();
    if (this.broken) return;
    this.broken = true;
    this.breaks += 1;
    this.keepQuiet(backOff(this.breaks - 1, 1000, LONGEST_QUIET_MS, 4));
  }

  ended(): void {
    if (!this.busy) return;
    if (!this.broken) this.breaks = 0;
    this.busy = false;
    this.onItsWay.ended();
    this.cause = undefined;
    for (const [id, outlasts] of this.questions) if (!outlasts) this.questions.delete(id);
    this.burst.release();
    this.ports.onChange();
    this.ports.onEnd();
    this.wakeIfDue();
  }

  asked(id: string, outlasts = false): void {
    this.questions.set(id, outlasts);
    this.ports.onChange();
  }

  get openPrompts(): string[] {
    return [...this.questions.keys()];
  }

  replied(id: string): void {
    if (this.questions.delete(id)) this.ports.onChange();
  }

  wakeIfDue(): void {
    if (this.busy || this.cancelQuiet || this.holds.size > 0 || this.burst.isGathering) return;
    const unread = this.ports.unread();
    const open = new Set(unread);
    this.wakes = new Map([...this.wakes].filter(([key]) => open.has(key)));
    const due = unread.filter((key) => (this.wakes.get(key) ?? 0) < MAX_WAKES);
    const last = due.at(-1);
    if (last === undefined || !this.mayWake()) return;
    const again = this.wakes.has(last);
    for (const key of due) this.wakes.set(key, (this.wakes.get(key) ?? 0) + 1);
    this.cause = "peer";
    this.keepQuiet(START_MS);
    this.burst.woke();
    this.ports.wake(last, again);
  }

  /** For mail that an earlier run stored: whoever opens the session may be about to prompt it. */
  wakeLater(): void {
    if (!this.cancelQuiet && this.ports.unread().length > 0) this.keepQuiet(START_MS);
  }

  /** A prompt may be on its way in, and should go into the same request as the mail that waited for it. */
  expectPrompt(): void {
    if (!this.busy && !this.cancelQuiet) this.keepQuiet(START_MS);
  }

  /** Wakes that came during an undo did nothing. */
  undoEnded(): void {
    this.onItsWay.clear();
    this.wakes.clear();
    this.wakeLater();
  }

  /** Cancels the timer that delays a wake. */
  stop(): void {
    this.cancelQuiet?.();
    this.cancelQuiet = undefined;
  }

  private keepQuiet(ms: number): void {
    this.cancelQuiet?.();
    this.cancelQuiet = this.ports.clock.after(ms, () => {
      this.cancelQuiet = undefined;
      this.wakeIfDue();
      this.ports.onChange();
    });
  }
}
