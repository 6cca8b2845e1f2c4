import { type Ack, type Frame, type Mail, toMessageKey } from "../mailbox/frame.js";
import * as inbox from "../mailbox/inbox.js";
import type { Draft } from "../mailbox/outbox.js";
import type { Settings } from "../mailbox/policy.js";
import { type Decision, type Incoming, type MailboxState, merge } from "../mailbox/state.js";
import { DropFolder } from "../transport/drop-folder.js";
import { Coalesced } from "../util/async.js";
import { errorText } from "../util/errors.js";
import type { SendResult } from "./outcome.js";
import type { Ports } from "./ports.js";
import { Replies } from "./replies.js";
import { Sender } from "./sender.js";
import { DiskError, MailboxStore } from "./store.js";

export type MailboxSettings = Settings & { sweepMs: number };
type Rule = (state: MailboxState, settings: Settings, now: number) => Decision;

function isReceipt(frame: Frame): frame is Ack {
  return frame.kind === "ack" && frame.receipt === "accepted" && !frame.final;
}

/** The driver of one open mailbox: it feeds the rules and carries out what they decide. Its opener holds the lease. */
export class Mailbox {
  /** Messages that a reader has in hand. They neither expire nor go to another reader. */
  readonly inHand = new Set<string>();
  readonly replies: Replies;
  private readonly sender: Sender;
  private readonly dropFolder: DropFolder;
  private readonly listeners = new Set<() => void>();
  private readonly draining = new Coalesced(() => this.takeDropped());
  private readonly sweeping = new Coalesced(() => this.expireOverdue());
  private obstacle: string | undefined;
  private sweepTimer: { at: number; cancel: () => void } | undefined;
  private mustDrain = false;
  private closed = false;

  private constructor(
    private readonly store: MailboxStore,
    readonly settings: MailboxSettings,
    private readonly ports: Ports,
  ) {
    this.sender = new Sender(store, settings, ports);
    this.dropFolder = new DropFolder(ports.paths.mailbox(store.state.id).drop, ports.disk);
    this.replies = new Replies(
      { state: () => this.state, accepted: () => this.waiting(true), onRelease: () => this.announce() },
      ports.clock,
    );
    store.onDurable = (frames) => this.act(frames);
    store.onRepaired = () => this.sender.recheck();
  }

  static async open(id: string, settings: MailboxSettings, ports: Ports): Promise<Mailbox> {
    return new Mailbox(await MailboxStore.open(id, ports), settings, ports);
  }

  /** Call it once others can dial this mailbox: whatever they dropped before that is then found. */
  async start(): Promise<void> {
    await this.drain();
    await this.sweep();
    this.sender.resume();
  }

  /** To read only. It may be ahead of the disk. */
  get state(): MailboxState {
    return this.store.state;
  }

  /** Calls back whenever a change has reached the disk. Returns a way to stop. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  commit(rule: Rule): Promise<void> {
    return this.store.commit((state) => rule(state, this.settings, this.ports.clock.now()));
  }

  /** Gives what `look` sees in a state that is on disk. If that state is undone, it looks again. */
  read<T>(look: (state: MailboxState) => T): Promise<T> {
    const attempt = async (): Promise<T> => {
      let seen: T | undefined;
      await this.store.commit((state) => {
        seen = look(state);
        return merge([]);
      });
      return seen as T;
    };
    return attempt().catch(attempt);
  }

  send(draft: Draft): Promise<SendResult> {
    return this.sender.send(draft);
  }

  /** A frame that cannot be recorded is not answered, so its sender repeats it. */
  receive(frame: Frame): void {
    if (frame.kind === "mail" && inbox.isEarly(this.state, frame)) return;
    this.takeIn(frame)?.catch(() => {});
  }

  /** False leaves the frames with the server, which brings them again: their predecessor may be on its way. */
  async takeFromBridge(frames: Frame[]): Promise<boolean> {
    if (this.closed) return false;
    let isWhole = this.store.isSound;
    const taken = frames.map((frame) => {
      if (frame.kind !== "mail" || !inbox.isEarly(this.state, frame)) return this.takeIn(frame);
      if (frame.expiresAt > this.ports.clock.now()) isWhole = false;
      return undefined;
    });
    return Promise.all(taken).then(
      () => isWhole,
      () => false,
    );
  }

  resumeSending(): void {
    if (!this.closed) this.sender.resume();
  }

  /** Accepted messages that are on disk and in nobody's hand, in order. */
  *waiting(claimedToo = false): Generator<Incoming> {
    if (!this.store.isSound || this.closed) return;
    for (const [message, version] of this.state.ready) {
      if (version > this.store.durable) return;
      if (!this.inHand.has(message.key) && (claimedToo || !this.replies.isClaimed(message))) yield message;
    }
  }

