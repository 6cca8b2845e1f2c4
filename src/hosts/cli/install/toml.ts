/** Edits one table of a TOML file and keeps the comments and layout of the rest. */

import { isDeepStrictEqual } from "node:util";
import { parseDocument, parse as parseForPatch, patch } from "@decimalturn/toml-patch";
import { parse, stringify, TomlError } from "smol-toml";
import { detectLineEnd } from "./jsonc.js";

export type Table = Record<string, unknown>;
/** The keys that lead to a table below the top level. */
type Place = readonly string[];

export function parseToml(text: string): Table {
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

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function findTable(root: Table, place: Place): Table | undefined {
  const found = place.reduce<unknown>((parent, key) => (isTable(parent) ? parent[key] : undefined), root);
  return isTable(found) ? found : undefined;
}

export function readTable(text: string, place: Place): Table | undefined {
  return findTable(parseToml(text), place);
}

/** A parent that is missing equals one that is empty. */
function omitPlace(value: unknown, [key, ...rest]: Place): unknown {
  if (key === undefined) return undefined;
  const parent = value ?? {};
  return isTable(parent) ? { ...parent, [key]: omitPlace(parent[key], rest) } : parent;
}

/** toml-patch would write a new table as one long inline value at the top of the file, so it is appended as text. */
function appendTable(text: string, place: Place, table: Table): string {
  const end = detectLineEnd(text);
  const nested = place.reduceRight((inner: Table, key) => ({ [key]: inner }), table);
  const source = stringify(nested).trim().replaceAll("\n", end);
  if (text === "") return source + end;
  // A file without a last line end keeps that form, so that removing the table gives it back.
  return text.endsWith("\n") ? text + end + source + end : text + end + end + source;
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
  const edited = lines.join("");
  return text.endsWith("\n") ? edited : edited.replace(/\r?\n$/, "");
}

function patchTable(text: string, place: Place, table: Table | undefined): string {
  const document = parseForPatch(text);
  const [parent, key = ""] = [findTable(document, place.slice(0, -1)), place.at(-1)];
  if (!parent) throw new Error("the table has no parent");
  if (table) parent[key] = table;
  else delete parent[key];
  return patch(text, document);
}

/** Sets the table at `place`, or removes it. Throws unless a second parser confirms that nothing else changed. */
export function withTable(text: string, place: Place, table: Table | undefined): string {
  const before = parseToml(text);
  const old = findTable(before, place);
  if (isDeepStrictEqual(old, table)) return text;
  const [outer, key = ""] = [place.slice(0, -1), place.at(-1)];
  const addToInlineParent = (): string => withTable(text, outer, { ...findTable(before, outer), [key]: table });
  const edits =
    table && !old
      ? [() => appendTable(text, place, table), ...(outer.length > 1 ? [addToInlineParent] : [])]
      : [editOwnLines, patchTable];
  for (const edit of edits) {
    try {
      const edited = edit(text, place, table);
      const after = parseToml(edited);
      if (isDeepStrictEqual([findTable(after, place), omitPlace(after, place)], [table, omitPlace(before, place)]))
        return edited;
    } catch {
      // This edit does not suit the form of the file. The error below says what to do.
    }
  }
  const name = outer.join(".");
  throw new Error(`"${name}" cannot be edited in this form. Write each of its entries as a [${name}.NAME] table`);
}
