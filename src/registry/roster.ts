import { type Activity, type Entry, resolveName } from "./entry.js";
import type { ScannedEntry } from "./registry.js";

/** A peer as users see it: a name mailbox and the session in its focus count as one. */
export interface Peer
  extends Pick<Entry, "id" | "name" | "directory" | "project" | "policy" | "session" | "startedAt" | "status"> {
  state: Activity | "offline";
  chosen: boolean;
  queued: number;
  updatedAt: number;
  /** The mailbox that mail to `name` goes to. */
  nameBox: string;
  /** The mailboxes that make up this peer, each of which also answers to its own id and name. */
  parts: Entry[];
  /** It stands for a terminal, a headless server or a client, and not for one of their other sessions. */
  front: boolean;
  /** A child session, or one that a terminal has moved on from. */
  background: boolean;
  /** Set for a peer of another machine. */
  machine?: string;
}

function buildPeer(own: Entry, live: boolean, nameMailbox?: Entry, background = false): Peer {
  const named = resolveName(own, nameMailbox);
  const { id, directory, project, policy, session, status } = own;
  return {
    id,
    directory,
    project,
    policy,
    session,
    status,
    name: named.name,
    chosen: named.chosen === true,
    nameBox: named.id,
    state: live && !own.passing ? own.state : "offline",
    queued: own.queued + (nameMailbox?.queued ?? 0),
    startedAt: (nameMailbox ?? own).startedAt,
    updatedAt: Math.max(own.updatedAt, nameMailbox?.updatedAt ?? 0),
    parts: nameMailbox ? [own, nameMailbox] : [own],
    front: own.kind !== "session" || nameMailbox !== undefined,
    background,
  };
}

export function buildRoster(entries: readonly ScannedEntry[]): Peer[] {
  const shown = entries.filter(({ entry }) => !entry.hidden && !entry.deleted);
  const byId = new Map(shown.map((scanned) => [scanned.entry.id, scanned]));
  const findNameMailbox = ({ entry, live }: ScannedEntry): Entry | undefined => {
    const found = byId.get(entry.desk ?? "");
    return found?.live === live && (!live || found.entry.host?.socket === entry.host?.socket) ? found.entry : undefined;
  };
  const peers: Peer[] = [];
  const merged = new Set<string>();
  for (const scanned of shown) {
    const { entry, live } = scanned;
    if (entry.kind === "desk") continue;
    const nameMailbox = findNameMailbox(scanned);
    const inFocus = nameMailbox?.focus === entry.id;
    if (inFocus) merged.add(nameMailbox.id);
    const background = entry.session?.parent !== undefined || (nameMailbox?.terminal === true && !inFocus);
    peers.push(buildPeer(entry, live, inFocus ? nameMailbox : undefined, background));
  }
  for (const { entry, live } of shown)
    if (entry.kind === "desk" && !merged.has(entry.id)) peers.push(buildPeer(entry, live));
  return sortPeers(peers);
}

/** Live peers first, then by name. */
export function sortPeers(peers: Peer[]): Peer[] {
  const order = (peer: Peer): string => `${peer.state === "offline" ? 1 : 0}${peer.name.toLowerCase()} ${peer.id}`;
  return peers
    .map((peer) => ({ peer, key: order(peer) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ peer }) => peer);
}

export function isOnline(peer: Peer): boolean {
  return peer.state !== "offline";
}

export function hasPart(peer: Peer, id: string): boolean {
  return peer.parts.some((part) => part.id === id);
}
