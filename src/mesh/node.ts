import { z } from "zod";
import { type CallTarget, ConnectionPool } from "../delivery/connection-pool.js";
import { collectGarbage, DAY_MS } from "../delivery/gc.js";
import type { MailboxNode } from "../delivery/handle.js";
import type { Ports } from "../delivery/ports.js";
import type { Host } from "../registry/entry.js";
import { Registry, type ScannedEntry } from "../registry/registry.js";
import { buildRoster, type Peer, sortPeers } from "../registry/roster.js";
import { disk } from "../storage/disk.js";
import { currentOwner, type Owner, setOwnSocket } from "../storage/owner.js";
import { listSocketFolders, Paths } from "../storage/paths.js";
import type { Link } from "../transport/link.js";
import { Listener } from "../transport/listener.js";
import { describeNatsProblem, type NatsSettings } from "../transport/nats/settings.js";
import { Coalesced, Serial, systemClock } from "../util/async.js";
import { ignore } from "../util/errors.js";
import { nonce } from "../util/ids.js";
import { lazy } from "../util/lazy.js";
import { AddressBook } from "./address-book.js";
import type { NatsBridge } from "./nats/bridge.js";
import type { Options } from "./options.js";

const REMEMBERED_PROBLEMS = 20;
const addressed = lazy(() => z.object({ to: z.string(), args: z.unknown() }));

export interface NodeHandle {
  node: MeshNode;
  /** The last one to leave closes the node. */
  leave(): Promise<void>;
}

function toBridgeKey({ url, credsFile, machine }: NatsSettings): string {
  return JSON.stringify([url, credsFile, machine]);
}

const nodes = new Map<string, MeshNode>();
const joinsAndLeaves = new Serial();

/** What all mailboxes of one process share: one socket, one heartbeat, and the connections to other processes. */
export class MeshNode implements MailboxNode {
  readonly targets = new Map<string, CallTarget>();
  readonly registry: Registry;
  readonly connections: ConnectionPool;
  readonly addresses: AddressBook;
  readonly ports: Ports;
  private readonly listener: Listener;
  private readonly users = new Set<{ report: (problem: string) => void }>();
  private readonly reported = new Set<string>();
  private readonly beating = new Coalesced(() => this.beat());
  private readonly bridges = new Map<string, NatsBridge>();
  private collectedAt = 0;
  private collecting: Promise<void> | undefined;
  private heartbeat: NodeJS.Timeout | undefined;
  private heartbeatMs = Number.POSITIVE_INFINITY;

  private constructor(
    readonly paths: Paths,
    private readonly owner: Owner,
    private readonly staleMs: number,
  ) {
    const report = (problem: string): void => this.report(problem);
    this.registry = new Registry(paths.registry, report);
    this.addresses = new AddressBook(this.registry, () => this.scan());
    this.connections = new ConnectionPool(
      this.registry,
      { targets: this.targets, onCall: (...call) => this.answer(...call) },
      () => this.addresses.forget(),
    );
    this.listener = new Listener(listSocketFolders(paths, process.env), `${nonce()}.sock`, (socket) =>
      this.connections.admit(socket),
    );
    this.ports = { paths, disk, clock: systemClock, network: this.connections, nonce, report };
  }

  /** Joins this process's node for the storage folder, opening it if need be. */
  static join(options: Options, report: (problem: string) => void): Promise<NodeHandle> {
    return joinsAndLeaves.run(async () => {
      const node = nodes.get(options.storageDir) ?? (await MeshNode.open(options));
      const user = { report };
      node.users.add(user);
      if (options.nats && !node.findBridge(options)) await node.openBridge(options.nats, options);
      node.beatEvery(options.heartbeatMs);
      const leave = async (): Promise<void> => {
        if (node.users.delete(user) && node.users.size === 0) await node.close();
      };
      return { node, leave: () => joinsAndLeaves.run(leave) };
    });
  }

