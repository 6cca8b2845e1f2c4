/** Text measured in a terminal's cells. It must hold no control characters. */
import stringWidth from "string-width";

export type Style = "title" | "faint" | "alert" | "warning" | "good" | "chosen";
export interface Span {
  text: string;
  style?: Style;
}
export type Line = Span[];

const graphemes = new Intl.Segmenter();

/** string-width takes long over anything but ASCII, and each picture measures the same texts again. */
const widths = new Map<string, number>();
const REMEMBERED_WIDTHS = 10_000;

export function measure(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  let width = widths.get(text);
  if (width !== undefined) return width;
  const parts = Array.from(graphemes.segment(text), ({ segment }) => segment);
  width = parts.length > 1 ? parts.reduce((sum, part) => sum + measure(part), 0) : stringWidth(text);
  if (widths.size >= REMEMBERED_WIDTHS) widths.clear();
  widths.set(text, width);
  return width;
}

export function toLine(text: string, style?: Style): Line {
  return [{ text, style }];
}

export function truncate(text: string, columns: number): string {
  if (measure(text) <= columns) return text;
  let width = 0;
  for (const { segment, index } of graphemes.segment(text)) {
    width += measure(segment);
    if (width >= columns) return columns > 0 ? `${text.slice(0, index)}…` : "";
  }
  return text;
}

export function pad(text: string, columns: number, side: "start" | "end" = "end"): string {
  const cut = truncate(text, columns);
  const space = " ".repeat(Math.max(columns - measure(cut), 0));
  return side === "end" ? cut + space : space + cut;
}

export function truncateLine(line: Line, columns: number): Line {
  let room = columns;
  return line.map(({ text, style }) => {
    const cut = truncate(text, room);
    room = cut === text ? room - measure(cut) : 0;
    return { text: cut, style };
  });
}

/** Breaks one line at spaces, and inside a word only if that is wider than a line. */
export function wrap(text: string, columns: number): string[] {
  const lines: string[] = [];
  let line = "";
  let width = 0;
  for (const { segment } of graphemes.segment(text.replaceAll("\t", "    "))) {
    const size = measure(segment);
    if (width + size > columns && line !== "") {
      const space = segment === " " ? line.length : line.lastIndexOf(" ");
      lines.push(space > 0 ? line.slice(0, space) : line);
      line = space > 0 ? line.slice(space + 1) : "";
      width = measure(line);
      if (segment === " ") continue;
    }
    line += segment;
    width += size;
  }
  return [...lines, line];
}

export function dropLastCharacter(text: string): string {
  return text.slice(0, graphemes.segment(text).containing(text.length - 1)?.index);
}
