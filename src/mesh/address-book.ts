import type { FSWatcher } from "node:fs";
import { type Address, AddressError, NoSuchPeerError, resolveAddress } from "../registry/address.js";
import type { Entry } from "../registry/entry.js";
import type { Registry, ScannedEntry } from "../registry/registry.js";
import { waitAtMost } from "../util/async.js";
import type { NatsBridge } from "./nats/bridge.js";
import type { MeshNode } from "./node.js";
import type { Options } from "./options.js";

const MAX_MISSES = 10_000;

/** Remembers live addresses until a change in the registry could alter one, so that a send need not read it. */
export class AddressBook {
  private known = new Map<string, Address | undefined>();
  private readonly bearings = new Map<string, string>();
  /** Changed entries that are being read. */
  private looking: Promise<unknown> | undefined;
  private watcher: FSWatcher | undefined;

  constructor(
    private readonly registry: Registry,
    private readonly scan: () => Promise<ScannedEntry[]>,
  ) {}

  async find(to: string, self: string): Promise<Address> {
    if (this.looking) await this.looking;
    const key = `${self} ${to}`;
    const remembered = this.known.get(key);
    if (remembered) return remembered;
    this.watcher ??= this.registry.watch(
      (id) => (id ? this.lookAt(id) : this.forget()),
      () => this.close(),
    );
    // An answer that was read across a change goes into the map which that change threw away.
    const { known } = this;
    try {
      const address = resolveAddress(to, self, await this.scan());
      if (address.online && this.watcher) known.set(key, address);
      return address;
    } catch (error) {
      if (error instanceof NoSuchPeerError && this.watcher && known.size < MAX_MISSES) known.set(key, undefined);
      throw error;
    }
  }

  /** Whether the last look found no such peer, and no change has been heard of since. */
  wasMissing(to: string, self: string): boolean {
    const key = `${self} ${to}`;
    return !this.looking && this.known.has(key) && !this.known.get(key);
  }

  /** Counts and activity move with every message, and have no bearing on an address. */
  saw(id: string, entry: Entry | undefined): void {
    const bearing =
      entry &&
      [
        entry.name,
        entry.chosen,
        entry.desk,
        entry.focus,
        entry.terminal,
        entry.hidden,
        entry.passing,
        entry.deleted,
        !entry.limits,
        entry.host?.socket,
      ].join("/");
    if (bearing === undefined || bearing !== this.bearings.get(id)) this.forget();
    if (bearing) this.bearings.set(id, bearing);
    else this.bearings.delete(id);
  }

  forget(): void {
    this.known = new Map();
  }

  close(): void {
    this.watcher?.close();
    this.watcher = undefined;
    this.bearings.clear();
    this.forget();
  }

  private lookAt(id: string): void {
    const looking: Promise<unknown> = Promise.all([this.looking, this.registry.read(id)]).then(([, entry]) => {
      this.saw(id, entry);
      if (this.looking === looking) this.looking = undefined;
    });
    this.looking = looking;
  }
}

/** A peer that has only just joined may take a moment to be heard of. */
const NEWS_MS = 500;

function knownAbroad(to: string, bridge: NatsBridge, trust: readonly string[]): Address | undefined {
  try {
    return bridge.remotePeers.resolve(to, trust);
  } catch {
    return undefined;
  }
}

async function farAddress(to: string, bridge: NatsBridge, trust: readonly string[]): Promise<Address> {
  const look = (): Address | undefined => knownAbroad(to, bridge, trust);
  const known = look();
  if (known?.online) return known;
  await bridge.ready();
  let listener = (): void => {};
  const heard = new Promise<void>((resolve) => {
    listener = () => look() && resolve();
  });
  bridge.listeners.add(listener);
  if (!look()) await waitAtMost(NEWS_MS, heard);
  bridge.listeners.delete(listener);
  return bridge.remotePeers.resolve(to, trust);
}

/** A bare name means a peer of this machine if there is one, so that local mail never depends on the network. */
export async function addressAnywhere(to: string, self: string, node: MeshNode, options: Options): Promise<Address> {
  const { addresses } = node;
  const bridge = node.findBridge(options);
  const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
  const trust = options.nats?.trust ?? [];
  if (machine !== undefined && machine.toLowerCase() === ((await bridge?.machine) ?? options.nats?.machine))
    return addresses.find(name, self);
  if (machine !== undefined && bridge) return farAddress(to, bridge, trust);
  const known = bridge && addresses.wasMissing(to, self) && knownAbroad(to, bridge, trust);
  if (known) return known;
  try {
    return await addresses.find(to, self);
  } catch (error) {
    if (!(error instanceof NoSuchPeerError)) throw error;
    if (machine !== undefined)
      throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
    if (!bridge) throw error;
    return farAddress(to, bridge, trust).catch((far: unknown) =>
      Promise.reject(far instanceof NoSuchPeerError ? error : far),
    );
  }
}
