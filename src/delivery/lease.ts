import type { NatsBridge } from "../mesh/nats/bridge.js";
import type { CallTarget, MeshNode } from "../mesh/node.js";
import { ENTRY_VERSION, type Entry } from "../registry/entry.js";
import { type Lock, tryLock } from "../storage/lock/lock.js";
import type { NatsSettings } from "../transport/nats/settings.js";
import { Coalesced } from "../util/async.js";
import { errorText, tolerate } from "../util/errors.js";
import { Mailbox, type MailboxSettings } from "./mailbox.js";

/** Counts move with every message, so they are published at most this often. */
const COUNTS_MS = 100;

/** The part of a registry entry that a mailbox's user decides. */
export type Profile = Omit<Entry, "version" | "id" | "policy" | "queued" | "held" | "updatedAt" | "deleted" | "host">;

export interface Terms {
  id: string;
  settings: MailboxSettings & { nats?: NatsSettings };
  profile(): Profile;
  answer: CallTarget["answer"];
}

/** The time for which this process holds a mailbox: its lease, the open journal and the registry entry. */
export class Lease {
  private readonly publishing = new Coalesced(() => this.write());
  private published = "";
  private cancelCounts: (() => void) | undefined;
  private moveOut: (() => Promise<void>) | undefined;
  private ended = false;

  private constructor(
    readonly mailbox: Mailbox,
    private readonly lock: Lock,
    private readonly terms: Terms,
    private readonly node: MeshNode,
    private readonly bridge: NatsBridge | undefined,
  ) {}

  /** Undefined when another holds the lease. The order is: listen, register, then look into the drop folder. */
  static async begin(terms: Terms, node: MeshNode): Promise<Lease | undefined> {
    const paths = node.paths.mailbox(terms.id);
    await node.ports.disk.makeFolder(paths.folder);
    // The folder may have been cleared away just now, which to the caller is a holder on its way out.
    const lock = await tolerate(tryLock(paths.lease), "ENOENT");
    if (!lock) return undefined;
    let lease: Lease | undefined;
    try {
      const { settings } = terms;
      const bridge = node.findBridge(settings);
      const mailbox = await Mailbox.open(
        terms.id,
        { trust: settings.nats?.trust, ...settings },
        { ...node.ports, bridge },
      );
      lease = new Lease(mailbox, lock, terms, node, bridge);
      await lease.start();
      return lease;
    } catch (error) {
      await (lease ? lease.end() : lock.release());
      throw error;
    }
  }

  /** Brings the registry entry up to date. A failure is reported, and the next change tries again. */
  publish(): Promise<void> {
    return this.publishing.request().catch((error: unknown) => {
      this.node.report(`the registry entry of ${this.terms.id} cannot be written: ${errorText(error)}`);
    });
  }

  async end(): Promise<void> {
    await this.mailbox.close();
    await this.moveOut?.();
    this.node.targets.delete(this.terms.id);
    this.ended = true;
    this.cancelCounts?.();
    await this.publish();
    await this.lock.release();
    this.node.connections.announceLeft(this.terms.id);
  }

  private async start(): Promise<void> {
    const { mailbox, node, terms } = this;
    node.targets.set(terms.id, {
      receive: (frame) => mailbox.receive(frame),
      refresh: () => void this.publishAfresh().then(() => mailbox.drain()),
      answer: terms.answer,
    });
    mailbox.subscribe(() => {
      this.cancelCounts ??= node.ports.clock.after(COUNTS_MS, () => {
        this.cancelCounts = undefined;
        if (!this.ended) void this.publish();
      });
    });
    this.moveOut = this.bridge?.admit(terms.id, mailbox);
    await this.publishing.request();
    await mailbox.start();
  }

  private async publishAfresh(): Promise<void> {
    if (!(await this.node.registry.read(this.terms.id))) this.published = "";
    if (!this.ended) await this.publish();
  }

  private async write(): Promise<void> {
    const { head, ready, held, awaited } = this.mailbox.state;
    const { offlineExpiryMs, heldExpiryMs, notices } = this.terms.settings;
    // Sent mail that expires leaves a notice, which lives as long again.
    const lives = notices && awaited.size > 0 ? 2 : 1;
    const entry: Omit<Entry, "updatedAt"> = {
      version: ENTRY_VERSION,
      id: this.terms.id,
      ...this.terms.profile(),
      policy: head.policy ?? this.terms.settings.inboundPolicy,
      queued: ready.size,
      held: held.size,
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
