import type { Batch, PullConsumer } from "../../../delivery/pull-consumer.js";
import type { Activity } from "../../../registry/entry.js";
import type { Link } from "../../../transport/link.js";
import type { HookCall } from "./protocol.js";

/** A CLI may overrule a hook that holds a turn open too often, and the mail would be lost with its output. */
const MAX_CONTINUATIONS = 5;

/** Tracks an agent's turns from its hook calls, and decides which mail each hook gets. */
export class Turns {
  state: Activity = "idle";
  /** Whether a hook has ever called. */
  areKnown = false;
  private startedByMail = 0;
  private continuations = 0;
  /** Mail that the agent was already told to fetch. It does not start another turn. */
  private announced = new Set<string>();
  /** Mail from other machines that is older than a person's last prompt. */
  private earlierRemoteMail: Set<string>;
  private waiter: AbortController | undefined;
  private readonly offers = new WeakMap<Link, Batch>();

  /** An agent that has only restarted its server (`isRejoining`) still has the earlier mail in its conversation. */
  constructor(
    private readonly consumer: PullConsumer,
    private readonly maxTurns: number,
    isRejoining: boolean,
    private readonly onChange: (state: Activity) => void,
  ) {
    this.earlierRemoteMail = new Set(isRejoining ? [] : consumer.listRemoteMail());
  }

  get hasRemoteMail(): boolean {
    return this.consumer.listRemoteMail().some((key) => !this.earlierRemoteMail.has(key));
  }

  async offer({ moment, bytes, continued }: HookCall, link: Link): Promise<string> {
    this.areKnown = true;
    if (moment === "prompt")
      [this.startedByMail, this.earlierRemoteMail] = [0, new Set(this.consumer.listRemoteMail())];
    if (moment === "end" && !continued) this.continuations = 0;
    if (moment === "wait" && !(await this.wait(link))) return "";
    if (moment === "end" && !(this.mayStart() && this.continuations++ < MAX_CONTINUATIONS)) {
      this.become("idle");
      return "";
    }
    if (moment === "end" || moment === "wait") this.startedByMail++;
    this.become("busy");
    if (!this.consumer.hasMail) return "";
    const known = this.announced;
    const taking = this.consumer.take(bytes, false);
    this.announced = new Set(this.consumer.waiting().map(({ key }) => key));
    const batch = await taking;
    this.offers.set(link, batch);
    link.watch(undefined, () => {
      if (!this.offers.delete(link)) return;
      this.announced = known;
      void batch.settle(false);
      if (moment === "end" || moment === "wait") this.become("idle");
    });
    return batch.text;
  }

  async written(link: Link): Promise<void> {
    const batch = this.offers.get(link);
    this.offers.delete(link);
    await batch?.settle(true);
  }

  private mayStart(): boolean {
    return (
      this.startedByMail < this.maxTurns &&
      this.consumer.waiting().some(({ wake, key }) => wake && !this.announced.has(key))
    );
  }

  /** False if the hook has gone, or a later one has taken its place. */
  private async wait(link: Link): Promise<boolean> {
    const waiter = new AbortController();
    this.waiter?.abort();
    this.waiter = waiter;
    link.watch(undefined, () => waiter.abort());
    const isDue = (): boolean => this.state === "idle" && this.mayStart();
    while (!waiter.signal.aborted && !isDue()) {
      const { state } = this;
      await this.consumer.until(() => this.state !== state || isDue(), waiter.signal, state === "idle");
    }
    return !waiter.signal.aborted;
  }

  private become(state: Activity): void {
    this.state = state;
    this.onChange(state);
    this.consumer.changed();
  }
}
