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
