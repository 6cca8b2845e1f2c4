import type { Ack, Frame } from "../mailbox/frame.js";
import { acknowledge, canRecall, type Draft, getAckDeadline, giveUp, send, wasSent } from "../mailbox/outbox.js";
import type { Settings } from "../mailbox/policy.js";
import { merge, type Outgoing, parseMachine } from "../mailbox/state.js";
import { ignore } from "../util/errors.js";
import { LocalRoute, type Route } from "./local-route.js";
import { NatsRoute } from "./nats-route.js";
import { describeFileLoss, describeRemoteWait, formatStatus, type SendResult, toSentMessage } from "./outcome.js";
import type { Absence, Ports } from "./ports.js";
import type { MailboxStore } from "./store.js";

const SEND_WAIT_MS = 2000;

const REMOTE_GRACE_MS = 10_000;

const PAUSED =
  "it is with the recipient, but the user has stopped that project, so it is read only once they resume it";

interface Waiter {
  to: string;
  finish(delay?: string, isPaused?: boolean): void;
}

/** Whether a send call has its answer. */
function isDecided(message: Outgoing): boolean {
  return message.final !== undefined || message.receipt === "held";
}

/** `delay` is what is known of why the message is not delivered yet. */
function toSendResult(message: Outgoing, delay: string | undefined, isPaused = false): SendResult {
  const { id, receipt, final, reason } = message;
  if (final === "delivered")
    return { id, status: "delivered", ...(isPaused && { detail: PAUSED }), ...describeFileLoss(reason) };
  if (final && final !== "unknown") return { id, status: receipt === "full" ? "full" : "refused", detail: reason };
  if (receipt === "held") return { id, status: "held", detail: reason };
  const fallback =
    receipt === "accepted"
      ? "the recipient has it on disk and has not taken it in yet"
      : "the recipient is not answering";
  return { id, status: "queued", detail: describeRemoteWait(message) ?? delay ?? fallback };
}

function toDuplicateResult(message: Outgoing): SendResult {
  const detail = `this id was sent before, and nothing new was sent (${formatStatus(toSentMessage(message))})`;
  return { id: message.id, status: "duplicate", detail };
}

/** The outgoing side of a mailbox: sends, their outcomes, and a route to each peer. */
export class Sender {
  private readonly routes = new Map<string, Route>();
  private readonly waiters = new Map<string, Waiter>();
  private resumedAt: number;
  private closed = false;

  constructor(
    private readonly store: MailboxStore,
    private readonly settings: Settings & { sweepMs: number },
    private readonly ports: Ports,
  ) {
    this.resumedAt = ports.clock.now();
  }

  /** When to stop waiting for a message. A remote ack may still be on the NATS server, so it gets longer. */
  getDeadline(message: Outgoing): number {
    const at = getAckDeadline(message);
    return parseMachine(message.to) ? Math.max(at, this.resumedAt) + REMOTE_GRACE_MS : at;
  }

  /** Takes up what an earlier run left open. */
  resume(): void {
    this.resumedAt = this.ports.clock.now();
    for (const [peer, pair] of this.store.state.pairs) {
      if (pair.unanswered.size + pair.untold.size > 0) this.ensureRoute(peer).reach();
    }
  }

  /** A repair may have undone answers, so an idle route may have frames to send again. */
  recheck(): void {
    if (!this.closed) for (const peer of this.store.state.pairs.keys()) this.ensureRoute(peer).recheck();
  }

  transmit(frames: readonly Frame[]): void {
    const byPeer = new Map<string, Frame[]>();
    for (const frame of frames) if (!byPeer.get(frame.to)?.push(frame)) byPeer.set(frame.to, [frame]);
    // A route begun after closing would outlive the lease. What it had to carry is in the journal.
    for (const [peer, theirs] of byPeer)
      (this.closed ? this.routes.get(peer) : this.ensureRoute(peer))?.transmit(theirs);
  }