  private static async open({ storageDir, staleMs }: Options): Promise<MeshNode> {
    const paths = new Paths(storageDir);
    // An entry has fields of its own for the socket and the time.
    const [{ socket: _socket, seenAt: _seenAt, ...owner }] = await Promise.all([currentOwner(), paths.prepare()]);
    const node = new MeshNode(paths, owner, staleMs);
    await node.listen();
    nodes.set(storageDir, node);
    return node;
  }

  get host(): Host {
    return { socket: this.listener.path, owner: this.owner };
  }

  /** Why others cannot reach this process, if they cannot. */
  get unreachable(): string | undefined {
    return this.listener.problem;
  }

  scan(): Promise<ScannedEntry[]> {
    return this.registry.scan({ staleMs: this.staleMs, answers: (socket) => this.connections.answers(socket) });
  }

  findBridge({ nats }: Pick<Options, "nats">): NatsBridge | undefined {
    return nats && this.bridges.get(toBridgeKey(nats));
  }

  /** Local peers, and those of other machines as far as they are known. */
  async roster(options: Pick<Options, "nats">): Promise<Peer[]> {
    const bridge = this.findBridge(options);
    const [entries] = await Promise.all([this.scan(), bridge?.ready()]);
    return bridge ? sortPeers([...buildRoster(entries), ...bridge.remotePeers.peers()]) : buildRoster(entries);
  }

  /** A problem that repeats is reported once. */
  report(problem: string): void {
    if (this.reported.has(problem)) return;
    if (this.reported.size >= REMEMBERED_PROBLEMS) this.reported.clear();
    this.reported.add(problem);
    for (const user of this.users) user.report(problem);
  }

  private async answer(method: string, args: unknown, link: Link): Promise<unknown> {
    if (method === "ping") return true;
    if (method === "dial") {
      const target = this.targets.get(String(args));
      target?.refresh?.();
      return target !== undefined;
    }
    const call = addressed.parse(args);
    const value = await this.targets.get(call.to)?.answer(method, call.args, link);
    return value === undefined ? null : { value };
  }

  private async openBridge(nats: NatsSettings, options: Options): Promise<void> {
    try {
      const { NatsBridge } = await import("./nats/bridge.js");
      this.bridges.set(toBridgeKey(nats), new NatsBridge(nats, options, this.ports.report));
    } catch (error) {
      this.report(describeNatsProblem(nats, error).join(" "));
    }
  }

  private async listen(): Promise<void> {
    await this.listener.bind();
    setOwnSocket(this.listener.path);
  }

  private beatEvery(ms: number): void {
    if (ms >= this.heartbeatMs) return;
    this.heartbeatMs = ms;
    clearInterval(this.heartbeat);
    this.heartbeat = setInterval(() => void this.beating.request(), ms).unref();
  }

  private async beat(): Promise<void> {
    if (Date.now() - this.collectedAt > DAY_MS) {
      const isFirst = this.collectedAt === 0;
      this.collectedAt = Date.now();
      const isWanted = (): boolean => this.users.size > 0;
      this.collecting = collectGarbage(this.paths, this.registry, isWanted).catch(ignore("tomorrow's run tries again"));
      // An open mailbox looks for orphaned copies of files when it is refreshed.
      if (!isFirst) for (const target of this.targets.values()) target.refresh?.();
    }
    for (const bridge of this.bridges.values()) bridge.beat();
    // Nobody can dial a target whose entry was removed or set aside, so it has to notice by itself.
    if (!(await this.listener.beat())) await this.listen();
    else if (!(await this.registry.hasChanged())) return;
    for (const target of this.targets.values()) target.refresh?.();
  }

  private async close(): Promise<void> {
    nodes.delete(this.paths.root);
    clearInterval(this.heartbeat);
    await this.beating.idle();
    await Promise.all([this.collecting, ...[...this.bridges.values()].map((bridge) => bridge.close())]);
    this.addresses.close();
    this.connections.close();
    await this.listener.close();
  }
}
