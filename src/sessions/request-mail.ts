import { postKey, type TranscriptMessage, toTranscriptMessage } from "../delivery/envelope.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { see } from "../mailbox/inbox.js";
import { type Incoming, merge } from "../mailbox/state.js";

/** A request that a host is about to send to its model. */
export interface ModelRequest {
  /** The keys of the posts among its messages. */
  postKeys: string[];
  /** Whether a summary stands in for the start of the conversation. */
  isCompacted: boolean;
  messages: unknown;
}

/** A host may copy a post under another id, and a reply that a call waited for is in a tool's result. */
function quotes(request: string, message: Incoming, post: TranscriptMessage): boolean {
  const has = (text: string): boolean => request.includes(JSON.stringify(text).slice(1, -1));
  return has(post.forModel) || (message.replyTo !== undefined && has(message.id) && has(message.text));
}

/**
 * Tracks which of a session's mail is in its model's requests. Mail is seen once the model answers a request that held
 * it. Mail that a compaction removed before then is added to the requests again.
 */
export class RequestMail {
  /** Post keys of the latest request. */
  inRequest: ReadonlySet<string> = new Set();
  /** Post keys of replies that are in tool results, and so in the next request. */
  private readonly replies = new Set<string>();
  /** Posts stored since the last compaction. A request that lacks one was only put together too early for it. */
  private readonly recent = new Set<string>();
  /** The recent posts that the latest request lacked. The one after it has no such excuse. */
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
    if (message.reader !== this.sessionId) this.recent.add(this.keyOf(message));
  }

  returnedByTool(reply: Incoming): void {
    this.replies.add(this.keyOf(reply));
  }

  compacting(): void {
    this.recent.clear();
    this.replies.clear();
    this.restored.clear();
  }

  /** Gives the posts that the host must add to the request, directly after the summary. */
  requested({ postKeys, isCompacted, messages }: ModelRequest): TranscriptMessage[] {
    const held = new Set([...postKeys, ...this.replies]);
    const missing = this.unseen().filter((message) => !held.has(this.keyOf(message)));
    this.late = missing.map((message) => this.keyOf(message)).filter((key) => this.recent.has(key));
    // An older release kept no text of delivered mail.
    const removed = missing.filter((message) => message.text && !this.recent.has(this.keyOf(message)));
    const request = removed.length > 0 ? JSON.stringify(messages) : "";
    for (const message of removed) {
      const post = toTranscriptMessage(this.sessionId, message);
      if (quotes(request, message, post)) held.add(post.key);
      else if (isCompacted) this.restored.set(post.key, post);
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
      const messages = this.unseenIn(mailbox).filter((message) => read.has(this.keyOf(message)));
      // Mail that cannot be recorded as seen stays unseen, and the next answer tries again.
      if (messages.length > 0)
        mailbox.commit((state) => merge(messages.map(({ key }) => see(state, key)))).catch(() => {});
      return messages;
    });
  }

  private unseenIn(mailbox: Mailbox): Incoming[] {
    return [...mailbox.state.unseen].filter(({ reader }) => reader === this.sessionId);
  }

  private keyOf(message: Incoming): string {
    return postKey(this.sessionId, message);
  }
}
