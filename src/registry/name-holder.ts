import { sameName } from "./names.js";
import type { ScannedEntry } from "./registry.js";
import { buildRoster, hasPart, isOnline, type Peer } from "./roster.js";

export class NameTakenError extends Error {
  override name = "NameTakenError";

  constructor(name: string, holder?: Peer) {
    super(
      `the name "${name}" is taken by a live peer${holder ? ` (${holder.id}, in ${holder.directory})` : ""}. Choose another, or close that one.`,
    );
  }
}

/** Finds the live peer that uses `name`, other than the mailbox `self`. */
export function findNameHolder(name: string, entries: readonly ScannedEntry[], self: string): Peer | undefined {
  return buildRoster(entries).find((peer) => isOnline(peer) && sameName(peer.name, name) && !hasPart(peer, self));
}
