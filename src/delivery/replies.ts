import type { Incoming, MailboxState } from "../mailbox/state.js";
import type { Clock } from "../util/async.js";

/** How long a claim lasts after a look. The caller may be in another process, and may have died. */
const BETWEEN_LOOKS_MS = 5000;
const HAND_OVER_MS = 30_000;

export interface Answer {
  reply?: Incoming;
  /** The question has ended undelivered, so no reply will come. */
  failed?: true;
  /** A reply is here, and held for the user. */
  held?: true;
}

interface Source {
  state(): MailboxState;
  /** Accepted mail that is on disk and not being taken by a reader. */
  accepted(): Iterable<Incoming>;
  /** Replies may now go to the reader. */
  onRelease(): void;
}

/** Keeps the replies that send calls wait for away from a mailbox's reader. */
export class Replies {
  /** By the id of the question: how to cancel the timer that ends the claim. */
  private readonly claims = new Map<string, () => void>();
  private readonly waiters = new Set<() => void>();

  constructor(
    private readonly source: Source,
    private readonly clock: Clock,
  ) {}

  isClaimed({ replyTo }: Incoming): boolean {
    return replyTo !== undefined && this.claims.has(replyTo);
  }

  /** Claims the replies to `id` and waits up to `ms` for one. The claim ends unless another look follows. */
  look(id: string, ms: number): Promise<Answer> {
    this.claim(id, ms + BETWEEN_LOOKS_MS);
    return new Promise((resolve) => {
      const finish = (answer: Answer): void => {
        cancel();
        this.waiters.delete(check);
        if (answer.reply) this.claim(id, HAND_OVER_MS);
        resolve(answer);
      };
      const check = (): void => {
        const answer = this.claims.has(id) ? this.findAnswer(id) : {};
        if (answer) finish(answer);
      };
      const cancel = this.clock.after(ms, () => finish({}));
      this.waiters.add(check);
      if (ms === 0) finish({});
      else check();
    });
  }

  release(id: string): void {
    this.claims.get(id)?.();
    if (this.claims.delete(id)) this.source.onRelease();
  }

  /** The mailbox has changed on disk. */
  changed(): void {
    for (const check of this.waiters) check();
  }

  close(): void {
    for (const cancel of this.claims.values()) cancel();
    this.claims.clear();
    this.changed();
  }

  private claim(id: string, ms: number): void {
    this.claims.get(id)?.();
    const cancel = this.clock.after(ms, () => this.release(id));
    this.claims.set(id, cancel);
  }

  private findAnswer(id: string): Answer | undefined {
    for (const reply of this.source.accepted()) if (reply.replyTo === id) return { reply: { ...reply } };
    for (const { replyTo } of this.source.state().held) if (replyTo === id) return { held: true };
    const final = this.source.state().outbox.get(id)?.final;
    return final && final !== "delivered" ? { failed: true } : undefined;
  }
}
