import { buildRoster, type Peer, sortPeers } from "../registry/roster.js";
import { Coalesced, pause } from "../util/async.js";
import { ignore } from "../util/errors.js";
import type { NatsBridge } from "./nats/bridge.js";
import type { MeshNode } from "./node.js";

/** A burst of changes costs one listing. */
const SETTLE_MS = 50;

/** Calls back with the roster now and after each change. A killed peer writes nothing, but its connection closes. */
export function watchPeers(node: MeshNode, onPeers: (peers: Peer[]) => void, bridge?: NatsBridge): () => void {
  const links = new Map<string, () => void>();
  let stopped = false;
  const refresh = (): void => void listing.request().catch(ignore("the list stays as it is until the next change"));
  const listing = new Coalesced(async () => {
    await pause(SETTLE_MS);
    const entries = stopped ? [] : await node.scan();
    if (stopped) return;
    const sockets = new Set(entries.flatMap(({ entry, live }) => (live && entry.host?.socket) || []));
    for (const [socket, cancel] of links) if (!sockets.has(socket) && links.delete(socket)) cancel();
    for (const socket of sockets) {
      if (links.has(socket)) continue;
      const onClose = (): void => {
        links.delete(socket);
        refresh();
      };
      links.set(socket, node.connections.linkTo(socket).watch(undefined, onClose));
    }
    onPeers(sortPeers([...buildRoster(entries), ...(bridge?.remotePeers.peers() ?? [])]));
  });
  const reportNoWatcher = (): void =>
    node.report(
      "the registry cannot be watched, so the list of peers may lag. Raise the system's limit on file watchers.",
    );
  const watcher = node.registry.watch(refresh, reportNoWatcher);
  if (!watcher) reportNoWatcher();
  bridge?.listeners.add(refresh);
  refresh();
  return () => {
    stopped = true;
    watcher?.close();
    bridge?.listeners.delete(refresh);
    for (const cancel of links.values()) cancel();
  };
}
