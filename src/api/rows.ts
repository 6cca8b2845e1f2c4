/** The rows that `peermesh watch`, `peermesh list` and OpenCode's terminal all draw. Their text is one printable line. */
import { z } from "zod";
import { countHeld, findNeeds, findParentId, formatNeed, listAncestors, type Need } from "../registry/needs.js";
import { isOnline, type Peer } from "../registry/roster.js";
import { type Usage, usage } from "../registry/status.js";
import { lazy } from "../util/lazy.js";
import { toOneLine } from "../util/text.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const CLI_TITLES = new Map([
  ["claude", "Claude Code"],
  ["codex", "Codex"],
  ["gemini", "Gemini CLI"],
]);

/** It holds times and no durations, so a row changes only when its peer does. */
export const row = lazy(() =>
  z.object({
    /** The peer's id, which stays the same when the order or the name changes. */
    id: z.string(),
    /** The address to write to. */
    to: z.string(),
    name: z.string(),
    /** The name of its parent, or the id if the parent is not known. */
    parent: z.string().optional(),
    parentId: z.string().optional(),
    /** The host's id of its session. */
    sessionId: z.string().optional(),
    /** "Claude Code", "Codex" or "Gemini CLI". Absent for all others. */
    agent: z.string().optional(),
    isWorker: z.boolean(),
    isOnline: z.boolean(),
    /** "needs user", "waiting", "paused", "busy", "idle", "offline", or a worker's own state such as "finished". */
    state: z.string(),
    /** The most urgent first. Empty if the user has nothing to do. */
    needs: z.array(z.object({ kind: z.string(), cause: z.string(), since: z.number() })),
    /** Its provider has refused a request. */
    retry: z.object({ cause: z.string(), nextAt: z.number().optional() }).optional(),
    /** Since when it has had its first need, or else its state. Absent if that is not known. */
    since: z.number().optional(),
    /** Why a worker waits or has stopped, or else the tool at work or its last words. */
    doing: z.string().optional(),
    title: z.string().optional(),
    todo: z.string().optional(),
    branch: z.string().optional(),
    /** The notes other than todo and branch. */
    notes: z.array(z.string()),
    usage: usage.optional(),
    held: z.number(),
    queued: z.number(),
    directory: z.string(),
    project: z.string(),
  }),
);
export type Row = z.infer<typeof row>;

/** Peers that are online, and the workers of those: a worker leaves the mesh when its turn ends. */
export function selectPresent(peers: readonly Peer[]): Peer[] {
  const byId = new Map(peers.map((peer) => [peer.id, peer]));
  return peers.filter((peer) => isOnline(peer) || (peer.session?.worker && listAncestors(peer, byId).some(isOnline)));
}

function describeState(peer: Peer, need: Need | undefined): Pick<Row, "state" | "since"> {
  const { worker, retry, pausedAt } = peer.status ?? {};
  if (need) return { state: "needs user", since: need.since };
  if (retry && isOnline(peer)) return { state: "waiting", since: retry.since };
  if (worker) {
    // A killed host leaves the entry as it was.
    const wasKilled = !isOnline(peer) && peer.parts.some(({ host }) => host) && peer.parts[0]?.state !== "idle";
    return wasKilled ? { state: "cut off" } : { state: toOneLine(worker.state, 24), since: worker.since };
  }
  if (pausedAt !== undefined && peer.state === "idle") return { state: "paused", since: pausedAt };
  // Its own prompt would be a need, so this one is its worker's. The entry does not tell if it is in a turn itself.
  return { state: peer.state === "needs user" ? "waiting" : peer.state };
}

function buildRow(peer: Peer, needs: Need[], parent: Peer | undefined, notes: readonly string[]): Row {
  const { session, status } = peer;
  const toCell = (text: string | undefined): string | undefined => (text && toOneLine(text)) || undefined;
  const findNote = (label: string) => toCell(notes.find((note) => note.startsWith(label))?.slice(label.length));
  const retry = isOnline(peer) ? status?.retry : undefined;
  const parentId = findParentId(peer);
  return {
    id: peer.id,
    to: peer.nameBox,
    name: toOneLine(peer.name),
    parent: toCell(parent?.name ?? parentId),
    parentId,
    sessionId: session?.id,
    agent: CLI_TITLES.get(peer.parts[0]?.agent?.cli ?? ""),
    isWorker: session?.worker === true,
    isOnline: isOnline(peer),
    ...describeState(peer, needs[0]),
    needs,
    retry: retry && { cause: toOneLine(retry.cause), nextAt: retry.nextAt },
    doing: toCell(status?.worker?.cause ?? status?.doing),
    title: toCell(session?.title),
    todo: findNote("todo "),
    branch: findNote("branch "),
    notes: notes.filter((note) => !/^(todo|branch) /.test(note)).map((note) => toOneLine(note)),
    usage: status?.usage,
    held: countHeld(peer),
    queued: peer.queued,
    directory: toOneLine(peer.directory, 1000),
    project: toOneLine(peer.project, 1000),
  };
}

