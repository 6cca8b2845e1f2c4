import { sameName } from "../registry/names.js";
import type { Sighting } from "../registry/registry.js";
import { hasPart, isOnline, type Peer, rosterOf } from "../registry/roster.js";

export class NameTakenError extends Error {
  override name = "NameTakenError";

  constructor(name: string, holder?: Peer) {
    super(
      `the name "${name}" is taken by a live peer${holder ? ` (${holder.id}, in ${holder.directory})` : ""}. Choose another, or close that one.`,
    );
  }
}

/** The live peer, other than the mailbox `self`, that goes by a name. */
export function bearerOf(name: string, sightings: readonly Sighting[], self: string): Peer | undefined {
  return rosterOf(sightings).find((peer) => isOnline(peer) && sameName(peer.name, name) && !hasPart(peer, self));
}
