import { toMessage } from "../delivery/consumer.js";
import type { MailboxHandle } from "../delivery/handle.js";
import { describeFileLoss, type SendResult, toCurrentResult } from "../delivery/outcome.js";
import type { Answer } from "../delivery/replies.js";
import type { Draft } from "../mailbox/outbox.js";
import type { Incoming } from "../mailbox/state.js";
import type { Paths } from "../storage/paths.js";
import { errorText, ignore } from "../util/errors.js";
import type { MeshNode } from "./node.js";
import type { Options } from "./options.js";
import { beginWait, endWait } from "./wait-graph.js";

/** Shorter than a forwarded call may take. */
const LOOK_MS = 4000;

export interface Wait {
  /** 0 is no wait. */
  seconds: number;
  signal?: AbortSignal;
  /** Says whether the caller has put the result where it lasts. Without it, returning the reply delivers it. */
  kept?(): Promise<boolean>;
}

export interface Asker {
  /** The mailbox that it sends from. */
  own(): MailboxHandle;
  /** The name mailboxes whose mail it also reads. */
  nameMailboxes(): MailboxHandle[];
  /** Set for a session, which counts a reply that it was given as part of its turn. */
  wasGiven?(reply: Incoming): void;
}

/** One send call's wait for its reply. */
export class Ask {
  private readonly own: MailboxHandle;
  private readonly until: number;
  /** The other peers in the deadlock that this wait would cause. */
  private cycle: string[] | undefined;
  /** Aborted when the question has failed, or a cycle through another machine has closed. */
  private readonly stop = new AbortController();
  private withdraw: (() => void) | undefined;

  private constructor(
    private readonly id: string,
    private readonly wait: Wait,
    private readonly asker: Asker,
    private readonly paths: Paths,
  ) {
    this.own = asker.own();
    this.until = Date.now() + wait.seconds * 1000;
  }

  /** Call it before the question is sent. */
  static async begin(draft: Draft, wait: Wait, asker: Asker, node: MeshNode, options: Options): Promise<Ask> {
    const { id, to, toName } = draft;
    const ask = new Ask(id, wait, asker, node.paths);
    const edge = { from: [ask.own, ...asker.nameMailboxes()].map((handle) => handle.id), to, toName };
    const remote = node.findBridge(options)?.waits;
    const trust = options.nats?.trust ?? [];
    await ask.own.run("awaitReply", { id, ms: 0 });
    ask.cycle = remote?.findRing(edge, trust) ?? (await beginWait(node.paths, id, { ...edge, until: ask.until }));
    if (ask.cycle) return ask;
    ask.withdraw = remote?.add(id, edge, trust, (cycle) => {
      ask.cycle = cycle;
      ask.stop.abort();
    });
    return ask;
  }

  get isWaiting(): boolean {
    return !this.cycle;
  }

  /** The reply may come first: a handler that answers has not finished with the question. Rejects as `outcome` does. */
  async answer(outcome: Promise<SendResult>): Promise<SendResult> {
    const { stop } = this;
    outcome.catch(() => stop.abort());
    const ending = await this.look(AbortSignal.any([stop.signal, ...(this.wait.signal ? [this.wait.signal] : [])]));
    this.withdraw?.();
    await endWait(this.paths, this.own.id, this.id);
    if (typeof ending !== "string") return this.handOver(ending);
    await this.end();
    const first = await outcome;
    const sent = first.status === "queued" || first.status === "held" ? await this.readStatus() : undefined;
    return { ...(sent && sent.status !== first.status ? sent : first), noReply: ending };
  }

  /** The reply, or why there is none. */
  private async look(signal: AbortSignal): Promise<Incoming | string> {
    const { id } = this;
    const stopped = new Promise<Answer>((resolve) => signal.addEventListener("abort", () => resolve({})));
    try {
      while (!this.cycle && !signal.aborted && Date.now() < this.until) {
        const ms = Math.max(1, Math.min(LOOK_MS, this.until - Date.now()));
        const { reply, failed, held } = await Promise.race([this.own.run("awaitReply", { id, ms }), stopped]);
        if (reply) return reply;
        if (held) return "one has come, and is held until your user accepts it";
        if (failed) return "the message was not delivered, as far as is known";
      }
    } catch (error) {
      return `the wait broke off (${errorText(error)})`;
    }
    if (this.cycle) {
      const circle = this.cycle.map((name) => `"${name}"`).join(", who waits for ");
      return `waiting would deadlock: you asked ${circle}, who waits for you. Answer first`;
    }
    return signal.aborted ? "the wait was stopped" : `none came within ${this.wait.seconds} s`;
  }

  private async handOver(reply: Incoming): Promise<SendResult> {
    const sent = await this.readStatus();
    const status = sent?.status === "held" ? "held" : "delivered";
    // The host may make its next request before it tells of the stored result.
    this.asker.wasGiven?.(reply);
    if (this.wait.kept) void this.wait.kept().then((kept) => this.end(kept ? reply : undefined));
    else await this.end(reply);
    return { id: this.id, status, ...describeFileLoss(sent?.detail), reply: toMessage(reply) };
  }

  private async readStatus(): Promise<SendResult | undefined> {
    const sent = await this.own.run("status", this.id).catch(ignore("the caller falls back to what it knows"));
    return sent ? toCurrentResult(sent) : undefined;
  }

  /** A reply that is not named here, or cannot be recorded, goes on as ordinary mail. */
  private async end(reply?: Incoming): Promise<void> {
    const reader = this.asker.wasGiven && this.own.id;
    await this.own
      .run("endWait", { id: this.id, key: reply?.key, reader })
      .catch(ignore("the claim times out, and the reply comes as mail"));
  }
}
