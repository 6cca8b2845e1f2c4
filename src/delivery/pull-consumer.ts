import { begin, deliver } from "../mailbox/inbox.js";
import { HANDLER } from "../mailbox/opening.js";
import { type Incoming, merge } from "../mailbox/state.js";
import { systemClock } from "../util/async.js";
import { pluralize } from "../util/text.js";
import { toTranscriptMessage } from "./consumer.js";
import type { Mailbox } from "./mailbox.js";

const SEPARATOR = "\n\n";
/** Room for the line about what was left. */
const FOOTER_BYTES = 120;
const RECORD_RETRY_MS = 1000;
const NOT_ASKING = "the recipient gets its mail when it next looks";

/** Mail on its way to the agent. Nobody else gets it until it is settled. */
export interface Batch {
  text: string;
  /** Delivers it, or puts it back. Only the first call counts. Never rejects. */
  settle(wasWritten: boolean): Promise<void>;
}

/** The mail of an agent that has to come and fetch it. */
export class PullConsumer {
  private readonly waiters = new Set<() => void>();
  /** Those of the waiters that would take mail at once, so that a sender does well to wait for the outcome. */
  private readonly takers = new Set<() => void>();
  private readonly recording = new Set<Promise<void>>();
  /** Results that the client may have thrown away. */
  private repeats: string[] = [];

  /** `reword` adapts the envelope of each message to the agent. */
  constructor(
    private readonly mailbox: Mailbox,
    private readonly reword: (envelope: string) => string = (text) => text,
  ) {
    mailbox.subscribe(() => this.changed());
    mailbox.explain(NOT_ASKING);
  }

  waiting(): Incoming[] {
    return [...this.mailbox.waiting()];
  }

  /** The keys of the mail from other machines that the agent may have been given. */
  listRemoteMail(): string[] {
    const all = [...this.mailbox.state.inbox.values()];
    const given = all.filter(({ final, reader }) => final === "delivered" || reader !== undefined);
    return given.flatMap(({ key, far }) => (far ? key : []));
  }

  get hasMail(): boolean {
    return this.repeats.length > 0 || !this.mailbox.waiting().next().done;
  }

  /** Makes the waiters check again. */
  changed(): void {
    for (const look of [...this.waiters]) look();
  }

  repeat(text: string): void {
    this.repeats.push(`[peermesh] A cancelled call had this result, which you may have seen:\n${text}`);
    this.changed();
  }

  /** Resolves once `isReady` holds or the signal aborts. */
  until(isReady: () => boolean, signal: AbortSignal, takesMail = true): Promise<void> {
    return new Promise((resolve) => {
      const look = (): void => {
        if (!signal.aborted && !isReady()) return;
        this.waiters.delete(look);
        this.takers.delete(look);
        signal.removeEventListener("abort", look);
        if (this.takers.size === 0 && !this.hasMail) this.mailbox.explain(NOT_ASKING);
        resolve();
      };
      this.waiters.add(look);
      signal.addEventListener("abort", look);
      if (takesMail) {
        this.takers.add(look);
        this.mailbox.explain(undefined);
      }
      look();
    });
  }

  /** The oldest mail that fits into `bytes`. With `atLeastOne`, the first goes whatever its size. It stops at a match of `unfit`. */
  async take(bytes: number, atLeastOne: boolean, unfit?: RegExp): Promise<Batch> {
    const { mailbox } = this;
    const waiting = this.waiting();
    const texts: string[] = [];
    let room = bytes - FOOTER_BYTES;
    const fits = (text: string): boolean => {
      if (unfit?.test(text)) return false;
      room -= Buffer.byteLength(text) + SEPARATOR.length;
      if (room < 0 && !(atLeastOne && texts.length === 0)) return false;
      texts.push(text);
      return true;
    };
    const repeats: string[] = [];
    while (this.repeats[0] !== undefined && fits(this.repeats[0])) repeats.push(...this.repeats.splice(0, 1));
    const taken: Incoming[] = [];
    for (const message of waiting) {
      const { forModel } = toTranscriptMessage(mailbox.state.id, message);
      if (!fits(message.notice ? forModel : this.reword(forModel))) break;
      taken.push(message);
      mailbox.inHand.add(message.key);
    }
    const left = waiting.length - taken.length + this.repeats.length;
    if (left > 0) texts.push(`[peermesh] ${pluralize(left, "message")} did not fit here. Call read_messages.`);
    let settled: Promise<void> | undefined;
    const settle = (wasWritten: boolean): Promise<void> => {
      if (!settled && !wasWritten) this.repeats.unshift(...repeats);
      settled ??= wasWritten ? this.record(taken) : Promise.resolve(this.release(taken));
      return settled;
    };
    // After a crash between writing and recording, the sender must not be told that it never arrived.
    await mailbox
      .commit(() => merge(taken.map((message) => begin(message, HANDLER))))
      .catch(async (error: unknown) => {
        await settle(false);
        throw error;
      });
    return { text: texts.join(SEPARATOR), settle };
  }

  /** Resolves when what was written out so far is on record. */
  async recorded(): Promise<void> {
    await Promise.all(this.recording);
  }

  private record(messages: Incoming[]): Promise<void> {
    const done: Promise<void> = this.mailbox
      .commit((state) => merge(messages.map(({ key }) => deliver(state, key))))
      .then(
        () => this.release(messages),
        () => void systemClock.after(RECORD_RETRY_MS, () => void this.record(messages)),
      )
      .finally(() => this.recording.delete(done));
    this.recording.add(done);
    return done;
  }

  private release(messages: Incoming[]): void {
    for (const { key } of messages) this.mailbox.inHand.delete(key);
    this.changed();
    if (this.takers.size === 0) this.mailbox.explain(NOT_ASKING);
  }
}
