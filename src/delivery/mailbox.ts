import type { Ack, Frame, Mail } from "../mailbox/frame.js";
import * as inbox from "../mailbox/inbox.js";
import type { Draft } from "../mailbox/outbox.js";
import type { Settings } from "../mailbox/policy.js";
import { type Decision, type Incoming, type MailboxState, merge, toMessageKey } from "../mailbox/state.js";
import { DropFolder } from "../transport/drop-folder.js";
import { Coalesced } from "../util/async.js";
import { errorText, ignore, succeeds } from "../util/errors.js";
import { FileCleaner } from "./files/cleaner.js";
import { FileIntake } from "./files/intake.js";
import type { SendResult } from "./outcome.js";
import type { Ports } from "./ports.js";
import { Replies } from "./replies.js";
import { Sender } from "./sender.js";
import { DiskError, MailboxStore } from "./store.js";

export type MailboxSettings = Settings & { sweepMs: number };
type Rule = (state: MailboxState, settings: Settings, now: number) => Decision;

const awaitRepeat = ignore("the sender repeats a frame that gets no answer");

function isReceipt(frame: Frame): frame is Ack {
  return frame.kind === "ack" && frame.receipt === "accepted" && !frame.final;
}

/** One open mailbox. It runs the rules in mailbox/ and carries out their decisions. Whoever opens it must hold the lease. */
export class Mailbox {
  /** Whether the reader that takes its mail is in a stopped project. Senders are told. */
  isPaused = false;
  /** Messages that a reader is taking just now. They neither expire nor go to another reader. */
  readonly inHand = new Set<string>();
  private awaitedReplies: Replies | undefined;
  private readonly sender: Sender;
  private readonly dropFolder: DropFolder;
  private readonly fileIntake: FileIntake;
  private readonly fileCleaner: FileCleaner;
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
    this.fileCleaner = new FileCleaner(store, settings, ports);
    this.fileIntake = new FileIntake(store, settings, ports, (key) => this.fileCleaner.watchReceived(key));
    store.onDurable = (frames) => this.onDurable(frames);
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

  /** Made when a send first waits for a reply. */
  get replies(): Replies {
    this.awaitedReplies ??= new Replies(
      { state: () => this.state, accepted: () => this.waiting(true), onRelease: () => this.announce() },
      this.ports.clock,
    );
    return this.awaitedReplies;
  }

