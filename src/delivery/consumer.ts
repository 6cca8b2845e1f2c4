import { begin, deliver } from "../mailbox/inbox.js";
import type { Incoming } from "../mailbox/state.js";
import type { Clock } from "../util/async.js";
import { Coalesced } from "../util/async.js";
import { errorText } from "../util/errors.js";
import type { Mailbox } from "./mailbox.js";

const FIRST_RETRY_MS = 100;
const RECORD_RETRY_MS = 1000;
const LAST_RETRY_MS = 15_000;

export interface Source {
  mailbox: Mailbox;
  /** False when it has only mail to finish that was begun for this reader. */
  givesNew: boolean;
}

interface Recipient {
  readonly id: string;
  sources(): Source[];
  /** Lets other senders' mail pass this message for now. */
  defers?(message: Incoming): boolean;
  /**
   * Resolves once the message is in, or with the reason why nothing can go in just now. A throw is retried.
   * A recipient that promises exactly once awaits `bind` before it stores, and looks first if `message.reader` is set.
   */
  take(message: Incoming, bind: () => Promise<void>): Promise<string | undefined>;
  /** The message is in. Must not throw. */
  took?(message: Incoming): void;
}

/** Hands accepted mail to one recipient, one message at a time. */
export class Consumer {
  private readonly pumping = new Coalesced(() => this.handOver());
  private retryMs = FIRST_RETRY_MS;
  private cancelRetry: (() => void) | undefined;
  private stopped = false;

  constructor(
    private readonly recipient: Recipient,
    private readonly clock: Clock,
  ) {}

  /** Looks for mail. Resolves when none is left that can go in. */
  pump(): Promise<void> {
    return this.pumping.request();
  }

  /** Resolves when the message in hand, if any, is done with. */
  stop(): Promise<void> {
    this.stopped = true;
    this.cancelRetry?.();
    return this.pumping.idle();
  }

  private mayTake({ givesNew }: Source, message: Incoming): boolean {
    return message.reader ? message.reader === this.recipient.id : givesNew;
  }

  /** One sender may have written to both a session and its name. Its `seq` orders them, unless a person has chosen. */
  private overtakes(message: Incoming, other: Source): boolean {
    const { ready, held } = other.mailbox.state;
    for (const open of message.hops === 0 ? [ready.keys()] : [ready.keys(), held]) {
      for (const earlier of open) {
        if (earlier.from !== message.from || earlier.notice || !this.mayTake(other, earlier)) continue;
        if (earlier.seq < message.seq) return true;
        break;
      }
    }
    return false;
  }

  private next(sources: Source[]): [Mailbox, Incoming] | undefined {
    for (const source of sources) {
      const passed = new Set<string>();
      for (const message of source.mailbox.waiting()) {
        if (passed.has(message.from) || !this.mayTake(source, message)) continue;
        const waits =
          this.recipient.defers?.(message) ||
          sources.some((other) => other !== source && this.overtakes(message, other));
        if (!waits) return [source.mailbox, message];
        passed.add(message.from);
      }
    }
    return undefined;
  }

  private async handOver(): Promise<void> {
    while (!this.stopped && !this.cancelRetry) {
      const sources = this.recipient.sources();
      const next = this.next(sources);
      const obstacle = next && (await this.hand(...next));
      for (const { mailbox, givesNew } of sources) if (givesNew) mailbox.explain(obstacle);
      if (obstacle || !next) return;
    }
  }

  private async hand(mailbox: Mailbox, message: Incoming): Promise<string | undefined> {
    const { key } = message;
    const bind = async (): Promise<void> => {
      if (message.reader !== this.recipient.id) await mailbox.commit(() => begin(message, this.recipient.id));
    };
    mailbox.inHand.add(key);
    try {
      const obstacle = await this.recipient.take(message, bind);
      if (obstacle) {
        mailbox.inHand.delete(key);
        return obstacle;
      }
    } catch (error) {
      await bind().catch(() => {});
      mailbox.inHand.delete(key);
      this.retryLater();
      return `the recipient failed to take it and will try again: ${errorText(error).slice(0, 200)}`;
    }
    this.settle(mailbox, key);
    this.recipient.took?.(message);
    return undefined;
  }

  /** The message stays in hand until this record is on disk, but the next one does not wait for it. */
  private settle(mailbox: Mailbox, key: string): void {
    mailbox
      .commit((state) => deliver(state, key))
      .then(
        () => {
          mailbox.inHand.delete(key);
          this.retryMs = FIRST_RETRY_MS;
        },
        () => this.clock.after(RECORD_RETRY_MS, () => this.stopped || this.settle(mailbox, key)),
      );
  }

  private retryLater(): void {
    if (this.stopped) return;
    this.cancelRetry = this.clock.after(this.retryMs, () => {
      this.cancelRetry = undefined;
      void this.pump();
    });
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
  }
}
