import { setTimeout as sleep } from "node:timers/promises";
import { ENTRY_VERSION, type Entry, type Host } from "../registry/entry.js";
import type { Registry } from "../registry/registry.js";
import { describeHolder, type Lock, tryLock } from "../storage/lock/lock.js";
import { describeOwner } from "../storage/owner.js";
import { type Link, NoAnswerError } from "../transport/link.js";
import type { NatsSettings } from "../transport/nats/settings.js";
import { Coalesced, Serial } from "../util/async.js";
import { errorText, tolerate } from "../util/errors.js";
import { type CallTarget, type ConnectionPool, callTarget } from "./connection-pool.js";
import { Mailbox, type MailboxSettings } from "./mailbox.js";
import { type ArgsOf, type OperationName, perform, performChecked, type ResultOf } from "./operations.js";
import type { BridgePort, Ports } from "./ports.js";

const FORWARD_MS = 5000;
const GIVE_UP_MS = 15_000;
/** The call that asks a holder to release a mailbox. */
const YIELD = "yield";

/** The counts of queued and held mail change with every message, so they are published at most this often. */
const COUNTS_MS = 100;

/** The part of a registry entry that a mailbox's user decides. */
export type Profile = Omit<
  Entry,
  "version" | "id" | "policy" | "queued" | "held" | "heldSince" | "updatedAt" | "deleted" | "host"
>;

/** How a session, a name or a client uses its mailbox. */
export interface MailboxRole {
  id: string;
  settings: MailboxSettings & { nats?: NatsSettings };
  profile(): Profile;
  /** Whether another process gets the mailbox when it asks. */
  yields: boolean;
  /** Whether to take the mailbox when its holder goes. */
  standsBy?: boolean;
  /** Calls that it answers besides the mailbox's operations, by name. */
  calls?: ReadonlyMap<string, (args: unknown, link: Link) => Promise<unknown>>;
  onOpen?(mailbox: Mailbox): void;
  /** Resolves once nothing more will be taken from the mailbox. */
  onClosing?(): Promise<void>;
}

interface Bridge extends BridgePort {
  /** Starts to fetch the mailbox's remote mail. Returns a way to stop. */
  admit(id: string, mailbox: Mailbox): () => Promise<void>;
  announce(entry: Entry): void;
}

/** What a mailbox needs of the process that holds it. */
export interface MailboxNode {
  readonly ports: Ports;
  readonly registry: Registry;
  readonly connections: ConnectionPool;
  readonly targets: Map<string, CallTarget>;
  readonly addresses: { saw(id: string, entry: Entry): void };
  readonly host: Host;
  findBridge(settings: { nats?: NatsSettings }): Bridge | undefined;
}

/** The time for which this process holds a mailbox: its lease, the open journal and the registry entry. */
class Lease {
  private readonly publishing = new Coalesced(() => this.write());
  private published = "";
  private cancelCounts: (() => void) | undefined;
  private leaveBridge: (() => Promise<void>) | undefined;
  private ended = false;

  private constructor(
    readonly mailbox: Mailbox,
    private readonly lock: Lock,
    private readonly role: MailboxRole,
    private readonly node: MailboxNode,
    private readonly bridge: Bridge | undefined,
  ) {}

  /** Undefined when another holds the lease. The order is: listen, register, then look into the drop folder. */
  static async begin(role: MailboxRole, node: MailboxNode, answer: CallTarget["answer"]): Promise<Lease | undefined> {
    const paths = node.ports.paths.mailbox(role.id);
    await node.ports.disk.makeFolder(paths.folder);
    // The folder may have just been removed as garbage. The caller retries, as it does when a holder is closing.
    const lock = await tolerate(tryLock(paths.lease), "ENOENT");
    if (!lock) return undefined;
    let lease: Lease | undefined;
    try {
      const { settings } = role;
      const bridge = node.findBridge(settings);
      const mailbox = await Mailbox.open(
        role.id,
        { trust: settings.nats?.trust, ...settings },
        { ...node.ports, bridge },
      );
      lease = new Lease(mailbox, lock, role, node, bridge);
      await lease.start(answer);
      return lease;
    } catch (error) {
      await (lease ? lease.end() : lock.release());
      throw error;
    }
  }