  /** The message has its place in the order when this returns. It rejects only if nothing was kept. */
  async send(draft: Draft): Promise<SendResult> {
    let record: Outgoing | undefined;
    let repeated = false;
    await this.store.commit((state) => {
      repeated = wasSent(state, draft.id);
      if (repeated) {
        record = state.outbox.get(draft.id);
        return merge([]);
      }
      const decision = send(state, draft, this.settings, this.ports.clock.now());
      const [event] = decision.events;
      if (event?.[0] === "sent") record = event[1];
      for (const mail of decision.frames) this.ensureRoute(draft.to).expect(mail.seq);
      return decision;
    });
    if (!record) throw new Error(`${draft.id} is missing from the outbox`);
    if (repeated) return toDuplicateResult(record);
    const message = this.findLatest(record);
    return isDecided(message) ? toSendResult(message, undefined) : this.waitForOutcome(message);
  }

  acknowledge(ack: Ack): Promise<void> {
    const waiter = this.waiters.get(ack.id);
    const recorded = this.store.commit((state) =>
      acknowledge(state, ack, waiter !== undefined, this.settings, this.ports.clock.now()),
    );
    if (!waiter) return recorded;
    const answer = (): void => {
      const message = this.store.state.outbox.get(ack.id);
      if (message?.seq === ack.seq && (isDecided(message) || ack.obstacle)) waiter.finish(ack.obstacle, ack.paused);
    };
    // A delivery stays true whatever becomes of our disk, and the recipient repeats it until we confirm.
    if (ack.final !== "delivered" || !this.store.isSound) return recorded.then(answer);
    answer();
    return recorded;
  }

  /** Stops waiting for mail that is overdue. */
  async giveUpOverdue(): Promise<void> {
    const { store, ports, settings } = this;
    const overdue = [...store.state.awaited].filter((message) => this.getDeadline(message) <= ports.clock.now());
    await Promise.all(
      overdue.map(async (message) => {
        const mail = { from: store.state.id, epoch: store.state.head.epoch, seq: message.seq };
        const recalled = canRecall(message) && (await this.ensureRoute(message.to).recall(mail));
        await store.commit((state) => giveUp(state, message.id, recalled, settings, ports.clock.now()));
        this.waiters.get(message.id)?.finish();
      }),
    );
  }

  async close(): Promise<void> {
    await this.store.settled().catch(ignore("the store reports a failing disk"));
    for (const [peer, pair] of this.store.state.pairs) if (pair.untold.size > 0) this.ensureRoute(peer);
    this.closed = true;
    await Promise.all([...this.routes.values()].map((route) => route.close()));
    for (const waiter of this.waiters.values()) waiter.finish("the sender closed before the outcome was known");
  }

  /** The current record of a message. If another send has reused the id, this one was refused. */
  private findLatest(message: Outgoing): Outgoing {
    const current = this.store.state.outbox.get(message.id) ?? message;
    return current.seq === message.seq ? current : { ...message, final: "refused" };
  }

  private waitForOutcome(message: Outgoing): Promise<SendResult> {
    const { id, to } = message;
    return new Promise((resolve) => {
      const cancel = this.ports.clock.after(SEND_WAIT_MS, () => waiter.finish());
      const waiter: Waiter = {
        to,
        finish: (delay, isPaused) => {
          cancel();
          if (this.waiters.get(id) === waiter) this.waiters.delete(id);
          const current = this.findLatest(message);
          const absence = current.receipt === "pending" ? this.ensureRoute(to).absence : undefined;
          resolve(toSendResult(current, delay ?? (absence && `the recipient is ${absence}`), isPaused));
        },
      };
      this.waiters.set(id, waiter);
    });
  }

  /** Ends the sends that wait for an absent peer. A peer that is only slow gets the full `SEND_WAIT_MS`. */
  private onAbsent(to: string, absence: Absence | "unreachable"): void {
    if (absence === "not answering") return;
    for (const [id, waiter] of this.waiters) {
      const message = waiter.to === to ? this.store.state.outbox.get(id) : undefined;
      if (absence === "offline" ? message?.parked : message?.receipt === "pending") waiter.finish();
    }
  }

  private ensureRoute(peer: string): Route {
    let route = this.routes.get(peer);
    if (!route) {
      const { store, ports, settings } = this;
      route = new (parseMachine(peer) ? NatsRoute : LocalRoute)(peer, {
        store,
        ports,
        sweepMs: settings.sweepMs,
        onAbsent: (to, why) => this.onAbsent(to, why),
        onRefused: (ack) => this.acknowledge(ack),
      });
      this.routes.set(peer, route);
    }
    return route;
  }
}
