/** A session's turns: which mail the model has read in them, and when unread mail starts a new one. */
import { type TranscriptMessage, toTranscriptKey, toTranscriptMessage } from "../delivery/consumer.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { see } from "../mailbox/inbox.js";
import { type Incoming, merge } from "../mailbox/state.js";
import type { Activity } from "../registry/entry.js";
import { backOff, type Clock } from "../util/async.js";
import { ignore } from "../util/errors.js";

/** A request that a host is about to send to its model. */
export interface ModelRequest {
  /** The transcript keys of the mail among its messages. */
  transcriptKeys: string[];
  /** Whether a summary stands in for the start of the conversation. */
  isCompacted: boolean;
  messages: unknown;
}

/** A host may copy a message under another id, and a reply that a call waited for is in a tool's result. */
function isQuoted(request: string, message: Incoming, rendered: TranscriptMessage): boolean {
  const has = (text: string): boolean => request.includes(JSON.stringify(text).slice(1, -1));
  return has(rendered.forModel) || (message.replyTo !== undefined && has(message.id) && has(message.text));
}

/**
 * Tracks which of a session's mail is in its model's requests. Mail is seen once the model answers a request that held
 * it. Mail that a compaction removed before then is added to the requests again.
 */
export class RequestMail {
  /** Transcript keys of the mail in the latest request. */
  inRequest: ReadonlySet<string> = new Set();
  /** Keys of replies that are in tool results, and so in the next request. */
  private readonly replies = new Set<string>();
  /** Mail stored since the last compaction. A request that lacks one was only put together too early for it. */
  private readonly recent = new Set<string>();
  /** Recent mail that the latest request lacked. If the next one lacks it too, it was removed. */
  private late: string[] = [];
  /** They stay in the requests until the next compaction, so that the model can work on them for many steps. */
  private readonly restored = new Map<string, TranscriptMessage>();

  constructor(
    private readonly sessionId: string,
    private readonly mailboxes: () => Mailbox[],
  ) {}

  /** The session's mail that is delivered and not seen. */
  unseen(): Incoming[] {
    return this.mailboxes().flatMap((mailbox) => this.unseenIn(mailbox));
  }

  /** Call it before the write. A repeated write does not count, since the first may be older than a compaction. */
  storing(message: Incoming): void {
    if (message.reader !== this.sessionId) this.recent.add(this.toKey(message));
  }

  returnedByTool(reply: Incoming): void {
    this.replies.add(this.toKey(reply));
  }

  compacting(): void {
    this.recent.clear();
    this.replies.clear();
    this.restored.clear();
  }

  /** Gives the messages that the host must add to the request, directly after the summary. */
  requested({ transcriptKeys, isCompacted, messages }: ModelRequest): TranscriptMessage[] {
    const held = new Set([...transcriptKeys, ...this.replies]);
    const missing = this.unseen().filter((message) => !held.has(this.toKey(message)));
    this.late = missing.map((message) => this.toKey(message)).filter((key) => this.recent.has(key));
    // An older release kept no text of delivered mail.
    const removed = missing.filter((message) => message.text && !this.recent.has(this.toKey(message)));
    const request = removed.length > 0 ? JSON.stringify(messages) : "";
    for (const message of removed) {
      const rendered = toTranscriptMessage(this.sessionId, message);
      if (isQuoted(request, message, rendered)) held.add(rendered.key);
      else if (isCompacted) this.restored.set(rendered.key, rendered);
    }
    const added = isCompacted ? [...this.restored.values()].filter(({ key }) => !held.has(key)) : [];
    this.inRequest = new Set([...held, ...added.map(({ key }) => key)]);
    return added;
  }

  /** The working model has begun to answer the latest request. Gives the mail that is now seen. */
  answered(): Incoming[] {
    const read = this.inRequest;
    this.inRequest = new Set();
    for (const key of [...read, ...this.late.splice(0)]) this.recent.delete(key);
    for (const key of read) this.replies.delete(key);
    if (read.size === 0) return [];
    return this.mailboxes().flatMap((mailbox) => {
      const messages = this.unseenIn(mailbox).filter((message) => read.has(this.toKey(message)));
      if (messages.length > 0)
        mailbox
          .commit((state) => merge(messages.map(({ key }) => see(state, key))))
          .catch(ignore("the mail stays unseen, and the next answer tries again"));
      return messages;
    });
  }

  private unseenIn(mailbox: Mailbox): Incoming[] {
    return [...mailbox.state.unseen].filter(({ reader }) => reader === this.sessionId);
  }

  private toKey(message: Incoming): string {
    return toTranscriptKey(this.sessionId, message);
  }
}

/** How long a host gets to start a turn before it is asked again. */
const START_MS = 2000;
const MAX_WAKES = 3;
const LONGEST_QUIET_MS = 5 * 60_000;

interface TurnPorts {
  clock: Clock;
  /** Keys of mail that is in the transcript, asked for a turn, and has not been read. */
  unread(): string[];
  /** Stops all mail that is here from starting a turn. Must not throw. */
  cancelWake(): void;
  /** Must not throw. */
  wake(key: string, again: boolean): void;
  onChange(): void;
  onEnd(): void;
}

