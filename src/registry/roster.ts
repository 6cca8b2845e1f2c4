import type { Activity, Entry } from "./entry.js";
import type { ScannedEntry } from "./registry.js";

/** A peer as people see it: a desk and the session in its focus are one. */
export interface Peer
  extends Pick<Entry, "id" | "name" | "directory" | "project" | "policy" | "session" | "startedAt"> {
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

/** The entry whose name a mailbox goes by. `desk` is the one that has it in focus. */
export function resolveName(own: Entry, desk: Entry | undefined): Entry {
  return desk && (desk.chosen || desk.terminal) ? desk : own;
}

function peerOf(own: Entry, live: boolean, desk?: Entry, background = false): Peer {
  const named = resolveName(own, desk);
  const { id, directory, project, policy, session } = own;
  return {
    id,
    directory,
    project,
    policy,
    session,
    name: named.name,
    chosen: named.chosen === true,
    nameBox: named.id,
    state: live && !own.passing ? own.state : "offline",
    queued: own.queued + (desk?.queued ?? 0),
    startedAt: (desk ?? own).startedAt,
    updatedAt: Math.max(own.updatedAt, desk?.updatedAt ?? 0),
    parts: desk ? [own, desk] : [own],
    front: own.kind !== "session" || desk !== undefined,
    background,
  };
}

export function buildRoster(sightings: readonly ScannedEntry[]): Peer[] {
  const shown = sightings.filter(({ entry }) => !entry.hidden && !entry.deleted);
  const byId = new Map(shown.map((scanned) => [scanned.entry.id, scanned]));
  const deskOf = ({ entry, live }: ScannedEntry): Entry | undefined => {
    const desk = byId.get(entry.desk ?? "");
    return desk?.live === live && (!live || desk.entry.host?.socket === entry.host?.socket) ? desk.entry : undefined;
  };
  const peers: Peer[] = [];
  const merged = new Set<string>();
  for (const scanned of shown) {
    const { entry, live } = scanned;
    if (entry.kind === "desk") continue;
    const desk = deskOf(scanned);
    const inFocus = desk?.focus === entry.id;
    if (inFocus) merged.add(desk.id);
    const background = entry.session?.parent !== undefined || (desk?.terminal === true && !inFocus);
    peers.push(peerOf(entry, live, inFocus ? desk : undefined, background));
  }
  for (const { entry, live } of shown)
    if (entry.kind === "desk" && !merged.has(entry.id)) peers.push(peerOf(entry, live));
  return inOrder(peers);
}

/** Live peers first, then by name. */
export function inOrder(peers: Peer[]): Peer[] {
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
