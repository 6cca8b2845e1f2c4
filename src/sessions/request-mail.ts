import { type TranscriptMessage, toTranscriptKey, toTranscriptMessage } from "../delivery/consumer.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { see } from "../mailbox/inbox.js";
import { type Incoming, merge } from "../mailbox/state.js";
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
  /** Called once, when the model answers a request that holds the start of the conversation. Must not throw. */
  onStartSeen: (() => void) | undefined;
  private isCompacted = false;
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
    this.isCompacted = isCompacted;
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
    if (!this.isCompacted) this.onStartSeen?.();
    this.onStartSeen = undefined;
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
