import type { Activity } from "../registry/entry.js";
import { findNeeds, findParentId, formatNeed } from "../registry/needs.js";
import { isOnline, type Peer } from "../registry/roster.js";
import type { Usage } from "../registry/status.js";

export interface PeerInfo {
  id: string;
  name: string;
  directory: string;
  state: Activity | "offline";
  /** Why the user has to act, such as "permission: bash npm publish" or "held mail: 2 messages". */
  needs?: string;
  /** The name of the session that started it, or its id if that session is forgotten. */
  parent?: string;
  /** Tokens, and dollars if the host gives a price. Absent if the host gives no figures. */
  usage?: Usage;
}

export function toPeerInfos(peers: readonly Peer[], includeOffline: boolean): PeerInfo[] {
  const allNeeds = findNeeds(peers);
  const names = new Map(peers.map(({ id, name }) => [id, name]));
  return peers
    .filter((peer) => includeOffline || isOnline(peer))
    .map((peer) => {
      const { id, name, directory, state, status } = peer;
      const needs = allNeeds.get(id)?.map(formatNeed).join("; ");
      const parentId = findParentId(peer);
      return {
        ...{ id, name, directory, state },
        ...(needs && { needs }),
        ...(parentId && { parent: names.get(parentId) ?? parentId }),
        ...(status?.usage && { usage: status.usage }),
      };
    });
}
