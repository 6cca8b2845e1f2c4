import type { SendResult, SendStatus } from "../delivery/outcome.js";
import { AddressError } from "../registry/address.js";
import { isOnline, type Peer } from "../registry/roster.js";
import { digest } from "../util/text.js";
import type { Wait } from "./ask.js";

const WORST_FIRST: SendStatus[] = ["error", "refused", "full", "held", "queued", "delivered", "duplicate"];

/** One request for each online peer of the group. Their ids follow from `id`, so a retry reaches nobody twice. */
export function fanOut(
  id: string,
  request: { to?: string; wait?: Wait },
  peers: Peer[],
  project: string,
): [Peer, string][] {
  const group = request.to?.trim().toLowerCase() ?? "";
  if (group !== "@project" && group !== "@all")
    throw new AddressError(`there is no group ${JSON.stringify(group.slice(0, 64))}. Use @project or @all.`);
  if (request.wait?.seconds) throw new AddressError(`a wait needs one recipient. Ask each peer, or send with no wait.`);
  const recipients = peers.filter((peer) => isOnline(peer) && (group === "@all" || peer.project === project));
  if (recipients.length === 0)
    throw new AddressError(`nobody else in ${group} is online. Write to a name, and the mail waits for it.`);
  return recipients.map((peer) => [peer, `msg-${digest(16, id, peer.nameBox)}`]);
}

/** The group's status is its worst. */
export function combineResults(id: string, results: NonNullable<SendResult["results"]>): SendResult {
  const status = WORST_FIRST.find((one) => results.some((result) => result.status === one)) ?? "error";
  const count = results.filter((result) => result.status === status).length;
  return { id, status, detail: `${count} of ${results.length} peers`, results };
}