  /** Tells senders why accepted mail cannot go in just now. */
  explain(obstacle: string | undefined): void {
    if (obstacle === this.obstacle) return;
    this.obstacle = obstacle;
    if (!obstacle) return;
    // Read inside the rule: during a repair, `this.state` still has mail that never reached the disk.
    this.commit((state) => ({
      events: [],
      frames: [...state.ready.keys()].filter(({ notice }) => !notice).map((message) => inbox.buildAck(state, message)),
    })).catch(() => {});
  }

  /** Never rejects. */
  drain(): Promise<void> {
    return this.draining.request();
  }

  /** Ends what is overdue. Never rejects. */
  sweep(): Promise<void> {
    return this.sweeping.request();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.replies.close();
    this.sweepTimer?.cancel();
    await Promise.all([this.draining.idle(), this.sweeping.idle()]);
    await this.sender.close();
    await this.store.close();
  }

  private takeIn(frame: Frame): Promise<void> | undefined {
    if (frame.kind === "ack") return this.sender.acknowledge(frame);
    if (frame.kind === "confirm") this.store.note((state) => inbox.told(state, frame));
    else if (!this.closed) return this.commit((state, settings, now) => inbox.receive(state, frame, settings, now));
    return undefined;
  }

  private act(frames: Frame[]): void {
    const receipts = frames.filter(isReceipt);
    this.sender.post(receipts.length > 0 ? frames.filter((frame) => !isReceipt(frame)) : frames);
    if (receipts.length > 0) this.ports.clock.soon(() => this.postReceipts(receipts));
    const { heldExpiryMs, offlineExpiryMs } = this.settings;
    this.sweepWithin(Math.min(heldExpiryMs, offlineExpiryMs));
    this.announce();
  }

  private announce(): void {
    this.replies.changed();
    for (const listener of [...this.listeners]) listener();
  }

  /** A reader that was quick has made the receipt needless: the final ack follows. */
  private postReceipts(receipts: Ack[]): void {
    const open = receipts.filter((ack) => !this.state.inbox.get(toMessageKey(ack.to, ack))?.final);
    if (this.obstacle) for (const ack of open) ack.obstacle = this.obstacle;
    this.sender.post(open);
  }

  /** An idle mailbox has no timer. */
  private sweepWithin(ms: number): void {
    const { awaited, held, ready } = this.state;
    if (this.closed || (awaited.size + held.size + ready.size === 0 && !this.mustDrain)) return;
    const delay = Math.max(1, Math.min(ms, this.settings.sweepMs));
    const at = this.ports.clock.now() + delay;
    if (this.sweepTimer && this.sweepTimer.at <= at) return;
    this.sweepTimer?.cancel();
    const cancel = this.ports.clock.after(delay, () => {
      this.sweepTimer = undefined;
      void this.drain().then(() => this.sweep());
    });
    this.sweepTimer = { at, cancel };
  }

  private async expireOverdue(): Promise<void> {
    if (this.closed) return;
    const open = (state: MailboxState): Incoming[] =>
      [...state.held, ...state.ready.keys()].filter(({ key }) => !this.inHand.has(key));
    try {
      await this.commit((state, _, now) =>
        merge(open(state).flatMap((message) => (message.expiresAt <= now ? [inbox.expire(state, message)] : []))),
      );
      await this.commit(inbox.unblock);
      await this.sender.giveUpOverdue();
    } catch (error) {
      this.complain("overdue mail cannot be ended", error);
      return this.sweepWithin(this.settings.sweepMs);
    }
    let next = Number.POSITIVE_INFINITY;
    for (const message of open(this.state)) next = Math.min(next, message.expiresAt);
    for (const message of this.state.awaited) next = Math.min(next, this.sender.dueAt(message));
    this.sweepWithin(next - this.ports.clock.now());
  }

  /** A parcel whose predecessor is missing stays where it is. */
  private async takeDropped(): Promise<void> {
    if (this.closed) return;
    this.mustDrain = false;
    try {
      const parcels = await this.dropFolder.take(this.ports.report);
      const isEarly = (frame: Frame): frame is Mail => frame.kind === "mail" && inbox.isEarly(this.state, frame);
      await this.commit(() => merge([]));
      if (this.closed) return;
      await Promise.all(
        parcels.map(async ({ frames, discard }) => {
          if (frames.some(isEarly)) return;
          await Promise.all(frames.filter((frame) => frame.to === this.state.id).map((frame) => this.takeIn(frame)));
          await discard();
        }),
      );
    } catch (error) {
      this.complain("mail in the drop folder cannot be taken in", error);
      this.mustDrain = true;
      this.sweepWithin(this.settings.sweepMs);
    }
  }

  private complain(what: string, error: unknown): void {
    if (!(error instanceof DiskError)) this.ports.report(`${what}: ${errorText(error)}`);
  }
}
