import { findNearestNames, isDirectoryName, sameName } from "./names.js";
import type { ScannedEntry } from "./registry.js";
import { buildRoster, hasPart, isOnline, type Peer } from "./roster.js";

const LISTED = 10;

export interface Address {
  id: string;
  name: string;
  online: boolean;
  /** The id of the peer as it is listed. A session and its name are two mailboxes of one peer. */
  peer: string;
  /** For a child session: the host's id of its parent. */
  parent?: string;
}

export class AddressError extends Error {
  override name = "AddressError";
}

export class NoSuchPeerError extends AddressError {}

type Match = [peer: Peer, mailbox: string];

function matchByName(wanted: string, peers: Peer[]): Match[] {
  const all = peers.flatMap((peer): Match[] => {
    const mailbox = sameName(peer.name, wanted)
      ? peer.nameBox
      : peer.parts.find((part) => sameName(part.name, wanted))?.id;
    return mailbox ? [[peer, mailbox]] : [];
  });
  // A name that was only used for sending has lower priority than one that reads its mail.
  const readers = all.filter(([peer]) => !peer.parts.some((part) => part.kind === "client" && !part.limits));
  const matches = readers.length > 0 ? readers : all;
  // The next user of a chosen name collects the mail of all its offline name mailboxes, so any of them will do.
  const interchangeable = matches.every(
    ([peer]) => !isOnline(peer) && peer.chosen && peer.parts.at(-1)?.kind === "desk",
  );
  return interchangeable ? matches.sort((a, b) => b[0].updatedAt - a[0].updatedAt).slice(0, 1) : matches;
}

function matchByDirectory(wanted: string, peers: Peer[]): Match[] {
  const all = peers.filter((peer) => !peer.chosen && isDirectoryName(wanted, peer));
  const likely = all.filter((peer) => (isOnline(peer) ? !peer.background : peer.front));
  // Mail to an offline directory goes to the next session that starts there.
  const pickMailbox = (peer: Peer): string => (isOnline(peer) ? peer.nameBox : (peer.parts.at(-1)?.id ?? peer.id));
  return (likely.length > 0 ? likely : all).map((peer) => [peer, pickMailbox(peer)]);
}

function explainAmbiguity(wanted: string, matches: Match[]): AddressError {
  const rows = matches.slice(0, LISTED).map(([peer]) => `"${peer.name}" (${peer.id}, ${peer.state})`);
  const more = matches.length > LISTED ? ` and ${matches.length - LISTED} more` : "";
  return new AddressError(
    `${JSON.stringify(wanted)} matches ${matches.length} peers: ${rows.join(", ")}${more}. Use one of these ids.`,
  );
}

function explainNotFound(wanted: string, others: Peer[]): AddressError {
  const known = others.map((peer) => peer.name);
  const names = findNearestNames(wanted, known).map((name) => `"${name}"`);
  const hint = names.length > 0 ? `The nearest names are ${names.join(", ")}.` : "No other peer has joined yet.";
  return new NoSuchPeerError(`no peer is called ${JSON.stringify(wanted.slice(0, 64))}. ${hint}`);
}

/** Finds the mailbox that `to` means for the sender `self`. Throws `AddressError`. */
export function resolveAddress(to: string, self: string, entries: readonly ScannedEntry[]): Address {
  const wanted = to.trim();
  const roster = buildRoster(entries);
  const others = roster.filter((peer) => !hasPart(peer, self));
  const me = roster.filter((peer) => hasPart(peer, self));
  const toMyself = (): AddressError => new AddressError(`${JSON.stringify(wanted)} is you. Name another peer.`);

  const exact = entries.find(({ entry }) => entry.id === wanted.toLowerCase());
  if (exact) {
    const { id, name, deleted } = exact.entry;
    if (deleted) throw new AddressError(`the session of "${name}" (${id}) was deleted. Name another peer.`);
    if (me.some((peer) => hasPart(peer, id))) throw toMyself();
    const peer = others.find((other) => hasPart(other, id));
    return {
      id,
      name: peer?.name ?? name,
      online: exact.live,
      peer: peer?.id ?? id,
      parent: exact.entry.session?.parent,
    };
  }
  for (const online of [true, false]) {
    const peers = others.filter((peer) => isOnline(peer) === online);
    const named = matchByName(wanted, peers);
    if (named.length === 0 && matchByName(wanted, me).length > 0) throw toMyself();
    const matches = named.length > 0 ? named : matchByDirectory(wanted, peers);
    if (matches.length > 1) throw explainAmbiguity(wanted, matches);
    const [peer, id] = matches[0] ?? [];
    if (peer && id) return { id, name: peer.name, online, peer: peer.id, parent: peer.session?.parent };
  }
  throw explainNotFound(wanted, others);
}
