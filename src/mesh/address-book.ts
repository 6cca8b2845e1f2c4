import type { FSWatcher } from "node:fs";
import { type Address, NoSuchPeerError, resolveAddress } from "../registry/address.js";
import type { Entry } from "../registry/entry.js";
import type { Registry, ScannedEntry } from "../registry/registry.js";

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
