import type { Activity } from "../registry/entry.js";
import type { Clock } from "../util/async.js";

/** How long a host gets to start a turn before it is asked again. */
const START_MS = 2000;
const MAX_WAKES = 3;
const LONGEST_QUIET_MS = 5 * 60_000;

interface TurnPorts {
  clock: Clock;
  /** Keys of mail that is in the transcript, asked for a turn, and has not been read. */
  unread(): string[];
  /** Takes the wish for a turn away from all mail that is here. Must not throw. */
  cancelWake(): void;
  /** Must not throw. */
  wake(key: string, again: boolean): void;
  onChange(): void;
  onEnd(): void;
}

/** Follows a session's turns, and decides when mail starts one. */
export class Turn {
  private busy = false;
  /** Whose prompt the present turn holds. */
  private cause: "person" | "peer" | undefined;
  /** Open prompts, each with whether it is a worker's and so outlasts the turn. */
  private readonly questions = new Map<string, boolean>();
  private wakes = new Map<string, number>();
  private broken = false;
  private breaks = 0;
  private cancelQuiet: (() => void) | undefined;

  constructor(private readonly ports: TurnPorts) {}

  get activity(): Activity {
    if (this.questions.size > 0) return "needs user";
    return this.busy ? "busy" : "idle";
  }

  /** Whether a write would disturb nothing. Just after a turn broke off, an undo may be on its way. */
  get isAtRest(): boolean {
    return !this.busy && !(this.broken && this.cancelQuiet);
  }

  /** Whether the turn runs on mail alone, with no prompt of a person's. */
  get isPeers(): boolean {
    return this.cause === "peer";
  }

  /** A prompt is on its way in, and its turn will read what is there. */
  prompted(cause: "person" | "peer"): void {
    this.cause = cause;
    this.breaks = 0;
    if (!this.busy) this.keepQuiet(START_MS);
  }

  started(): void {
    if (this.busy) return;
    this.busy = true;
    this.broken = false;
    this.cancelQuiet?.();
    this.cancelQuiet = undefined;
    this.ports.onChange();
  }

  /** Esc, a refused permission or a failure. Mail that is here by now starts no turn, and new mail backs off. */
  broke(): void {
    this.ports.cancelWake();
    if (this.broken) return;
    this.broken = true;
    this.breaks += 1;
    this.keepQuiet(Math.min(1000 * 4 ** (this.breaks - 1), LONGEST_QUIET_MS));
  }

  ended(): void {
    if (!this.busy) return;
    if (!this.broken) this.breaks = 0;
    this.busy = false;
    this.cause = undefined;
    for (const [id, outlasts] of this.questions) if (!outlasts) this.questions.delete(id);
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
    if (this.busy || this.cancelQuiet) return;
    const unread = this.ports.unread();
    const open = new Set(unread);
    this.wakes = new Map([...this.wakes].filter(([key]) => open.has(key)));
    const due = unread.filter((key) => (this.wakes.get(key) ?? 0) < MAX_WAKES);
    const last = due.at(-1);
    if (last === undefined) return;
    const again = this.wakes.has(last);
    for (const key of due) this.wakes.set(key, (this.wakes.get(key) ?? 0) + 1);
    this.cause = "peer";
    this.keepQuiet(START_MS);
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
    this.wakes.clear();
    this.wakeLater();
  }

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
