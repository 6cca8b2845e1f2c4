import type { Ack, Frame } from "../mailbox/frame.js";
import { told, untold } from "../mailbox/inbox.js";
import { parked, unanswered } from "../mailbox/outbox.js";
import { merge, toMessageKey, toStage } from "../mailbox/state.js";
import { backOff, Coalesced, waitAtMost } from "../util/async.js";
import { succeeds } from "../util/errors.js";
import type { Route, RouteContext } from "./local-route.js";
import { UnsendableError } from "./ports.js";

const FIRST_RETRY_MS = 250;
const CLOSE_WAIT_MS = 3500;

/** Carries frames to a mailbox on another machine. They wait in the NATS server's stream, as in a drop folder. */
export class NatsRoute implements Route {
  /** Answers to repeats, and obstacles: acks that the store does not track. */
  private readonly acks = new Map<string, Ack>();
  private readonly pushing = new Coalesced(() => this.push());
  private cancelTimer: (() => void) | undefined;
  private failures = 0;
  private repeats = false;
  private closing = false;

  constructor(
    private readonly to: string,
    private readonly context: RouteContext,
  ) {}

  expect(): void {}

  transmit(frames: readonly Frame[]): void {
    for (const frame of frames) if (frame.kind === "ack") this.acks.set(toMessageKey(frame.to, frame), frame);
    if (frames.some(({ kind }) => kind !== "confirm")) this.reach();
  }

  reach(): void {
    if (!this.closing) void this.pushing.request();
  }

  recheck(): void {
    this.setTimer(this.context.sweepMs);
  }

  /** Mail that is on the server cannot be taken back. */
  async recall(): Promise<boolean> {
    return false;
  }

  async close(): Promise<void> {
    this.closing = true;
    this.cancelTimer?.();
    await waitAtMost(CLOSE_WAIT_MS, this.pushing.request(), this.context.ports.clock);
  }

  private async push(): Promise<void> {
    const { store, ports, sweepMs, onAbsent } = this.context;
    const { to } = this;
    const mails = unanswered(store.state, to).flatMap(([message, mail]) =>
      !message.parked || this.repeats ? mail : [],
    );
    for (const ack of untold(store.state, to)) {
      const key = toMessageKey(to, ack);
      if (toStage(ack) > toStage(this.acks.get(key) ?? { receipt: "pending" })) this.acks.set(key, ack);
    }
    const acks = [...this.acks.values()];
    this.acks.clear();
    this.repeats = false;
    if (mails.length + acks.length === 0) return this.watch(sweepMs);
    try {
      if (!ports.bridge) throw new Error("NATS is off in this process");
      await store.settled();
      await ports.bridge.publish(to, [...mails, ...acks]);
    } catch (error) {
      if (error instanceof UnsendableError && (await this.refuse(error))) {
        for (const ack of acks) if (!this.acks.has(toMessageKey(to, ack))) this.acks.set(toMessageKey(to, ack), ack);
        return this.push();
      }
      // The bridge reports the cause, and the mail stays in the outbox for the next try.
      onAbsent(to, "unreachable");
      return ports.bridge && this.setTimer(backOff(++this.failures, FIRST_RETRY_MS, sweepMs));
    }
    this.failures = 0;
    store.note((state) =>
      merge([
        ...mails.flatMap(({ id, seq }) => (state.outbox.get(id)?.seq === seq ? parked(id, "copy") : [])),
        ...acks.map((ack) => told(state, { ...ack, from: ack.to, stage: toStage(ack) })),
      ]),
    );
    if (!ports.bridge.isOnline(to)) onAbsent(to, "offline");
    this.watch(sweepMs);
  }

  /** True once the message no longer blocks the queue. Later mail then no longer names it as its predecessor. */
  private async refuse({ mail, message: reason }: UnsendableError): Promise<boolean> {
    const { from, to, epoch, seq, id } = mail;
    // The server took it before its limit was lowered, so it may still arrive.
    if (this.context.store.state.outbox.get(id)?.parked) return true;
    const ack: Ack = { kind: "ack", from: to, to: from, epoch, seq, id, receipt: "refused", final: "refused", reason };
    // The store reports a disk that fails.
    return succeeds(this.context.onRefused(ack));
  }

  /** A server can lose what it has not synced, so mail that a live peer leaves unanswered goes again. */
  private watch(ms: number): void {
    const { store, ports } = this.context;
    const oldest = (): unknown => store.state.pairs.get(this.to)?.unanswered.values().next().value?.seq;
    const before = oldest();
    if (before === undefined || this.cancelTimer) return;
    this.setTimer(ms, () => {
      this.repeats = oldest() === before && ports.bridge?.isOnline(this.to) === true;
    });
  }

  private setTimer(ms: number, first?: () => void): void {
    this.cancelTimer?.();
    if (this.closing) return;
    this.cancelTimer = this.context.ports.clock.after(ms, () => {
      this.cancelTimer = undefined;
      first?.();
      this.reach();
    });
  }
}
