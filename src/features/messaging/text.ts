import { formatBody } from "../../delivery/consumer.js";
import type { HeldMessage } from "../../delivery/operations.js";
import { mailboxId } from "../../mailbox/id.js";
import type { LocalPeer } from "../../mesh/peer.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { quoteLines, toOneLine } from "../../util/text.js";

/** Rows of a listing. Its text is read by a model or fills a screen, however many peers there are. */
export const MAX_ROWS = 50;
const TITLE_LENGTH = 60;

export function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

export function formatRows<T>(peers: readonly T[], row: (peer: T) => string): string[] {
  const more = peers.length - MAX_ROWS;
  return [
    ...peers.slice(0, MAX_ROWS).map(row),
    ...(more > 0 ? [`… and ${more} more. "peermesh list --all" shows every one.`] : []),
  ];
}

function formatTitle({ session }: Peer): string {
  return JSON.stringify(toOneLine(session?.title ?? "", TITLE_LENGTH));
}

function formatAgentRow(peer: Peer, notes: readonly string[]): string {
  if (peer.machine && peer.name === peer.id)
    return `- id ${peer.id} — name not shown: its machine is not in nats.trust — inbound: ${peer.policy} — ${peer.state}`;
  const session = peer.session ? `session ${formatTitle(peer)} (${toOneLine(peer.session.id)})` : "(no active session)";
  return `- "${peer.name}" (id ${peer.id}) — ${toOneLine(peer.directory)} — ${session} — inbound: ${peer.policy} — ${[peer.state, ...notes].join(" — ")}`;
}

/** `presence` has further notes by peer id. */
export function formatAgents(
  peers: readonly Peer[],
  me: LocalPeer,
  includeOffline: boolean,
  presence: ReadonlyMap<string, string[]>,
): string {
  const parentNotes = ({ session }: Peer): string[] => {
    if (!session?.parent) return [];
    const id = mailboxId("session", session.parent);
    const parent = id === me.id ? "you" : `"${peers.find((peer) => peer.id === id)?.name ?? id}"`;
    return [`${session.worker ? "worker" : "subagent"} of ${parent}`];
  };
  const row = (peer: Peer): string => formatAgentRow(peer, [...parentNotes(peer), ...(presence.get(peer.id) ?? [])]);
  const online = peers.filter(isOnline);
  const offline = includeOffline
    ? peers.filter((peer) => !isOnline(peer)).sort((a, b) => b.updatedAt - a.updatedAt)
    : [];
  return [
    `${online.length} peer(s) online${online.length > 0 ? ":" : "."}`,
    ...formatRows(online, row),
    ...(offline.length > 0 ? [`${offline.length} offline (mail waits for them):`, ...formatRows(offline, row)] : []),
    `You are "${me.name}" (id ${me.id}).`,
  ].join("\n");
}

export function formatTerminals(peers: readonly Peer[], name: string, now: number): string {
  const terminals = peers.filter((peer) => peer.front && isOnline(peer));
  const row = (peer: Peer): string => {
    const title = peer.session ? [formatTitle(peer)] : [];
    const queued = peer.queued > 0 ? [`${peer.queued} queued`] : [];
    const cells = [
      `[${peer.state}]`,
      peer.name,
      ...title,
      toOneLine(peer.directory),
      `started ${formatDuration(now - peer.startedAt)} ago`,
      ...queued,
    ];
    return `  ${cells.join("  ·  ")}`;
  };
  const head = `Other Opencode sessions (${terminals.length})${terminals.length > 0 ? ":" : ". Start OpenCode in another terminal to see it here."}`;
  return [head, ...formatRows(terminals, row), `You are "${name}".`].join("\n");
}

export function formatHeld(label: string, message: HeldMessage, now: number, quote = quoteLines): string {
  return `  ${label} from "${message.from.name}" — ${formatDuration(message.expiresAt - now)} left\n${formatBody(message, "     ", quote)}`;
}
