/** The pictures of the interactive `watch`. Each function turns data into lines, and changes nothing. */
import { formatAge, formatCost, formatTokens, type Row, sumUsage } from "../../api/rows.js";
import type { Held } from "../../mesh/peer.js";
import { formatNeed } from "../../registry/needs.js";
import { makePrintable, pluralize, toOneLine } from "../../util/text.js";
import { describeActivity } from "./activity.js";
import { type Line, type Style, toLine, wrap } from "./cells.js";
import type { Peek } from "./peek.js";
import { layOutPeers } from "./peer-table.js";
import type { Snapshot } from "./project-feed.js";
import { renderLines, type Section } from "./watch-view.js";

/** Of a longer text only the start is shown. */
const LONGEST_TEXT = 50_000;
const PROMPTS = new Set(["permission", "question", "prompt"]);

export interface Size {
  columns: number;
  rows: number;
}

export const HELP = `↑ ↓, k j     move, or scroll a page. Also PgUp, PgDn, Home and End
Enter, p     peek: its last answer and what it has changed
w            write to it, as "cli"
a            read its held mail, then a accepts and d drops a message
s            stop its turn, after a y
l            land its work, after a y
t  r  m      all todos, reservations or mail
Esc          back
q, Ctrl-C    quit

A permission or a question is answered only in OpenCode's own prompt.`;

export function drawText(text: string, columns: number, style?: Style): Line[] {
  return makePrintable(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text)
    .split("\n")
    .flatMap((line) => wrap(line, columns))
    .map((line) => toLine(line, style));
}

/** A peer's words have a bar on every line, wrapped ones too, so that none can pass for ours. */
function drawQuote(text: string, columns: number): Line[] {
  return drawText(text.trimEnd(), columns - 2).map((line) => [{ text: "│ ", style: "faint" }, ...line]);
}

export function drawSections(sections: readonly Section[], height: number): Line[] {
  return renderLines([], sections, height).map((line) => toLine(line, line.startsWith(" ") ? undefined : "title"));
}

export function drawTitle(project: string, rows: readonly Row[]): Line {
  const needy = rows.filter(({ needs }) => needs.length > 0).length;
  const used = sumUsage(rows);
  const facts = [pluralize(rows.length, "peer"), used && `${formatTokens(used)} tokens`, formatCost(used)];
  return [
    { text: `peermesh watch: ${toOneLine(project, 24)}  `, style: "title" },
    needy > 0
      ? { text: `${needy} ${needy === 1 ? "needs" : "need"} you`, style: "alert" }
      : { text: "nobody needs you" },
    { text: ` · ${facts.filter(Boolean).join(" · ")}` },
  ];
}

/**
 * The peers, from row `top` on as far as that keeps `chosen` in view, and the other sections in the room that is left.
 * Also returns the rows that are in view.
 */
export function drawOverview(
  { rows, todos, reservations, mail }: Snapshot,
  place: { chosen: number; top: number },
  size: Size,
  now: number,
): { lines: Line[]; top: number; shown: Row[] } {
  const table = layOutPeers(rows, size.columns - 2, now);
  const drawRow = (row: Row): Line[] => {
    const isChosen = row === rows[place.chosen];
    return table.drawRow(row, isChosen).map((line, n) => [{ text: isChosen && n === 0 ? "› " : "  " }, ...line]);
  };
  const heights = rows.map((row) => table.countLines(row));
  const countLines = (from: number, to: number): number => heights.slice(from, to).reduce((sum, one) => sum + one, 0);
  const isWhole = countLines(0, rows.length) < size.rows;
  const room = size.rows - (isWhole ? 1 : 2);
  let top = Math.min(place.top, place.chosen);
  while (top < place.chosen && countLines(top, place.chosen + 1) > room) top++;
  while (top > 0 && countLines(top - 1, rows.length) <= room) top--;
  let end = top + 1;
  while (end < rows.length && countLines(top, end + 1) <= room) end++;
  const shown = rows.slice(top, end);
  const lines =
    rows.length > 0
      ? [[{ text: "  " }, ...table.heading], ...shown.flatMap(drawRow)]
      : [toLine("  No peer is online. Start OpenCode in this project to see it here.")];
  if (!isWhole) lines.push(toLine(`  ${top} above, ${rows.length - end} below`, "faint"));
  const left = size.rows - lines.length - 1;
  if (isWhole && left >= 3) {
    const sections = drawSections([todos, reservations, mail], left);
    lines.push(...(sections[0]?.[0]?.text ? [[]] : []), ...sections);
  }
  return { lines, top, shown };
}

function listFacts(row: Row, now: number): string[] {
  const { needs, state, since, parent, todo, branch, notes, usage, directory } = row;
  const age = (time: number | undefined): string => (time === undefined ? "" : ` (${formatAge(time, now)})`);
  const cost = formatCost(usage);
  const facts = [
    ...needs.map((need) => formatNeed(need) + age(need.since)),
    needs.some(({ kind }) => PROMPTS.has(kind)) && `Answer it in ${row.agent ?? "OpenCode"}'s own prompt.`,
    needs.length === 0 && [state + age(since), describeActivity(row, now)].filter(Boolean).join(": "),
    parent && `parent ${parent}`,
    todo && `todo ${todo}`,
    branch && `branch ${branch}`,
    ...notes,
    usage &&
      `tokens ${usage.input.toLocaleString("en-US")} in, ${usage.output.toLocaleString("en-US")} out${cost && `, ${cost}`}`,
    `folder ${directory}`,
  ];
  return facts.flatMap((fact) => fact || []);
}

/** `lastMessage` stands in for the answer of a peer whose session cannot be read. */
export function drawPeek(row: Row, peek: Peek, lastMessage: string | undefined, columns: number, now: number): Line[] {
  const words = peek.answer || lastMessage;
  return [
    ...drawText(listFacts(row, now).join("\n"), columns),
    [],
    toLine("Changes", "title"),
    ...drawText(peek.changes, columns),
    [],
    toLine(peek.answer || !words ? "Last answer" : "Last message", "title"),
    ...(words ? drawQuote(words, columns) : drawText(peek.noAnswer, columns)),
  ];
}

export function drawHeld({ from, reason, text, files }: Held, columns: number): Line[] {
  const names = files?.map(({ name }) => toOneLine(name)).join(", ");
  return [
    ...drawText(`From ${toOneLine(from.name)}. Held: ${toOneLine(reason, 400)}`, columns),
    ...(names ? drawText(`Attached: ${names}`, columns) : []),
    ...drawQuote(text, columns),
  ];
}
