import { createHash } from "node:crypto";

const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu;

/** Text that a terminal will only print: control and direction characters become visible marks. */
export function makePrintable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

export function toOneLine(text: string, most = 200): string {
  const characters = [
    ...makePrintable(text.slice(0, most * 4))
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}

/** Marks each line as quoted, so that none can pass for one of ours. */
export function quoteLines(text: string, indent = ""): string {
  return makePrintable(text).replace(/^/gm, `${indent}│ `);
}

/** An upper bound: most scripts from U+1100 on are wide, and so are emoji. */
function estimateWidth(character: string): number {
  if (character === "\t") return 8;
  return character.charCodeAt(0) >= 0x1100 || character.includes("\ufe0f") ? 2 : 1;
}

/** Breaks after a space where it can. Only line breaks are added. */
function wrapLine(line: string, columns: number): string[] {
  const lines: string[] = [];
  let [start, width, afterSpace, wordWidth] = [0, 0, 0, 0];
  for (const { 0: character, index } of line.matchAll(/.\p{M}*/gu)) {
    const own = estimateWidth(character);
    while (width + own > columns && index > start) {
      const end = afterSpace > start ? afterSpace : index;
      lines.push(line.slice(start, end));
      if (end === index) wordWidth = 0;
      [start, width] = [end, wordWidth];
    }
    width += own;
    wordWidth += own;
    if (character === " ") [afterSpace, wordWidth] = [index + 1, 0];
  }
  return [...lines, line.slice(start)];
}

/** The room for a message in OpenCode's transcript at 80 columns, and beside the sidebar at its narrowest. */
const TRANSCRIPT_COLUMNS = 70;

/** Like `quoteLines`, for a screen. It breaks long lines itself, because a line that the screen wraps has no mark. */
export function quoteWrapped(text: string, indent = "", columns = TRANSCRIPT_COLUMNS): string {
  const lines = makePrintable(text).split("\n");
  return quoteLines(lines.flatMap((line) => wrapLine(line, columns - indent.length - 2)).join("\n"), indent);
}

export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A fingerprint of some texts, in `length` hex digits. */
export function digest(length: number, ...parts: string[]): string {
  return createHash("sha256").update(parts.join("\0")).digest("hex").slice(0, length);
}

/** The longest start of `text` that has at most `bytes` bytes in UTF-8. */
export function cutToBytes(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}
