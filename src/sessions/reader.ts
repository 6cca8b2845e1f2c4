import { Consumer, type Source, storeOnce, type Transcript, toTranscriptMessage } from "../delivery/consumer.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { deliver } from "../mailbox/inbox.js";
import { unbind } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import { type Clock, waitAtMost } from "../util/async.js";
import type { RequestMail } from "./request-mail.js";
import type { Turn } from "./turn.js";

const STORE_WAIT_MS = 2000;

/** No call throws. */
interface ReaderPorts {
  /** The session's mailbox id. */
  id: string;
  clock: Clock;
  turn: Turn;
  requestMail: RequestMail;
  transcript: Transcript;
  mailbox(): Mailbox | undefined;
  nameMailboxes(): Source[];
  /** Whether the session's project is stopped. */
  isPaused(): boolean;
  /** The message is about to be stored. */
  taking(message: Incoming): void;
  /** The message is stored. It is not called for a notice. */
  took(message: Incoming): void;
  /** The host no longer has the session. */
  onGone(): void;
}

/** Moves a session's mail into its transcript, from its own mailbox and from the name mailboxes. */
export class SessionReader {
  private consumer: Consumer | undefined;
  private pauses = 0;

  constructor(private readonly ports: ReaderPorts) {}

  get isOpen(): boolean {
    return this.consumer !== undefined;
  }

  /** The session's own mailbox comes first. Empty unless it is being read in this process. */
  sources(): Source[] {
    const mailbox = this.ports.mailbox();
    return mailbox && this.consumer ? [{ mailbox, givesNew: true }, ...this.ports.nameMailboxes()] : [];
  }

  start(): void {
    const { id, clock, turn, isPaused, took } = this.ports;
    this.consumer = new Consumer(
      {
        id,
        sources: () => (this.pauses > 0 ? [] : this.sources()),
        defers: (message) => turn.defers(message, id),
        isPaused,
        take: (message, bind) => this.take(message, bind),
        took: (message) => {
          if (!message.notice) took(message);
          if (message.wake) turn.wakeIfDue();
        },
        recordedLate: () => turn.wakeIfDue(),
      },
      clock,
    );
  }

  /** It takes no new mail from this call on. Resolves once the delivery in progress is settled, or takes too long. */
  stop(): Promise<void> {
    const { consumer } = this;
    const nameMailboxes = this.sources().slice(1);
    this.consumer = undefined;
    return waitAtMost(
      STORE_WAIT_MS,
      consumer?.stop().then(() => this.settleDeliveries(nameMailboxes)),
    );
  }

  async pump(): Promise<void> {
    await this.consumer?.pump();
  }

  async whilePaused(work: () => Promise<void>): Promise<void> {
    this.pauses += 1;
    try {
      await work();
    } finally {
      this.pauses -= 1;
      void this.pump().then(() => this.ports.turn.wakeLater());
    }
  }

  /** The folders with the files of its accepted mail. */
  listFileFolders(): string[] {
    return this.sources().flatMap(({ mailbox, givesNew }) =>
      [...mailbox.state.inbox.values()].flatMap(({ folder, receipt, reader }) =>
        folder && receipt === "accepted" && (reader ? reader === this.ports.id : givesNew) ? folder : [],
      ),
    );
  }

  /** The name mailboxes stay here when the session moves to another process, so their open deliveries are settled now. */
  private async settleDeliveries(nameMailboxes: Source[]): Promise<void> {
    const { id, transcript } = this.ports;
    for (const { mailbox } of nameMailboxes) {
      for (const message of [...mailbox.waiting()].filter(({ reader }) => reader === id)) {
        const rendered = toTranscriptMessage(id, message);
        const stored = await (transcript.has?.(rendered.key) ??
          transcript.store(rendered, async () => {}).then((outcome) => outcome === "stored"));
        await mailbox.commit((state) => (stored ? deliver(state, message.key) : unbind(message)));
      }
    }
  }

  private async take(message: Incoming, bind: () => Promise<void>): Promise<string | undefined> {
    const { id, turn, requestMail, transcript, taking, onGone } = this.ports;
    requestMail.storing(message);
    taking(message);
    const wasFree = !message.reader;
    const mailboxes = this.sources().map(({ mailbox }) => mailbox);
    const outcome = await turn.store(message, () => storeOnce(transcript, id, message, bind), mailboxes);
    if (outcome === "stored") return undefined;
    // Nothing was written, so mail for the name may still go to another session.
    const nameMailbox = mailboxes.slice(1).find(({ state }) => state.ready.has(message));
    if (wasFree && message.reader) await nameMailbox?.commit(() => unbind(message));
    if (outcome === "in undo") return "the recipient's session is in undo";
    onGone();
    return "the recipient's session is gone";
  }
}
