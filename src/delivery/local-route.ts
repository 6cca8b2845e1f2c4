import type { Ack, Confirm, Frame, Mail } from "../mailbox/frame.js";
import { told, untold } from "../mailbox/inbox.js";
import { parked, resend, unanswered } from "../mailbox/outbox.js";
import { merge, toStage } from "../mailbox/state.js";
import { DropFolder } from "../transport/drop-folder.js";
import { backOff, Coalesced, pause } from "../util/async.js";
import { errorText, ignore } from "../util/errors.js";
import type { Absence, Channel, Ports } from "./ports.js";
import type { MailboxStore } from "./store.js";

/** A channel on which the oldest open frame stays unanswered for this long is given up. */
const STALL_MS = 600;
const CLOSE_STEP_MS = 5;
const CLOSE_STEPS = 50;

export interface RouteContext {
  store: MailboxStore;
  ports: Ports;
  sweepMs: number;
  /** The recipient cannot be reached just now. */
  onAbsent(to: string, absence: Absence | "unreachable"): void;
  /** Mail cannot travel at all. Resolves once this refusal is on disk. */
  onRefused(ack: Ack): Promise<void>;
}

/** What the sender needs of the route to one peer. */
export interface Route {
  readonly absence?: Absence | undefined;
  /** Mail with this `seq` has just been made. */
  expect(seq: number): void;
  transmit(frames: readonly Frame[]): void;
  reach(): void;
  recheck(): void;
  /** True only if the recipient has not read the mail and now never will. */
  recall(mail: Pick<Mail, "from" | "epoch" | "seq">): Promise<boolean>;
  close(): Promise<void>;
}

/** Carries frames to a mailbox on this machine: over a socket if it answers, else through its drop folder. */
export class LocalRoute implements Route {
  private readonly dropFolder: DropFolder;
  absence: Absence | undefined;
  private channel: Channel | undefined;
  /** Mail that was made in this run and never sent over a socket, so its file in the drop folder is the only copy. */
  private readonly neverSent = new Set<number>();
  private confirms: Confirm[] = [];
  private cancelTimer: (() => void) | undefined;
  private stalls = 0;
  private closing = false;
  private checkedForDamage = false;
  private readonly attempt = new Coalesced(() => this.connectOrPark());

  constructor(
    private readonly to: string,
    private readonly context: RouteContext,
  ) {
    this.dropFolder = new DropFolder(context.ports.paths.mailbox(to).drop, context.ports.disk);
  }

  expect(seq: number): void {
    this.neverSent.add(seq);
  }

  /** The frames are on disk. Without a channel only confirms need keeping: the rest is in the store. */
  transmit(frames: readonly Frame[]): void {
    if (!this.channel) {
      for (const frame of frames) if (frame.kind === "confirm") this.confirms.push(frame);
      this.reach();
      return;
    }
    for (const frame of frames) if (frame.kind === "mail") this.neverSent.delete(frame.seq);
    this.channel.send(frames);
    if (!this.cancelTimer) this.watchForStall();
  }

  /** By timer and not at once: a disk that keeps failing must not make a busy loop. */
  recheck(): void {
    if (this.cancelTimer) return;
    if (this.channel) this.watchForStall();
    else this.setTimer(this.context.sweepMs, () => this.reach());
  }

  recall(mail: Pick<Mail, "from" | "epoch" | "seq">): Promise<boolean> {
    return this.dropFolder.recall(mail);
  }

  reach(): void {
    if (!this.closing) void this.attempt.request();
  }

  /** Gives answers that are under way a moment, and puts the rest into the drop folder, so that the process may exit. */
  async close(): Promise<void> {
    this.closing = true;
    await this.attempt.idle();
    for (let step = 0; step < CLOSE_STEPS && this.channel && this.hasOpenFrames(); step++) {
      await pause(CLOSE_STEP_MS, this.context.ports.clock);
    }
    this.disconnect();
    if (!(await this.park())) return;
    const channel = await this.context.ports.network.dial(this.to, () => {});
    if (typeof channel !== "string") channel.disconnect();
  }

