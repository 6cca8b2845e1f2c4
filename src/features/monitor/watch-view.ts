import { formatShortStatus } from "../../delivery/outcome.js";
import type { Actor } from "../../project/actor.js";
import { isOnline, type Peer } from "../../registry/roster.js";
import { toOneLine } from "../../util/text.js";
import type { Reservation } from "../reservations/store.js";
import { findBlockers, isOpen, type StateFolder, type Todo, TodoList } from "../state/actions.js";
import { countLanded, isLanded } from "../state/todos/work.js";
import { measure, pad } from "./cells.js";
import { formatClock, formatRoute } from "./text.js";
import type { Logged } from "./traffic.js";

const WIDEST_COLUMN = 40;
/** `peermesh log` has the older ones. */
const LATEST_MESSAGES = 200;

/** `rows` come most important first. */
export interface Section {
  title: string;
  rows: string[][];
}

export function listPeers(peers: readonly Peer[]): Section {
  const online = peers.filter(isOnline);
  const rows = online.map(({ name, state, queued, session, directory }) => [
    name,
    queued > 0 ? `${state}, ${queued} queued` : state,
    session?.title || directory,
  ]);
  return { title: `Peers: ${online.length} online`, rows };
}

export function listMail(messages: readonly Logged[], peers: readonly Peer[]): Section {
  const ours = new Set(peers.flatMap(({ parts }) => parts.map(({ id }) => id)));
  const rows = messages
    .filter(({ from, to }) => ours.has(from.id) || ours.has(to.id))
    .slice(-LATEST_MESSAGES)
    .map((one) => [
      formatClock(one.sentAt),
      formatRoute(one),
      formatShortStatus(one),
      (one.replyTo ? "↳ " : "") + one.text,
    ]);
  return { title: "Mail: newest first", rows: rows.reverse() };
}

export async function readTodos(folder: StateFolder, findLiveName: Actor["findOtherName"]): Promise<Section> {
  const list = await TodoList.read(folder);
  const open = list.todos.filter(isOpen);
  const names = new Map<unknown, string | undefined>();
  for (const owner of new Set(open.map((todo) => todo.owner))) names.set(owner, await findLiveName(owner));
  const rankTodo = (todo: Todo): [rank: number, text: string] => {
    if (!isOpen(todo)) return [5, "completed, not landed"];
    const name = names.get(todo.owner);
    const blockers = findBlockers(todo, list);
    if (todo.status === "in_progress") return name ? [0, `claimed by ${name}`] : [1, "owner gone"];
    if (blockers.length > 0) return [3, `waits for ${blockers.join(", ")}`];
    return todo.status === "pending" ? [2, "ready"] : [4, todo.status];
  };
  const rows = [...open, ...list.todos.filter((todo) => isLanded(todo) === false)]
    .map((todo) => [todo, ...rankTodo(todo)] as const)
    .sort((a, b) => a[1] - b[1])
    .map(([todo, , status]) => [todo.id, todo.priority, status, todo.content]);
  const completed = list.todos.filter(({ status }) => status === "completed").length;
  const landed = countLanded(list.todos);
  const ofThose = landed === undefined ? "" : `, ${landed} landed`;
  return { title: `Todos: ${open.length} open, ${completed} completed${ofThose}`, rows };
}

export function listReservations(reservations: readonly Reservation[]): Section {
  const rows = reservations.map((one) => [one.pattern, one.name, `until ${formatClock(one.expiresAt)}`, one.reason]);
  return { title: `Reservations: ${rows.length}`, rows };
}

function formatTable(rows: readonly string[][]): string[] {
  const cells = rows.map((row) =>
    row.map((cell, n) => toOneLine(cell, n < row.length - 1 ? WIDEST_COLUMN : undefined)),
  );
  const widths = cells[0]?.map((_, n) => Math.max(...cells.map((row) => measure(row[n] ?? "")))) ?? [];
  return cells.map((row) => `  ${row.map((cell, n) => pad(cell, widths[n] ?? 0)).join("  ")}`.trimEnd());
}

/** Sections take a line each in turn, so that a long one leaves room for the others. */
function shareRows(sections: readonly Section[], room: number): number[] {
  const parts = sections.map(({ rows }) => ({ wanted: rows.length, share: 0 }));
  for (let left = room; left > 0 && parts.some(({ wanted, share }) => share < wanted); ) {
    for (const part of parts) if (part.share < part.wanted && left-- > 0) part.share++;
  }
  return parts.map(({ share }) => share);
}

/** At most `height` lines, where that leaves one for each title. Everything in them is plain text. */
export function renderLines(heading: readonly string[], sections: readonly Section[], height: number): string[] {
  const gap = height >= 20 ? [""] : [];
  const shares = shareRows(sections, height - heading.length - sections.length * (1 + gap.length));
  const body = sections.flatMap(({ title, rows }, n) => {
    const shown = rows.slice(0, shares[n]);
    const more = shown.length < rows.length ? ` (${rows.length - shown.length} not shown)` : "";
    return [...gap, title + more, ...formatTable(shown)];
  });
  return [...heading.map((line) => toOneLine(line, 400)), ...body];
}
