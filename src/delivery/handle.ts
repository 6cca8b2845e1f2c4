import { setTimeout as sleep } from "node:timers/promises";
import { callTarget, type MeshNode } from "../mesh/node.js";
import { describeHolder } from "../storage/lock/lock.js";
import { describeOwner } from "../storage/owner.js";
import { type Link, NoAnswerError } from "../transport/link.js";
import { Serial } from "../util/async.js";
import { errorText } from "../util/errors.js";
import { Lease, type Terms } from "./lease.js";
import type { Mailbox } from "./mailbox.js";
import { type ArgsOf, type OperationName, perform, performChecked, type ResultOf } from "./operations.js";

const FORWARD_MS = 5000;
const GIVE_UP_MS = 15_000;
const YIELD = "yield";

export interface MailboxRole extends Omit<Terms, "answer"> {
  /** Whether another process may have the mailbox for the asking. */
  yields: boolean;
  /** Whether to take the mailbox when its holder goes. */
  standsBy?: boolean;
  /** Calls that it answers besides the mailbox's operations, by name. */
  calls?: ReadonlyMap<string, (args: unknown, link: Link) => Promise<unknown>>;
  onOpen?(mailbox: Mailbox): void;
  /** Resolves once nothing more will be taken from the mailbox. */
  onClosing?(): Promise<void>;
}

/** A mailbox as one of its users sees it. It is open here, or calls are forwarded to the process that has it open. */
export class MailboxHandle {
  private lease: Lease | undefined;
  private readonly changes = new Serial();
  private cancelStandBy: (() => void) | undefined;
  private closed = false;

  constructor(
    private readonly role: MailboxRole,
    private readonly node: MeshNode,
  ) {}

  get id(): string {
    return this.role.id;
  }

  /** Set while it is open here. */
  get mailbox(): Mailbox | undefined {
    return this.lease?.mailbox;
  }

  /** Opens it here, unless another process has it. */
  acquire(): Promise<boolean> {
    return this.changes.run(async () => {
      if (this.closed) throw new Error("this peer is closed. Join again to use it.");
      if (this.lease) return true;
      const { id, settings } = this.role;
      const terms: Terms = {
        id,
        settings,
        profile: () => this.role.profile(),
        answer: (...call) => this.answer(...call),
      };
      this.lease = await Lease.begin(terms, this.node);
      if (this.lease) this.role.onOpen?.(this.lease.mailbox);
      else if (this.role.standsBy) this.standBy((await this.node.connections.findHolder(id))?.link);
      return this.lease !== undefined;
    });
  }

  /** Opens it here, asking its holder to step aside. False if the holder will not. */
  claim(): Promise<boolean> {
    return this.insist(
      async () => true,
      async (link) =>
        (await callTarget(link, this.id, YIELD, null, FORWARD_MS))?.value === false ? { value: false } : undefined,
    );
  }

  run<Name extends OperationName>(name: Name, args: ArgsOf<Name>): Promise<ResultOf<Name>> {
    if (this.lease) return perform(this.lease.mailbox, name, args);
    return this.insist(
      (mailbox) => perform(mailbox, name, args),
      (link) => callTarget(link, this.id, name, args, FORWARD_MS) as Promise<{ value: ResultOf<Name> } | undefined>,
    );
  }

  async publish(): Promise<void> {
    await this.lease?.publish();
  }

  close(): Promise<void> {
    this.closed = true;
    this.cancelStandBy?.();
    return this.release();
  }

  /** Does it here or at the holder. A holder that is just coming or going is waited out. */
  private async insist<T>(
    here: (mailbox: Mailbox) => Promise<T>,
    there: (link: Link) => Promise<{ value: T } | undefined>,
  ): Promise<T> {
    const deadline = performance.now() + GIVE_UP_MS;
    while (performance.now() < deadline) {
      if ((await this.acquire()) && this.lease) return here(this.lease.mailbox);
      const holder = await this.node.connections.findHolder(this.id);
      try {
        const answer = holder && (await there(holder.link));
        if (answer) return answer.value;
      } catch (error) {
        if (!(error instanceof NoAnswerError) || !holder) throw error;
        if (!holder.link.isClosed) {
          throw new NoAnswerError(
            `process ${await describeOwner(holder.owner)} has this mailbox open and does not answer. Resume it or end it.`,
          );
        }
      }
      await sleep(2 + Math.random() * 20);
    }
    const { lease } = this.node.paths.mailbox(this.id);
    throw new NoAnswerError(`a process that cannot be reached holds ${lease}. ${await describeHolder(lease)}`);
  }

  private release(): Promise<void> {
    return this.changes.run(async () => {
      const { lease } = this;
      if (!lease) return;
      await this.role.onClosing?.();
      this.lease = undefined;
      await lease.end();
    });
  }

  private standBy(holder: Link | undefined): void {
    this.cancelStandBy?.();
    if (this.closed) return;
    this.cancelStandBy = holder?.watch(this.id, () => {
      // A killed holder's socket closes a moment before its process can be seen to be dead.
      this.insist(
        async () => true,
        (link) => callTarget(link, this.id, "policy", null, FORWARD_MS).then((answer) => answer && { value: false }),
      ).catch((error: unknown) => this.closed || this.node.report(`${this.id} cannot be opened: ${errorText(error)}`));
    });
  }

  private async answer(method: string, args: unknown, link: Link): Promise<unknown> {
    const call = this.role.calls?.get(method);
    if (call) return call(args, link);
    if (method !== YIELD) return this.lease && performChecked(this.lease.mailbox, method, args);
    if (!this.role.yields) return false;
    await this.release();
    if (this.role.standsBy) this.standBy(link);
    return true;
  }
}
