import type { FSWatcher } from "node:fs";
import { type Address, resolveAddress } from "../registry/address.js";
import type { Registry, Sighting } from "../registry/registry.js";

/** Remembers live addresses until anything in the registry changes, so that a send need not read it. */
export class AddressBook {
  private known = new Map<string, Address>();
  private watcher: FSWatcher | undefined;

  constructor(
    private readonly registry: Registry,
    private readonly survey: () => Promise<Sighting[]>,
  ) {}

  async find(to: string, self: string): Promise<Address> {
    const key = `${self} ${to}`;
    const remembered = this.known.get(key);
    if (remembered) return remembered;
    this.watcher ??= this.registry.watch((stillWatching) => (stillWatching ? this.forget() : this.close()));
    // An answer that was read across a change goes into the map which that change threw away.
    const { known } = this;
    const address = resolveAddress(to, self, await this.survey());
    if (address.online && this.watcher) known.set(key, address);
    return address;
  }

  forget(): void {
    this.known = new Map();
  }

  close(): void {
    this.watcher?.close();
    this.watcher = undefined;
    this.forget();
  }
}