  /** Calls back whenever a change has reached the disk. Returns a way to stop. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  commit(rule: Rule): Promise<void> {
    return this.store.commit((state) => rule(state, this.settings, this.ports.clock.now()));
  }

  /** Returns what `look` sees, once that state is on disk. If the write fails, it looks once more. */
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
    const sent = this.sender.send(draft);
    return draft.letter.attached ? sent.finally(() => this.fileCleaner.watchSent(draft)) : sent;
  }

  receive(frame: Frame): void {
    if (frame.kind === "mail" && this.isEarly(frame)) return;
    this.takeIn(frame)?.catch(awaitRepeat);
  }

  /**
   * True once the frames are on disk. False leaves them with the server, which brings them again: their predecessor
   * may be on its way.
   */
  async takeFromBridge(frames: Frame[]): Promise<boolean> {
    if (this.closed) return false;
    let isWhole = this.store.isSound;
    const taken = frames.map((frame) => {
      if (frame.kind !== "mail" || !this.isEarly(frame)) return this.takeIn(frame);
      if (frame.expiresAt > this.ports.clock.now()) isWhole = false;
      return undefined;
    });
    return (await succeeds(Promise.all(taken))) && isWhole;
  }

  /** The server can be reached again. Never throws. */
  resumeSending(): void {
    if (!this.closed) this.sender.resume();
  }

  /** Accepted messages that are on disk and not being taken by a reader, in order. */
  *waiting(claimedToo = false): Generator<Incoming> {
    if (!this.store.isSound || this.closed) return;
    for (const [message, version] of this.state.ready) {
      if (version > this.store.durable) return;
      if (!this.inHand.has(message.key) && (claimedToo || !this.awaitedReplies?.isClaimed(message))) yield message;
    }
  }

  /** Tells senders why accepted mail cannot be delivered just now. */
  explain(obstacle: string | undefined): void {
    if (obstacle === this.obstacle) return;
    this.obstacle = obstacle;
    if (!obstacle) return;
    // Read inside the rule: during a repair, `this.state` still has mail that never reached the disk.
    this.commit((state) => ({
      events: [],
      frames: [...state.ready.keys()].filter(({ notice }) => !notice).map((message) => inbox.buildAck(state, message)),
    })).catch(ignore("the store reports a failing disk"));
  }

  /** Never rejects. */
  drain(): Promise<void> {
    return this.draining.request();
  }

  /** Expires overdue mail. Never rejects. */
  sweep(): Promise<void> {
    return this.sweeping.request();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.awaitedReplies?.close();
    this.sweepTimer?.cancel();
    await Promise.all([this.draining.idle(), this.sweeping.idle()]);
    await Promise.all([this.sender.close(), this.fileIntake.close()]);
    await this.fileCleaner.close();
    await this.store.close();
  }

  /** While a sender's mail waits for files, the intake judges the order. */
  private isEarly(mail: Mail): boolean {
    return !this.fileIntake.isBusyWith(mail.from) && inbox.isEarly(this.state, mail);
  }

  private takeIn(frame: Frame): Promise<void> | undefined {
    if (frame.kind === "ack") return this.sender.acknowledge(frame);
    if (frame.kind === "confirm") this.store.note((state) => inbox.told(state, frame));
    if (frame.kind === "confirm" || this.closed) return undefined;
    if (frame.attached || this.fileIntake.isBusyWith(frame.from)) return this.fileIntake.take(frame);
    return this.commit((state, settings, now) => inbox.receive(state, frame, settings, now));
  }

  private onDurable(frames: Frame[]): void {
    if (this.isPaused) for (const frame of frames) if (frame.kind === "ack" && !frame.seen) frame.paused = true;
    const receipts = frames.filter(isReceipt);
    this.sender.transmit(receipts.length > 0 ? frames.filter((frame) => !isReceipt(frame)) : frames);
    if (receipts.length > 0) this.ports.clock.soon(() => this.sendReceipts(receipts));
    const { heldExpiryMs, offlineExpiryMs } = this.settings;
    this.sweepWithin(Math.min(heldExpiryMs, offlineExpiryMs));
    this.fileCleaner.changed();
    this.announce();
  }

  private announce(): void {
    this.awaitedReplies?.changed();
    for (const listener of [...this.listeners]) listener();
  }

  /** Skips the receipts of mail that is already delivered, because its final ack follows. */
  private sendReceipts(receipts: Ack[]): void {
    const open = receipts.filter((ack) => !this.state.inbox.get(toMessageKey(ack.to, ack))?.final);
    if (this.obstacle) for (const ack of open) ack.obstacle = this.obstacle;
    this.sender.transmit(open);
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
      this.reportFailure("overdue mail cannot be ended", error);
      return this.sweepWithin(this.settings.sweepMs);
    }
    let next = Number.POSITIVE_INFINITY;
    for (const message of open(this.state)) next = Math.min(next, message.expiresAt);
    for (const message of this.state.awaited) next = Math.min(next, this.sender.getDeadline(message));
    this.sweepWithin(next - this.ports.clock.now());
  }

  /** A file whose predecessor is missing stays where it is. */
  private async takeDropped(): Promise<void> {
    if (this.closed) return;
    this.mustDrain = false;
    try {
      const files = await this.dropFolder.take(this.ports.report);
      const isEarly = (frame: Frame): boolean => frame.kind === "mail" && this.isEarly(frame);
      await this.commit(() => merge([]));
      if (this.closed) return;
      await Promise.all(
        files.map(async ({ frames, discard }) => {
          if (frames.some(isEarly)) return;
          await Promise.all(frames.filter((frame) => frame.to === this.state.id).map((frame) => this.takeIn(frame)));
          await discard();
        }),
      );
      this.fileCleaner.search();
    } catch (error) {
      this.reportFailure("mail in the drop folder cannot be taken in", error);
      this.mustDrain = true;
      this.sweepWithin(this.settings.sweepMs);
    }
  }

  private reportFailure(what: string, error: unknown): void {
    if (!(error instanceof DiskError)) this.ports.report(`${what}: ${errorText(error)}`);
  }
}