/** Follows a session's turns, and decides when mail starts one. */
export class Turn {
  /** Asked just before mail starts a turn. Whoever refuses must call `wakeIfDue` later. Must not throw. */
  mayWake: () => boolean = () => true;
  private busy = false;
  /** Whose prompt the present turn holds. */
  private cause: "person" | "peer" | undefined;
  /** Open prompts, each with whether it is a worker's and so outlasts the turn. */
  private readonly questions = new Map<string, boolean>();
  private wakes = new Map<string, number>();
  private broken = false;
  private breaks = 0;
  private cancelQuiet: (() => void) | undefined;
  private readonly holds = new Set<{ reason: string }>();
  private expectedUntil = 0;

  constructor(private readonly ports: TurnPorts) {}

  get activity(): Activity {
    if (this.questions.size > 0) return "needs user";
    return this.busy ? "busy" : "idle";
  }

  get isBusy(): boolean {
    return this.busy;
  }

  /** Whether the host has been asked for a turn that it has not started yet. */
  get isExpected(): boolean {
    return !this.busy && this.ports.clock.now() < this.expectedUntil;
  }

  /** Why mail starts no turn at present, if something holds it back. */
  get holdReason(): string | undefined {
    return [...this.holds][0]?.reason;
  }

  /** Until the returned function is called, mail is still delivered but starts no turn. Holds add up. */
  holdWakes(reason: string): () => void {
    const hold = { reason };
    this.holds.add(hold);
    return () => {
      if (this.holds.delete(hold)) this.wakeIfDue();
    };
  }

  /** A hold began before the wake had reached the host, so it does not count as a try. */
  wakeDropped(): void {
    this.wakes.clear();
  }

  /** The host is being asked for a turn, and gets `ms` to start it. Returns a way to take that back. */
  expect(ms = START_MS): () => void {
    if (!this.busy) this.expectedUntil = Math.max(this.expectedUntil, this.ports.clock.now() + ms);
    return () => {
      this.expectedUntil = 0;
    };
  }

  /** Whether a write would disturb nothing. Just after a turn broke off, an undo may be on its way. */
  get isAtRest(): boolean {
    return !this.busy && !(this.broken && this.cancelQuiet);
  }

  /** Whether the turn runs on mail alone, with no prompt of a person's. */
  get isPeers(): boolean {
    return this.cause === "peer";
  }

  /** A prompt is on its way in, and its turn will read what is there. */
  prompted(cause: "person" | "peer"): void {
    this.cause = cause;
    this.breaks = 0;
    this.expect();
    if (!this.busy) this.keepQuiet(START_MS);
  }

  started(): void {
    if (this.busy) return;
    this.busy = true;
    this.expectedUntil = 0;
    this.broken = false;
    this.stop();
    this.ports.onChange();
  }

  /** Esc, a refused permission or a failure. Mail that is here by now starts no turn, and new mail backs off. */
  broke(): void {
    this.ports.cancelWake();
    if (this.broken) return;
    this.broken = true;
    this.breaks += 1;
    this.keepQuiet(backOff(this.breaks - 1, 1000, LONGEST_QUIET_MS, 4));
  }

  ended(): void {
    if (!this.busy) return;
    if (!this.broken) this.breaks = 0;
    this.busy = false;
    this.cause = undefined;
    for (const [id, outlasts] of this.questions) if (!outlasts) this.questions.delete(id);
    this.ports.onChange();
    this.ports.onEnd();
    this.wakeIfDue();
  }

  asked(id: string, outlasts = false): void {
    this.questions.set(id, outlasts);
    this.ports.onChange();
  }

  get openPrompts(): string[] {
    return [...this.questions.keys()];
  }

  replied(id: string): void {
    if (this.questions.delete(id)) this.ports.onChange();
  }

  wakeIfDue(): void {
    if (this.busy || this.cancelQuiet || this.holds.size > 0) return;
    const unread = this.ports.unread();
    const open = new Set(unread);
    this.wakes = new Map([...this.wakes].filter(([key]) => open.has(key)));
    const due = unread.filter((key) => (this.wakes.get(key) ?? 0) < MAX_WAKES);
    const last = due.at(-1);
    if (last === undefined || !this.mayWake()) return;
    const again = this.wakes.has(last);
    for (const key of due) this.wakes.set(key, (this.wakes.get(key) ?? 0) + 1);
    this.cause = "peer";
    this.keepQuiet(START_MS);
    this.ports.wake(last, again);
  }

  /** For mail that an earlier run stored: whoever opens the session may be about to prompt it. */
  wakeLater(): void {
    if (!this.cancelQuiet && this.ports.unread().length > 0) this.keepQuiet(START_MS);
  }

  /** A prompt may be on its way in, and should go into the same request as the mail that waited for it. */
  expectPrompt(): void {
    if (!this.busy && !this.cancelQuiet) this.keepQuiet(START_MS);
  }

  /** Wakes that came during an undo did nothing. */
  undoEnded(): void {
    this.wakes.clear();
    this.wakeLater();
  }

  /** Cancels the timer that delays a wake. */
  stop(): void {
    this.cancelQuiet?.();
    this.cancelQuiet = undefined;
  }

  private keepQuiet(ms: number): void {
    this.cancelQuiet?.();
    this.cancelQuiet = this.ports.clock.after(ms, () => {
      this.cancelQuiet = undefined;
      this.wakeIfDue();
      this.ports.onChange();
    });
  }
}
