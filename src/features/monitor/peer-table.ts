/** Lays the peers' rows out in columns, for `watch` and `list`. */
import { basename } from "node:path";
import { formatAge, formatCost, formatTokens, type Row } from "../../api/rows.js";
import { describeActivity } from "./activity.js";
import { type Line, measure, pad, type Style, truncateLine } from "./cells.js";

const GAP = 2;
/** With less room than this beside the other columns, the activity gets a line of its own. */
const ACTIVITY_WIDTH = 50;
const NARROWEST = 6;

interface Column {
  title: string;
  read(row: Row, now: number): string;
  /** Only a column with this limit is cut, and narrowed further if the table is too wide. */
  widest?: number;
  isNumber?: boolean;
  style?(row: Row): Style | undefined;
}

function styleState({ needs, retry, state }: Row): Style | undefined {
  if (needs.length > 0) return "alert";
  if (retry || /^(waiting|paused|stopped|cut off)/.test(state)) return "warning";
  return state === "busy" || state === "working" ? "good" : undefined;
}

const NAME: Column = { title: "NAME", read: ({ name }) => name, widest: 32 };
const PROJECT: Column = { title: "PROJECT", read: ({ project }) => basename(project), widest: 20 };
const COLUMNS: Column[] = [
  { title: "STATE", read: ({ state }) => state, style: styleState },
  { title: "FOR", read: ({ since }, now) => formatAge(since, now), isNumber: true },
  { title: "AGENT", read: ({ agent = "" }) => agent },
  { title: "PARENT", read: ({ parent = "" }) => parent, widest: 24 },
  { title: "TODO", read: ({ todo = "" }) => todo, widest: 32 },
  { title: "BRANCH", read: ({ branch = "" }) => branch, widest: 32 },
  { title: "TOKENS", read: ({ usage }) => formatTokens(usage), isNumber: true },
  { title: "COST", read: ({ usage }) => formatCost(usage), isNumber: true },
];

export interface PeerTable {
  heading: Line;
  countLines(row: Row): number;
  /** One or two lines. They may be wider than the table, and the caller cuts them. */
  drawRow(row: Row, isChosen?: boolean): Line[];
}

/** A column that is empty in every row is left out, and so is the project if all have the same. */
export function layOutPeers(rows: readonly Row[], width: number, now: number): PeerTable {
  const hasProjects = new Set(rows.map(({ project }) => project)).size > 1;
  const columns = [NAME, ...(hasProjects ? [PROJECT] : []), ...COLUMNS].flatMap((column) => {
    const needed = rows.reduce((most, row) => Math.max(most, measure(column.read(row, now))), 0);
    const size = Math.min(Math.max(needed, column.title.length), column.widest ?? needed + column.title.length);
    return needed > 0 ? { ...column, size } : [];
  });
  const findRoom = (): number => columns.reduce((room, { size }) => room - size - GAP, width);
  // A name tells the rows apart, so it may stay twice as wide as the others.
  const weigh = ({ title, size }: (typeof columns)[number]): number => (title === NAME.title ? size / 2 : size);
  while (findRoom() < -GAP) {
    const [widest] = columns.filter((one) => one.widest && one.size > NARROWEST).sort((a, b) => weigh(b) - weigh(a));
    if (!widest) break;
    widest.size--;
  }
  const isOneLine = findRoom() >= ACTIVITY_WIDTH;
  const drawCells = (read: (column: Column) => [text: string, style?: Style]): Line =>
    columns.flatMap((column, n) => {
      const [text, style] = read(column);
      const cell = { text: pad(text, column.size, column.isNumber ? "start" : "end"), style };
      return n === 0 ? [cell] : [{ text: " ".repeat(GAP) }, cell];
    });
  const gap = { text: " ".repeat(GAP) };
  return {
    heading: [
      ...drawCells(({ title }) => [title, "faint"]),
      ...(isOneLine ? [gap, { text: "NOW", style: "faint" as const }] : []),
    ],
    countLines: (row) => (isOneLine || describeActivity(row, now) === "" ? 1 : 2),
    drawRow(row, isChosen) {
      const nameStyle = isChosen ? "chosen" : "title";
      const cells = drawCells(({ title, read, style }) => [
        read(row, now),
        title === NAME.title ? nameStyle : style?.(row),
      ]);
      const text = describeActivity(row, now);
      const activity: Line = [gap, { text, style: row.needs.length > 0 || row.retry ? styleState(row) : "faint" }];
      if (text === "") return [cells];
      return isOneLine ? [[...cells, ...activity]] : [cells, activity];
    },
  };
}

export function formatTable(rows: readonly Row[], width: number, now: number): string[] {
  const { heading, drawRow } = layOutPeers(rows, width, now);
  return [heading, ...rows.flatMap((row) => drawRow(row))].map((line) =>
    truncateLine(line, width)
      .map(({ text }) => text)
      .join("")
      .trimEnd(),
  );
}
