/** Turns a plan's Markdown into lines of known kinds, and those into a tree of sections and items. */
import { stripVTControlCharacters } from "node:util";
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { classifyTitle, type Label, parseLabel } from "./labels.js";

export interface Line {
  /** From 1. */
  at: number;
  source: string;
  /** `code` is fenced code or a comment, and is never interpreted. `quote` is read, but starts no step. */
  kind: "text" | "heading" | "item" | "row" | "quote" | "code";
  /** Of a heading. */
  depth?: number;
  /** Of a row: the list item that says the same. */
  asItem?: string;
}

export interface Block extends Label {
  /** A caption is a line of text that serves as a heading, such as "**Risks**" or "Step 2: Add the route". */
  kind: "heading" | "caption" | "item" | "row";
  /** A heading's level, or an item's indent. */
  depth: number;
  /** Its first line and all that is nested in it. */
  lines: Line[];
  children: Block[];
}

/** Patterns take quadratic time on some lines, and they run on the host's thread. */
const MAX_LINE = 8000;
const MAX_LINES = 10_000;
/** The lexer recurses once for each level of lists and quotes, and each level takes at least one column. */
const MAX_INDENT = 200;
const INDENT = /^(?:[ >]|[-*+] |\d{1,9}[.)] )*/;
const NUMBER_COLUMN = /^(?:#|no\.?|nr\.?|id|order|(?:step|task)(?: ?(?:#|no\.?|id))?)$/i;
const TASK_COLUMN = /^(?:step|task|action|work|what|description|title)\b/i;
const NEEDS_COLUMN = /^(?:dep(?:s|ends?|endenc(?:y|ies))|after|needs|requires|blocked|prereq\w*|waits)\b/i;
const ROW_NUMBER = /^(?:(?:step|task) |#|T-?)?(\d{1,4}(?:\.\d+)*)\.?$/i;

const WRAPPED =
  /\b(?:depends|depends on|blocked by|after|(?:after|on|requires) (?:steps?|tasks?)|(?:depends on|steps|tasks)\b.*\d(?:,|,? and))\n|\(depends on[^)]*\n|\bdepends on\b.*\d\nand\b/i;

function stripStyle({ text }: Tokens.TableCell): string {
  return text.replace(/[*_`]/g, "").trim();
}

/** A row as the list item that says the same. Undefined if the table is not about steps. */
function convertRowToItem(header: Tokens.TableCell[], row: Tokens.TableCell[]): string | undefined {
  const names = header.map(stripStyle);
  if (!names.some((name) => TASK_COLUMN.test(name) || NEEDS_COLUMN.test(name))) return undefined;
  const parts = { number: "- ", title: "", needs: "", details: "" };
  row.forEach((cell, column) => {
    const name = names[column] ?? "";
    const number = NUMBER_COLUMN.test(name) && ROW_NUMBER.exec(stripStyle(cell))?.[1];
    if (number && parts.number === "- ") parts.number = `${number}. `;
    else if (NEEDS_COLUMN.test(name)) parts.needs += ` (depends on: ${cell.text || "none"})`;
    else if (!parts.title && TASK_COLUMN.test(name)) parts.title = cell.text;
    else if (cell.text) parts.details += `\n${name}: ${cell.text}`;
  });
  const isAboutSteps = parts.number !== "- " || names.some((name) => /^(?:step|task)/i.test(name));
  return isAboutSteps ? Object.values(parts).join("") : undefined;
}

function readLines(plan: string): Line[] {
  const sources = stripVTControlCharacters(plan)
    .replace(/^\ufeff/, "")
    .split(/\r\n?|\n/);
  const lines = sources.map((source, index): Line => ({ at: index + 1, source, kind: "text" }));
  if (sources.length > MAX_LINES) throw new Error(`it has more than ${MAX_LINES} lines. Shorten it`);
  const long = sources.findIndex(({ length }) => length > MAX_LINE);
  if (long >= 0) throw new Error(`line ${long + 1} is longer than ${MAX_LINE} characters. Break it into several`);
  const lexed = sources.map((source) => source.replaceAll("\t", "    ").replaceAll("\u00a0", " "));
  const deep = lexed.findIndex((source) => (INDENT.exec(source.trimEnd())?.[0].length ?? 0) > MAX_INDENT);
  if (deep >= 0)
    throw new Error(`line ${deep + 1} is nested more than ${MAX_INDENT} columns deep. Flatten its lists and quotes`);
  let next = 0;
  // Tokens have no positions and lose their indent, but they come in order, so each is looked up from the last.
  const find = (raw: string): Line[] => {
    const parts = raw.trim().split("\n");
    let start = next;
    while (lexed[start]?.includes(parts[0]?.trim() ?? "") === false) start++;
    if (start >= lexed.length) return [];
    next = start;
    return lines.slice(start, start + parts.length);
  };
  const visit = (tokens: Token[]): void => {
    for (const token of tokens as MarkedToken[]) {
      if (token.type === "space" || token.type === "checkbox") continue;
      if (token.type === "list") {
        visit(token.items);
        continue;
      }
      const own = find(token.raw);
      const [first] = own;
      if (!first) continue;
      if (token.type === "list_item") {
        first.kind = "item";
        visit(token.tokens);
      } else if (first.kind !== "item" || token.type === "code") classify(token, own);
      next = Math.max(next, first.at - 1 + (token.type === "list_item" ? 1 : own.length));
    }
  };
  visit(new Lexer().blockTokens(lexed.join("\n")));
  return joinWrappedLines(lines);
}

/** Joins the lines of a dependency that an editor has wrapped. */
function joinWrappedLines(lines: Line[]): Line[] {
  const joined: Line[] = [];
  for (const line of lines) {
    const last = joined.at(-1);
    const goesOn = (last?.kind === "text" || last?.kind === "item") && line.kind === "text" && line.source.trim();
    if (goesOn && WRAPPED.test(`${last.source.trimEnd().slice(-80)}\n${line.source.trimStart().slice(0, 80)}`))
      last.source = `${last.source.trimEnd()} ${line.source.trimStart()}`;
    else joined.push(line);
  }
  return joined;
}

function classify(token: MarkedToken, lines: Line[]): void {
  const [first, ...others] = lines;
  if (!first) return;
  const setKind = (kind: Line["kind"]): void => {
    for (const line of lines) if (line.kind === "text") line.kind = kind;
  };
  if (token.type === "heading") {
    // A rule right below a paragraph makes all of it a heading, which nobody means.
    if (others.length <= 1) Object.assign(first, { kind: "heading", depth: token.depth });
  } else if (token.type === "code" && token.codeBlockStyle !== "indented") {
    if (token.text.trim() && !/^\s*(?:`{3,}|~{3,})\s*$/.test(others.at(-1)?.source ?? ""))
      throw new Error(`the code block at line ${first.at} is never closed. Close it, with the same indent`);
    setKind("code");
  } else if (token.type === "code" || token.type === "blockquote") setKind("quote");
  else if (token.type === "html" && token.raw.trimStart().startsWith("<!--")) setKind("code");
  else if (token.type === "table")
    token.rows.forEach((row, index) => {
      const source = convertRowToItem(token.header, row);
      const line = others[index + 1];
      if (source && line) Object.assign(line, { kind: "row", asItem: source });
    });
}

function parseBlock(line: Line, following: Line | undefined): Block | undefined {
  if (line.kind === "code" || line.kind === "quote") return undefined;
  const label = parseLabel(line.asItem ?? line.source, line.kind === "heading");
  const indent = line.source.replaceAll("\t", "    ").search(/\S/);
  const block = { ...label, depth: line.depth ?? indent, lines: [], children: [] };
  if (line.kind !== "text") return { ...block, kind: line.kind };
  // People write numbers that Markdown takes for text: "2.Add", "1.2 Add", or a 2 right below a paragraph.
  if (label.number && (/^\s*\d/.test(line.source) || indent > 1)) return { ...block, kind: "item" };
  const isCaption = /^(?:(\*\*|__).{1,80}\1:?|\S.{0,80}:)\s*$/.test(line.source);
  const leadsList = following !== undefined && parseLabel(following.source, false).number === "1";
  const isAlone = indent === 0 && classifyTitle(label.title) !== undefined && leadsList;
  if (label.number || isAlone || (isCaption && (classifyTitle(label.title) || leadsList)))
    return { ...block, kind: "caption" };
  return undefined;
}

function canHold(parent: Block, child: Block): boolean {
  if (parent.kind === "heading") return child.kind !== "heading" || child.depth > parent.depth;
  if (child.kind === "heading" || parent.kind === "row") return false;
  if (parent.kind === "caption") {
    if (child.kind !== "caption") return true;
    if (!child.number) return parent.number !== undefined;
    return !parent.number || (parent.word !== undefined && child.word !== parent.word && !child.isPhase);
  }
  if (child.depth >= parent.depth + 2) return true;
  if (!parent.number) return false;
  if (child.number) return child.number.startsWith(`${parent.number}.`);
  // Details are often left without an indent.
  if (child.kind === "caption") return /^(?:files?|notes?|verif|accept|change)/i.test(child.title);
  return child.hasCheckbox ? !parent.hasCheckbox : true;
}

/** The whole plan, as a heading of level 0. */
export function buildOutline(plan: string): Block {
  const root: Block = { ...parseLabel("", true), kind: "heading", depth: 0, lines: [], children: [] };
  const open = [root];
  const lines = readLines(plan);
  const filled = lines.filter(({ source }) => source.trim());
  let seen = 0;
  for (const line of lines) {
    const block = line.source.trim() ? parseBlock(line, filled[++seen]) : undefined;
    if (block) {
      const closed = open.findIndex((parent) => !canHold(parent, block));
      if (closed > 0) open.length = closed;
      open.at(-1)?.children.push(block);
      open.push(block);
    }
    for (const { lines } of open) lines.push(line);
  }
  return root;
}