  /** Brings the registry entry up to date. A failure is reported, and the next change tries again. */
  publish(): Promise<void> {
    return this.publishing.request().catch((error: unknown) => {
      this.node.ports.report(`the registry entry of ${this.role.id} cannot be written: ${errorText(error)}`);
    });
  }

  async end(): Promise<void> {
    await this.mailbox.close();
    await this.leaveBridge?.();
    this.node.targets.delete(this.role.id);
    this.ended = true;
    this.cancelCounts?.();
    await this.publish();
    await this.lock.release();
    this.node.connections.announceLeft(this.role.id);
  }

  private async start(answer: CallTarget["answer"]): Promise<void> {
    const { mailbox, node, role } = this;
    node.targets.set(role.id, {
      receive: (frame) => mailbox.receive(frame),
      refresh: () => void this.republish().then(() => mailbox.drain()),
      answer,
    });
    mailbox.subscribe(() => {
      this.cancelCounts ??= node.ports.clock.after(COUNTS_MS, () => {
        this.cancelCounts = undefined;
        if (!this.ended) void this.publish();
      });
    });
    this.leaveBridge = this.bridge?.admit(role.id, mailbox);
    await this.publishing.request();
    await mailbox.start();
  }

  private async republish(): Promise<void> {
    if (!(await this.node.registry.read(this.role.id))) this.published = "";
    if (!this.ended) await this.publish();
  }

  private async write(): Promise<void> {
    const { head, ready, held, awaited } = this.mailbox.state;
    const { offlineExpiryMs, heldExpiryMs, notices } = this.role.settings;
    // Sent mail that expires leaves a notice, which lives as long again.
    const lives = notices && awaited.size > 0 ? 2 : 1;
    const entry: Omit<Entry, "updatedAt"> = {
      version: ENTRY_VERSION,
      id: this.role.id,
      ...this.role.profile(),
      policy: head.policy ?? this.role.settings.inboundPolicy,
      queued: ready.size,
      held: held.size,
      heldSince: held.values().next().value?.sentAt,
      deleted: head.deleted,
      trust: this.mailbox.settings.trust?.slice(),
      mailLifeMs: Math.max(lives * offlineExpiryMs, heldExpiryMs),
      host: this.ended ? undefined : this.node.host,
    };
    const text = JSON.stringify(entry);
    if (text === this.published) return;
    const stamped = { ...entry, updatedAt: Date.now() };
    await this.node.registry.write(stamped);
    this.node.addresses.saw(entry.id, stamped);
    this.bridge?.announce(stamped);
    this.published = text;
  }
}

/** A mailbox as one of its users sees it. It is open here, or calls are forwarded to the process that has it open. */
export class MailboxHandle {
  private lease: Lease | undefined;
  private readonly changes = new Serial();
  private cancelStandBy: (() => void) | undefined;
  private closed = false;

  constructor(
    private readonly role: MailboxRole,
    private readonly node: MailboxNode,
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
      this.lease = await Lease.begin(this.role, this.node, (...call) => this.answer(...call));
      if (this.lease) this.role.onOpen?.(this.lease.mailbox);
      else if (this.role.standsBy) this.standBy((await this.node.connections.findHolder(this.id))?.link);
      return this.lease !== undefined;
    });
  }

  /** Opens it here, asking its holder to release it. False if the holder will not. */
  claim(): Promise<boolean> {
    return this.runAtHolder(
      async () => true,
      async (link) =>
        (await callTarget(link, this.id, YIELD, null, FORWARD_MS))?.value === false ? { value: false } : undefined,
    );
  }

  run<Name extends OperationName>(name: Name, args: ArgsOf<Name>): Promise<ResultOf<Name>> {
    if (this.lease) return perform(this.lease.mailbox, name, args);
    return this.runAtHolder(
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

  /** Runs `here` if the mailbox can be opened here, else `there`. Retries while a holder is opening or closing it. */
  private async runAtHolder<T>(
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
    const { lease } = this.node.ports.paths.mailbox(this.id);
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
      this.runAtHolder(
        async () => true,
        (link) => callTarget(link, this.id, "policy", null, FORWARD_MS).then((answer) => answer && { value: false }),
      ).catch(
        (error: unknown) => this.closed || this.node.ports.report(`${this.id} cannot be opened: ${errorText(error)}`),
      );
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
