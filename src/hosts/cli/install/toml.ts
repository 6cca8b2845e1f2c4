/** Edits to one table of a TOML file that leave every other line as it is. The library only reads and verifies. */
import { isDeepStrictEqual } from "node:util";
import { parse, stringify, TomlError } from "smol-toml";
import { detectLineEnd } from "./jsonc.js";

type Table = Record<string, unknown>;
/** A table within a table of the top level. */
type Place = readonly [outer: string, inner: string];

/** A header, a key with its value, a comment or a blank line. */
interface Statement {
  source: string;
  /** The keys that lead to all that it defines. Empty if it defines nothing. */
  path: string[];
}

function parseToml(text: string): Table {
  try {
    return structuredClone(parse(text, { integersAsBigInt: "asNeeded" }));
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    throw new Error(`line ${cause.line}: ${cause.message.split("\n")[0]}`, { cause });
  }
}

export function checkedToml(text: string): string {
  parseToml(text);
  return text;
}

function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function resolvePath(value: unknown): string[] {
  const [only, ...others] = isTable(value) ? Object.entries(value) : [];
  return only && others.length === 0 ? [only[0], ...resolvePath(only[1])] : [];
}

/** A statement ends with the first line at which it parses, so text within a string is never taken for one. */
function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let [source, header] = ["", [] as string[]];
  for (const line of text.split(/(?<=\n)/)) {
    source += line;
    let path: string[];
    try {
      path = resolvePath(parseToml(source));
    } catch {
      continue;
    }
    if (/^\s*\[/.test(source)) header = path;
    else if (path.length > 0) path = [...header, ...path];
    statements.push({ source, path });
    source = "";
  }
  return statements;
}

export function tableAt(text: string, [outer, inner]: Place): Table | undefined {
  const parent = parseToml(text)[outer];
  const table = isTable(parent) ? parent[inner] : undefined;
  return isTable(table) ? table : undefined;
}

function allBut(text: string, [outer, inner]: Place): unknown {
  const { [outer]: parent = {}, ...rest } = parseToml(text);
  return [rest, isTable(parent) ? { ...parent, [inner]: undefined } : parent];
}

function yields(edited: string, text: string, place: Place, table: Table | undefined): boolean {
  try {
    return isDeepStrictEqual([tableAt(edited, place), allBut(edited, place)], [table, allBut(text, place)]);
  } catch {
    return false;
  }
}

/** The comment that ends a statement's last line, with the space before it. */
function commentOf(source: string): string {
  const body = source.trimEnd();
  for (const { index } of body.matchAll(/[ \t]*#/g)) {
    try {
      parseToml(body.slice(0, index));
      return body.slice(index);
    } catch {
      // This # is within a value.
    }
  }
  return "";
}

/** Sets the table at `place`, or takes it out. Throws unless the result means just that. */
export function withTable(text: string, place: Place, table: Table | undefined): string {
  const old = tableAt(text, place);
  if (isDeepStrictEqual(old, table)) return text;
  const end = detectLineEnd(text);
  const lines = (value: Table): string => `${stringify(value).trim()}\n`.replaceAll("\n", end);
  const isOurs = (statement?: Statement): boolean => place.every((key, depth) => statement?.path[depth] === key);
  const statements = statementsOf(text);
  const inPlace = statements.map((statement) => {
    const { source, path } = statement;
    if (!table || !isOurs(statement)) return source;
    const key = path[2];
    if (key === undefined) {
      const added = Object.entries(table).filter(([name]) => old?.[name] === undefined);
      return added.length > 0 ? source + lines(Object.fromEntries(added)) : source;
    }
    if (isDeepStrictEqual(old?.[key], table[key])) return source;
    return lines({ [key]: table[key] }).trimEnd() + commentOf(source) + end;
  });
  const rest = statements
    .filter((statement, n) => !isOurs(statement) && !(statement.source.trim() === "" && isOurs(statements[n + 1])))
    .map(({ source }) => source)
    .join("");
  const gap = rest === "" ? "" : rest.endsWith("\n") ? end : end + end;
  const anew = table ? rest + gap + lines({ [place[0]]: { [place[1]]: table } }) : rest;
  const edited = [inPlace.join(""), anew].find((candidate) => yields(candidate, text, place, table));
  if (edited !== undefined) return edited;
  throw new Error(
    `"${place[0]}" cannot be edited in this form. Write each of its entries as a [${place[0]}.NAME] table`,
  );
}
