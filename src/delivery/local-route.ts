import { type Ack, type Confirm, type Frame, type Mail, toStage } from "../mailbox/frame.js";
import { told, untold } from "../mailbox/inbox.js";
import { parked, resend, unanswered } from "../mailbox/outbox.js";
import { merge } from "../mailbox/state.js";
import { DropFolder } from "../transport/drop-folder.js";
import { Coalesced, pause } from "../util/async.js";
import { errorText } from "../util/errors.js";
import type { Absence, Channel, Ports } from "./ports.js";
import type { MailboxStore } from "./store.js";

/** A line on which the oldest open frame stays unanswered for this long is given up. */
const STALL_MS = 600;
const PARTING_STEP_MS = 5;
const PARTING_STEPS = 50;

export interface RouteContext {
  store: MailboxStore;
  ports: Ports;
  sweepMs: number;
  /** Mail is parked for `to`, and a further try of its socket has failed. */
  onAbsent(to: string, absence: Absence | "unreachable"): void;
  /** Mail cannot travel at all. Resolves once this refusal is on disk. */
  onRefused(ack: Ack): Promise<void>;
}

/** What a courier needs of the way to one peer. */
export interface Route {
  readonly absence?: Absence | undefined;
  /** Mail with this `seq` has just been made. */
  expect(seq: number): void;
  post(frames: readonly Frame[]): void;
  reach(): void;
  recheck(): void;
  /** True only if the recipient has not read the mail and now never will. */
  recall(mail: Pick<Mail, "from" | "epoch" | "seq">): Promise<boolean>;
  close(): Promise<void>;
}

/** Carries what one mailbox owes another: over a line while there is one, else into the other's drop folder. */
export class LocalRoute implements Route {
  private readonly dropFolder: DropFolder;
  absence: Absence | undefined;
  private line: Channel | undefined;
  /** Mail that was made in this run and has been on no line: parking it makes the sole copy. */
  private readonly unexposed = new Set<number>();
  private confirms: Confirm[] = [];
  private cancelTimer: (() => void) | undefined;
  private stalls = 0;
  private closing = false;
  private checkedForDamage = false;
  private readonly attempt = new Coalesced(() => this.tryBothWays());

  constructor(
    private readonly to: string,
    private readonly context: RouteContext,
  ) {
    this.dropFolder = new DropFolder(context.ports.paths.mailbox(to).drop, context.ports.disk);
  }

  expect(seq: number): void {
    this.unexposed.add(seq);
  }

  /** The frames are on disk. Without a line only confirms need keeping: the rest is in the ledger. */
  post(frames: readonly Frame[]): void {
    if (!this.line) {
      for (const frame of frames) if (frame.kind === "confirm") this.confirms.push(frame);
      this.reach();
      return;
    }
    for (const frame of frames) if (frame.kind === "mail") this.unexposed.delete(frame.seq);
    this.line.send(frames);
    if (!this.cancelTimer) this.watchForStall();
  }

  /** By timer and not at once: a disk that keeps failing must not make a busy loop. */
  recheck(): void {
    if (this.cancelTimer) return;
    if (this.line) this.watchForStall();
    else this.setTimer(this.context.sweepMs, () => this.reach());
  }

  recall(mail: Pick<Mail, "from" | "epoch" | "seq">): Promise<boolean> {
    return this.dropFolder.recall(mail);
  }

  reach(): void {
    if (!this.closing) void this.attempt.request();
  }

  /** Gives answers that are under way a moment, and parks the rest, so that the process may exit. */
  async close(): Promise<void> {
    this.closing = true;
    await this.attempt.idle();
    for (let step = 0; step < PARTING_STEPS && this.line && this.owes(); step++) {
      await pause(PARTING_STEP_MS, this.context.ports.clock);
    }
    this.disconnect();
    if (!(await this.park())) return;
    const line = await this.context.ports.network.dial(this.to, () => {});
    if (typeof line !== "string") line.disconnect();
  }

  /** Names the oldest open mail and the oldest open ack. A name that stays is a sign of no progress. */
  private oldest(): (string | undefined)[] {
    const pair = this.context.store.state.pairs.get(this.to);
    const ack = pair?.untold.values().next().value;
    return [pair?.unanswered.values().next().value?.id, ack && `${ack.key}/${ack.told}`];
  }

  private owes(): boolean {
    const pair = this.context.store.state.pairs.get(this.to);
    return pair !== undefined && pair.unanswered.size + pair.untold.size > 0;
  }

  private setTimer(ms: number, run: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    if (this.closing || !this.owes()) return;
    this.cancelTimer = this.context.ports.clock.after(ms, () => {
      this.cancelTimer = undefined;
      run();
    });
  }

  private watchForStall(): void {
    const before = this.oldest();
    this.setTimer(Math.min(STALL_MS * 2 ** this.stalls, Math.max(STALL_MS, this.context.sweepMs)), () => {
      const stalled = this.oldest().some((name, at) => name !== undefined && name === before[at]);
      this.stalls = stalled ? this.stalls + 1 : 0;
      if (!stalled) return this.watchForStall();
      this.absence = "not answering";
      this.disconnect();
      this.reach();
    });
  }

  private disconnect(): void {
    this.line?.disconnect();
    this.line = undefined;
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  private async tryBothWays(): Promise<void> {
    if (this.line) return;
    if (this.stalls > 0) await this.park();
    while (!(await this.connect())) {
      this.confirms = [];
      if (this.absence) this.context.onAbsent(this.to, this.absence);
      if (!(await this.park())) return this.setTimer(this.context.sweepMs, () => this.reach());
    }
  }

  private async connect(): Promise<boolean> {
    const { store, ports } = this.context;
    const line = await ports.network.dial(this.to, () => {
      if (this.line !== line) return;
      this.disconnect();
      if (this.owes()) this.reach();
    });
    if (typeof line === "string") {
      this.absence = line;
      return false;
    }
    this.absence = undefined;
    this.line = line;
    this.post(this.confirms.splice(0));
    this.watchForStall();
    await store
      .commit((state) => merge([resend(state, this.to), { events: [], frames: untold(state, this.to) }]))
      .catch(() => {});
    return true;
  }

  /** Two peers that never run at the same time have no line to make up for a damaged file. True if there was one. */
  private async replaceDamaged(): Promise<boolean> {
    const { store } = this.context;
    const mails = unanswered(store.state, this.to).flatMap(([message, mail]) => (message.parked ? [mail] : []));
    const damaged = mails.length > 0 ? await this.dropFolder.damagedAmong(mails) : [];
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
        const copy = this.unexposed.delete(mail.seq) ? "sole" : "copy";
        await this.dropFolder.putMail(mail);
        store
          .commit((state) => (state.outbox.get(mail.id)?.seq === mail.seq ? parked(mail.id, copy) : merge([])))
          .catch(() => {});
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