function rank({ needs, retry, isOnline }: Row): number {
  if (needs.length > 0) return 0;
  if (retry) return 1;
  return isOnline ? 2 : 3;
}

/**
 * One row for each of `shown`. Those who need the user come first, the longest wait on top, then those who wait for
 * their provider. The rest keep their order, so that rows do not jump with every turn. `all` is the whole roster, in
 * which parents and workers are looked up. `notes` is what `describePeers` gives.
 */
export function buildRows(
  shown: readonly Peer[],
  notes: ReadonlyMap<string, readonly string[]> = new Map(),
  all: readonly Peer[] = shown,
): Row[] {
  const byId = new Map(all.map((peer) => [peer.id, peer]));
  const needs = findNeeds(all);
  return shown
    .map((peer) =>
      buildRow(peer, needs.get(peer.id) ?? [], byId.get(findParentId(peer) ?? ""), notes.get(peer.id) ?? []),
    )
    .sort((a, b) => rank(a) - rank(b) || (a.needs[0]?.since ?? 0) - (b.needs[0]?.since ?? 0));
}

function findUnit(ms: number): [size: number, letter: string] {
  if (ms < HOUR) return [MINUTE, "m"];
  return ms < 2 * DAY ? [HOUR, "h"] : [DAY, "d"];
}

/** It shows no seconds, so a screen needs a new picture at most once a minute for each row. */
export function formatAge(since: number | undefined, now: number): string {
  if (since === undefined) return "";
  const [size, letter] = findUnit(now - since);
  return now - since < MINUTE ? "<1m" : `${Math.floor((now - since) / size)}${letter}`;
}

/** The milliseconds until `formatAge` changes for one of the rows. Undefined if it never does. */
export function findNextAgeChange(rows: readonly Pick<Row, "since">[], now: number): number | undefined {
  const waits = rows.flatMap(({ since }) => {
    if (since === undefined) return [];
    const [size] = findUnit(now - since);
    return size - (Math.max(now - since, 0) % size);
  });
  return waits.length > 0 ? Math.min(...waits) : undefined;
}

/** Local time, with the date if it is a day or more away. */
function formatMoment(time: number, now: number): string {
  const date = new Date(time);
  const pad = (number: number): string => `${number}`.padStart(2, "0");
  const day = Math.abs(time - now) < DAY ? "" : `${pad(date.getMonth() + 1)}-${pad(date.getDate())} `;
  return `${day}${pad(date.getHours())}:${pad(date.getMinutes())}`;
}

/** What the user should know of a row now: its needs, else its provider's refusal, else what it does. */
export function formatActivity({ needs, retry, doing, title }: Row, now: number): string {
  if (needs.length > 0) return needs.map(formatNeed).join("; ");
  if (!retry) return doing ?? title ?? "";
  return retry.nextAt === undefined ? retry.cause : `next try ${formatMoment(retry.nextAt, now)}: ${retry.cause}`;
}

/** Input and output together. Empty if the host gives no figure. */
export function formatTokens(used: Usage | undefined): string {
  if (!used) return "";
  const count = used.input + used.output;
  if (count < 1000) return `${count}`;
  const [scaled, letter] = count < 999_500 ? [count / 1000, "k"] : [count / 1e6, "M"];
  return `${scaled.toFixed(scaled < 9.95 ? 1 : 0)}${letter}`;
}

/** Empty if the host gives no figure. */
export function formatCost(used: Usage | undefined): string {
  if (used?.cost === undefined) return "";
  return used.cost > 0 && used.cost < 0.005 ? "<$0.01" : `$${used.cost.toFixed(2)}`;
}

/** Undefined if no row has a figure. */
export function sumUsage(rows: readonly Pick<Row, "usage">[]): Usage | undefined {
  const all = rows.flatMap((one) => one.usage ?? []);
  if (all.length === 0) return undefined;
  const sum = (key: keyof Usage): number => all.reduce((total, one) => total + (one[key] ?? 0), 0);
  const hasCost = all.some(({ cost }) => cost !== undefined);
  return { input: sum("input"), output: sum("output"), cost: hasCost ? sum("cost") : undefined };
}