  /** Identifies the oldest unanswered mail and ack. If one stays the same, there is no progress. */
  private findOldest(): (string | undefined)[] {
    const pair = this.context.store.state.pairs.get(this.to);
    const ack = pair?.untold.values().next().value;
    return [pair?.unanswered.values().next().value?.id, ack && `${ack.key}/${ack.told}`];
  }

  private hasOpenFrames(): boolean {
    const pair = this.context.store.state.pairs.get(this.to);
    return pair !== undefined && pair.unanswered.size + pair.untold.size > 0;
  }

  private setTimer(ms: number, run: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    if (this.closing || !this.hasOpenFrames()) return;
    this.cancelTimer = this.context.ports.clock.after(ms, () => {
      this.cancelTimer = undefined;
      run();
    });
  }

  private watchForStall(): void {
    const before = this.findOldest();
    this.setTimer(backOff(this.stalls, STALL_MS, Math.max(STALL_MS, this.context.sweepMs)), () => {
      const stalled = this.findOldest().some((name, at) => name !== undefined && name === before[at]);
      this.stalls = stalled ? this.stalls + 1 : 0;
      if (!stalled) return this.watchForStall();
      this.absence = "not answering";
      this.disconnect();
      this.reach();
    });
  }

  private disconnect(): void {
    this.channel?.disconnect();
    this.channel = undefined;
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  private async connectOrPark(): Promise<void> {
    if (this.channel) return;
    if (this.stalls > 0) await this.park();
    while (!(await this.connect())) {
      this.confirms = [];
      if (this.absence) this.context.onAbsent(this.to, this.absence);
      if (!(await this.park())) return this.setTimer(this.context.sweepMs, () => this.reach());
    }
  }

  private async connect(): Promise<boolean> {
    const { store, ports } = this.context;
    const channel = await ports.network.dial(this.to, () => {
      if (this.channel !== channel) return;
      this.disconnect();
      if (this.hasOpenFrames()) this.reach();
    });
    if (typeof channel === "string") {
      this.absence = channel;
      return false;
    }
    this.absence = undefined;
    this.channel = channel;
    this.transmit(this.confirms.splice(0));
    this.watchForStall();
    await store
      .commit((state) => merge([resend(state, this.to), { events: [], frames: untold(state, this.to) }]))
      .catch(ignore("the store reports a failing disk, and the stall timer resends"));
    return true;
  }

  /** Writes damaged files again, since peers that never run together cannot resend over a socket. True if it wrote any. */
  private async replaceDamaged(): Promise<boolean> {
    const { store } = this.context;
    const mails = unanswered(store.state, this.to).flatMap(([message, mail]) => (message.parked ? [mail] : []));
    const damaged = mails.length > 0 ? await this.dropFolder.findDamaged(mails) : [];
    for (const mail of damaged) {
      await store.commit(() => parked(mail.id, "copy"));
      await this.dropFolder.putMail(mail);
    }
    this.checkedForDamage = true;
    return damaged.length > 0;
  }

  /** True if it put anything into the drop folder. A failure is reported, and tried again at the next sweep. */
  private async park(): Promise<boolean> {
    const { store, ports } = this.context;
    try {
      const replaced = !this.checkedForDamage && (await this.replaceDamaged());
      const waiting = unanswered(store.state, this.to).filter(([message]) => !message.parked);
      const acks = untold(store.state, this.to);
      if (waiting.length + acks.length === 0) return replaced;
      await store.settled();
      for (const [, mail] of waiting) {
        const copy = this.neverSent.delete(mail.seq) ? "sole" : "copy";
        await this.dropFolder.putMail(mail);
        store
          .commit((state) => (state.outbox.get(mail.id)?.seq === mail.seq ? parked(mail.id, copy) : merge([])))
          .catch(ignore("mail that is not marked is put there again"));
      }
      if (acks.length > 0) await this.dropFolder.putAcks(acks, ports.nonce());
      await store.commit((state) =>
        merge(acks.map((ack) => told(state, { ...ack, from: ack.to, stage: toStage(ack) }))),
      );
      return true;
    } catch (error) {
      ports.report(
        `mail for ${this.to} cannot be put into its drop folder (${errorText(error)}). It waits in the outbox.`,
      );
      return false;
    }
  }
}
