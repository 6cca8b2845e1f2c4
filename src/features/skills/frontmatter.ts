import { readFile, stat } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { parse } from "yaml";
import { decodeText } from "../../util/encoding.js";
import { type Fields, isFields } from "../../util/json.js";

const MAX_FILE_BYTES = 1 << 20;
const MAX_FRONTMATTER_LENGTH = 64 << 10;
/** Text that was saved from a terminal can have colour codes around any line. */
const COLOURS = "(?:\x1b\\[[\\d;]*[mK]){0,8}";
const OPENING = new RegExp(`^\\s*${COLOURS}---${COLOURS}[ \\t]*(?=\\n)`);
const CLOSING = new RegExp(`\\n${COLOURS}---${COLOURS}[ \\t]*(?:\\n|$)`);
const PROSE_KEY = /^(name|description|argument[-_]?hint)$/i;

function parseYaml(text: string): [string, unknown][] | undefined {
  try {
    const value: unknown = parse(text, { logLevel: "error", uniqueKeys: false, prettyErrors: false });
    return isFields(value) ? Object.entries(value) : undefined;
  } catch {
    return undefined; // It is not valid YAML, so the caller parses it more loosely.
  }
}

function joinProse(value: string): string {
  const lines = value.split("\n").map((line) => line.trim());
  return lines.filter((line) => line !== "" && !line.startsWith("#")).join(" ");
}

/** Parses one key and its lines. Prose with a colon or a bracket is not valid YAML, so it is kept as text. */
function parseLoosely(text: string): [string, unknown][] {
  const [, key, value = ""] = /^([\w-]+)[ \t]*:(.*)/s.exec(text) ?? [];
  if (!key) return [];
  const fixed = `${key}: ${value.replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))}`;
  return parseYaml(fixed) ?? [[key, joinProse(value)]];
}

function holdsMap(value: unknown): boolean {
  return [value].flat().some((item) => typeof item === "object" && item !== null);
}

/** The frontmatter, with its top-level keys in lower case. */
function parseFields(head: string): Fields {
  const parts = head.split(/^(?=[\w-]+[ \t]*:)/m);
  const entries = parseYaml(head) ?? parts.flatMap(parseLoosely);
  try {
    JSON.stringify(entries);
  } catch {
    throw new Error("a value in its frontmatter contains itself. Remove the YAML alias");
  }
  return Object.fromEntries(
    entries.map(([key, value]) => {
      // Prose with a colon can also be valid YAML by accident, and then reads as a map.
      const mistaken = PROSE_KEY.test(key) && holdsMap(value);
      const written = mistaken && parts.findLast((part) => part.startsWith(`${key}:`));
      return [key.toLowerCase(), written ? joinProse(written.slice(key.length + 1)) : value];
    }),
  );
}

/** A Markdown file with or without YAML frontmatter. Line ends become LF. */
function parseDocument(bytes: Uint8Array): { fields: Fields; body: string } {
  const text = decodeText(bytes).replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8");
  const opening = OPENING.exec(text)?.[0];
  if (!opening) return { fields: {}, body: text };
  const rest = text.slice(opening.length);
  const closing = CLOSING.exec(rest);
  if (!closing) throw new Error(`its frontmatter never ends. Close it with a line "---"`);
  if (closing.index > MAX_FRONTMATTER_LENGTH)
    throw new Error(`its frontmatter has ${closing.index} characters and the limit is ${MAX_FRONTMATTER_LENGTH}`);
  return {
    fields: parseFields(stripVTControlCharacters(rest.slice(0, closing.index + 1))),
    body: rest.slice(closing.index + closing[0].length),
  };
}

/** Reads only regular files of at most 1 MiB, since reading a pipe would never end. Errors do not name the file. */
export async function readDocument(path: string): Promise<{ fields: Fields; body: string }> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a plain file");
  if (stats.size > MAX_FILE_BYTES) throw new Error(`it has ${stats.size} bytes and the limit is ${MAX_FILE_BYTES}`);
  return parseDocument(await readFile(path));
}
