/** Edits one table of a TOML file and keeps the comments and layout of the rest. */

import { isDeepStrictEqual } from "node:util";
import { parseDocument, parse as parseForPatch, patch } from "@decimalturn/toml-patch";
import { parse, stringify, TomlError } from "smol-toml";
import { detectLineEnd } from "./jsonc.js";

type Table = Record<string, unknown>;
/** A table within a table of the top level. */
type Place = readonly [outer: string, inner: string];

function parseToml(text: string): Table {
  try {
    return structuredClone(parse(text, { integersAsBigInt: "asNeeded" }));
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    throw new Error(`line ${cause.line}: ${cause.message.split("\n")[0]}`, { cause });
  }
}

export function validateToml(text: string): string {
  parseToml(text);
  return text;
}

function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

export function readTable(text: string, [outer, inner]: Place): Table | undefined {
  const parent = parseToml(text)[outer];
  const table = isTable(parent) ? parent[inner] : undefined;
  return isTable(table) ? table : undefined;
}

function readAllBut(text: string, [outer, inner]: Place): unknown {
  const { [outer]: parent = {}, ...rest } = parseToml(text);
  return [rest, isTable(parent) ? { ...parent, [inner]: undefined } : parent];
}

/** toml-patch would write a new table as one long inline value at the top of the file, so it is appended as text. */
function appendTable(text: string, [outer, inner]: Place, table: Table): string {
  const end = detectLineEnd(text);
  const gap = text === "" ? "" : text.endsWith("\n") ? end : end + end;
  return text + gap + `${stringify({ [outer]: { [inner]: table } }).trim()}\n`.replaceAll("\n", end);
}

/** The lines of the table's headers and keys, each as the arguments of `slice`. */
function findLines(text: string, place: Place): [from: number, to: number][] {
  const statements = parseDocument(text).cst.flatMap((block) => {
    if (!("items" in block)) return "value" in block ? [{ path: block.key.value, loc: block.loc }] : [];
    const header = block.key.item.value;
    const rows = block.items.flatMap((row) =>
      "key" in row ? { path: [...header, ...row.key.value], loc: row.loc } : [],
    );
    return [{ path: header, loc: block.key.loc }, ...rows];
  });
  return statements
    .filter(({ path }) => place.every((key, depth) => path[depth] === key))
    .map(({ loc }) => [loc.start.line - 1, loc.end.line]);
}

/**
 * Given a whole file, toml-patch strips trailing spaces and unifies line ends everywhere, and deletes the comments
 * around a removed table. So it sees only the table's own lines, and a table is removed line by line.
 */
function editOwnLines(text: string, place: Place, table: Table | undefined): string {
  const lines = text.split(/(?<=\n)/);
  const ranges = findLines(text, place);
  if (table) {
    const [from, to] = [Math.min(...ranges.flat()), Math.max(...ranges.flat())];
    lines.splice(from, to - from, patchTable(lines.slice(from, to).join(""), place, table));
  } else {
    // A blank line directly above is removed too, because `appendTable` adds one.
    for (const [from, to] of ranges) lines.fill("", lines[from - 1]?.trim() === "" ? from - 1 : from, to);
  }
  return lines.join("");
}

function patchTable(text: string, [outer, inner]: Place, table: Table | undefined): string {
  const document = parseForPatch(text);
  if (table) document[outer][inner] = table;
  else delete document[outer][inner];
  return patch(text, document);
}

/** Sets the table at `place`, or removes it. Throws unless a second parser confirms that nothing else changed. */
export function withTable(text: string, place: Place, table: Table | undefined): string {
  const old = readTable(text, place);
  if (isDeepStrictEqual(old, table)) return text;
  const edits = table && !old ? [() => appendTable(text, place, table)] : [editOwnLines, patchTable];
  for (const edit of edits) {
    try {
      const edited = edit(text, place, table);
      if (isDeepStrictEqual([readTable(edited, place), readAllBut(edited, place)], [table, readAllBut(text, place)]))
        return edited;
    } catch {
      // This edit does not suit the form of the file. The error below says what to do.
    }
  }
  throw new Error(
    `"${place[0]}" cannot be edited in this form. Write each of its entries as a [${place[0]}.NAME] table`,
  );
}
