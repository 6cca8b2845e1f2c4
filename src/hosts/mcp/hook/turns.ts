import type { PullConsumer } from "../../../delivery/pull-consumer.js";
import type { HookCall } from "./event.js";
import type { HookAnswer, Room } from "./output.js";

/** A CLI may overrule a hook that holds a turn open too often, and the mail would be lost with its output. */
const MAX_CONTINUATIONS = 5;
const NOTHING: HookAnswer = { text: "" };

type TurnState = "idle" | "busy";

interface TurnPorts {
  consumer: PullConsumer;
  /** How many turns mail may start or extend between two prompts from a person. */
  maxTurns: number;
  /** The project's pause, as `PauseWatch` follows it. */
  pause: { readonly since: number | undefined; refresh(): Promise<void> };
  onChange(state: TurnState): void;
}

/** Tracks an agent's turns from its hook calls, and decides which mail each hook gets. */
export class Turns {
  state: TurnState = "idle";
  /** Whether a hook has ever called. */
  areKnown = false;
  private startedByMail = 0;
  private continuations = 0;
  /** Mail that the agent was already told to fetch, or that was here when its turn was cut. It starts no turn. */
  private announced = new Set<string>();
  /** Mail from other machines that is older than a person's last prompt. */
  private earlierRemoteMail: Set<string>;
  private waiter: AbortController | undefined;
  private readonly consumer: PullConsumer;

  /** An agent that has only restarted its server (`isRejoining`) still has the earlier mail in its conversation. */
  constructor(
    private readonly ports: TurnPorts,
    isRejoining: boolean,
  ) {
    this.consumer = ports.consumer;
    this.earlierRemoteMail = new Set(isRejoining ? [] : this.consumer.listRemoteMail());
  }

  get hasRemoteMail(): boolean {
    return this.consumer.listRemoteMail().some((key) => !this.earlierRemoteMail.has(key));
  }

  /** For the moments "prompt", "step", "end" and "wait". */
  async offer(
    { moment, continued }: Pick<HookCall, "moment" | "continued">,
    room: Room,
    signal: AbortSignal,
  ): Promise<HookAnswer> {
    this.areKnown = true;
    if (moment === "prompt")
      [this.startedByMail, this.earlierRemoteMail] = [0, new Set(this.consumer.listRemoteMail())];
    if (moment === "end" && !continued) this.continuations = 0;
    if (moment === "wait" && !(await this.waitForMail(signal, true))) return NOTHING;
    if (moment === "end" && !((await this.confirmStart()) && this.continuations++ < MAX_CONTINUATIONS)) {
      this.become("idle");
      return NOTHING;
    }
    const startsTurn = moment === "end" || moment === "wait";
    if (startsTurn) this.startedByMail++;
    this.become("busy");
    if (!this.consumer.hasMail) return NOTHING;
    const known = this.announced;
    const taking = this.consumer.take(room.bytes, false, room.altered);
    // What this output would alter gets another chance at the turn's end.
    if (startsTurn || !room.altered) this.announce();
    const batch = await taking;
    const settle = (wasWritten: boolean): Promise<void> => {
      if (!wasWritten) this.announced = known;
      if (!wasWritten && startsTurn) this.become("idle");
      return batch.settle(wasWritten);
    };
    return { text: batch.text, settle, repeat: () => this.consumer.repeat(batch.text) };
  }

  /**
   * Resolves with true when the caller should start a turn, whose first hook then gets the mail. `delay` is called when
   * one is due, and says whether it has waited.
   */
  async claimWake(signal: AbortSignal, delay: () => Promise<boolean>): Promise<boolean> {
    do {
      if (!(await this.waitForMail(signal, false))) return false;
    } while (await delay());
    this.startedByMail++;
    this.announce();
    return true;
  }

  /** The turn was interrupted, or has failed. Only new mail starts another. */
  cut(): void {
    this.announce();
    this.become("idle");
  }

  become(state: TurnState): void {
    this.state = state;
    this.ports.onChange(state);
    this.consumer.changed();
  }

  private announce(): void {
    this.announced = new Set(this.consumer.waiting().map(({ key }) => key));
  }

  private mayStart(): boolean {
    return (
      this.startedByMail < this.ports.maxTurns &&
      this.ports.pause.since === undefined &&
      this.consumer.waiting().some(({ wake, key }) => wake && !this.announced.has(key))
    );
  }

  /** A new pause shows only when its file is read. */
  private async confirmStart(): Promise<boolean> {
    await this.ports.pause.refresh();
    return this.mayStart();
  }

  /** False if the caller has gone, or a later one has taken its place. */
  private async waitForMail(gone: AbortSignal, takesMail: boolean): Promise<boolean> {
    this.waiter?.abort();
    this.waiter = new AbortController();
    const signal = AbortSignal.any([gone, this.waiter.signal]);
    const isDue = (): boolean => this.state === "idle" && this.mayStart();
    while (!signal.aborted) {
      if (isDue() && (await this.confirmStart()) && isDue()) break;
      const { state } = this;
      await this.consumer.until(() => this.state !== state || isDue(), signal, takesMail && state === "idle");
    }
    return !signal.aborted;
  }
}
