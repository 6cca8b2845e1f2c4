import { readFile, stat } from "node:fs/promises";
import { parse } from "yaml";
import { decodeText } from "../storage/text.js";

const MAX_FILE_BYTES = 1 << 20;
const MAX_FRONTMATTER_LENGTH = 64 << 10;

interface Document {
  /** The frontmatter, with its top-level keys in lower case. */
  fields: Record<string, unknown>;
  body: string;
}

function yamlEntries(text: string): [string, unknown][] | undefined {
  try {
    const value: unknown = parse(text, { logLevel: "error", uniqueKeys: false, prettyErrors: false });
    return typeof value === "object" && value !== null && !Array.isArray(value) ? Object.entries(value) : undefined;
  } catch {
    return undefined;
  }
}

/** One key and its lines. Prose with a colon or a bracket is no YAML, and is meant as text. */
function looseEntries(text: string): [string, unknown][] {
  const [, key, value = ""] = /^([\w-]+)[ \t]*:(.*)/s.exec(text) ?? [];
  if (!key) return [];
  const mended = `${key}: ${value.replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))}`;
  const lines = value.split("\n").map((line) => line.trim());
  return yamlEntries(mended) ?? [[key, lines.filter((line) => line !== "" && !line.startsWith("#")).join(" ")]];
}

/** A Markdown file with or without YAML frontmatter. Line ends become LF. */
export function parseDocument(bytes: Uint8Array): Document {
  const text = decodeText(bytes).replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8");
  const opening = /^\s*---[ \t]*(?=\n)/.exec(text)?.[0];
  if (!opening) return { fields: {}, body: text };
  const rest = text.slice(opening.length);
  const closing = /\n---[ \t]*(?:\n|$)/.exec(rest);
  if (!closing) throw new Error(`its frontmatter never ends. Close it with a line "---"`);
  if (closing.index > MAX_FRONTMATTER_LENGTH)
    throw new Error(`its frontmatter has ${closing.index} characters and the limit is ${MAX_FRONTMATTER_LENGTH}`);
  const head = rest.slice(0, closing.index + 1);
  const entries = yamlEntries(head) ?? head.split(/^(?=[\w-]+[ \t]*:)/m).flatMap(looseEntries);
  return {
    fields: Object.fromEntries(entries.map(([key, value]) => [key.toLowerCase(), value])),
    body: rest.slice(closing.index + closing[0].length),
  };
}

/** Plain files of at most 1 MiB only: reading a pipe would never end. The caller names the file in an error. */
export async function readDocument(path: string): Promise<Document> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error("it is not a plain file");
  if (stats.size > MAX_FILE_BYTES) throw new Error(`it has ${stats.size} bytes and the limit is ${MAX_FILE_BYTES}`);
  return parseDocument(await readFile(path));
}
