import type { FSWatcher } from "node:fs";
import { type Address, AddressError, NoSuchPeerError, resolveAddress } from "../registry/address.js";
import type { Entry } from "../registry/entry.js";
import type { Registry, ScannedEntry } from "../registry/registry.js";
import { waitAtMost } from "../util/async.js";
import type { NatsBridge } from "./nats/bridge.js";
import type { Options } from "./options.js";

const MAX_MISSES = 10_000;

/** A peer that has only just joined may take a moment to be heard of. */
const REMOTE_WAIT_MS = 500;

function findKnownRemote(to: string, bridge: NatsBridge, trust: readonly string[]): Address | undefined {
  try {
    return bridge.remotePeers.resolve(to, trust);
  } catch {
    // `findRemote` asks again, and throws the reason.
    return undefined;
  }
}

async function findRemote(to: string, bridge: NatsBridge, trust: readonly string[]): Promise<Address> {
  const look = (): Address | undefined => findKnownRemote(to, bridge, trust);
  const known = look();
  if (known?.online) return known;
  await bridge.ready();
  let listener = (): void => {};
  const heard = new Promise<void>((resolve) => {
    listener = () => look() && resolve();
  });
  bridge.listeners.add(listener);
  if (!look()) await waitAtMost(REMOTE_WAIT_MS, heard);
  bridge.listeners.delete(listener);
  return bridge.remotePeers.resolve(to, trust);
}

function toFingerprint({ name, chosen, desk, focus, terminal, hidden, passing, deleted, limits, host }: Entry): string {
  return [name, chosen, desk, focus, terminal, hidden, passing, deleted, !limits, host?.socket].join("/");
}

/** Remembers live addresses until a change in the registry could alter one, so that a send need not read it. */
export class AddressBook {
  private known = new Map<string, Address | undefined>();
  private readonly fingerprints = new Map<string, string>();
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
    // If the registry changes during the scan, `forget` replaces the map, so the stale answer is not kept.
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

  /** A bare name means a peer of this machine if there is one, so that local mail never depends on the network. */
  async findAnywhere(
    to: string,
    self: string,
    bridge: NatsBridge | undefined,
    nats: Options["nats"],
  ): Promise<Address> {
    const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
    const trust = nats?.trust ?? [];
    if (machine !== undefined && machine.toLowerCase() === ((await bridge?.machine) ?? nats?.machine))
      return this.find(name, self);
    if (machine !== undefined && bridge) return findRemote(to, bridge, trust);
    const known = bridge && this.wasMissing(to, self) && findKnownRemote(to, bridge, trust);
    if (known) return known;
    try {
      return await this.find(to, self);
    } catch (error) {
      if (!(error instanceof NoSuchPeerError)) throw error;
      if (machine !== undefined)
        throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
      if (!bridge) throw error;
      return findRemote(to, bridge, trust).catch((remoteError: unknown) =>
        Promise.reject(remoteError instanceof NoSuchPeerError ? error : remoteError),
      );
    }
  }

  /** Whether the last look found no such peer, and no change has been heard of since. */
  private wasMissing(to: string, self: string): boolean {
    const key = `${self} ${to}`;
    return !this.looking && this.known.has(key) && !this.known.get(key);
  }

  /** Forgets all addresses if a field that affects one has changed. Counts and activity do not. */
  saw(id: string, entry: Entry | undefined): void {
    const fingerprint = entry && toFingerprint(entry);
    if (fingerprint === undefined || fingerprint !== this.fingerprints.get(id)) this.forget();
    if (fingerprint) this.fingerprints.set(id, fingerprint);
    else this.fingerprints.delete(id);
  }

  forget(): void {
    this.known = new Map();
  }

  close(): void {
    this.watcher?.close();
    this.watcher = undefined;
    this.fingerprints.clear();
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
