import { makePrintable } from "../../../util/text.js";
import type { Spool } from "./spool.js";

const ESC = "\x1b";
const BELL = "\x07";
const ESCAPE = new RegExp(
  `${ESC}(?:\\[[0-?]{0,64}[ -/]{0,4}[@-~]|\\][^${BELL}${ESC}\\n]{0,2048}(?:${BELL}|${ESC}\\\\)|[ -/]{0,4}[0-Z\\\\^-~])`,
  "g",
);
const OPEN_ESCAPE = new RegExp(`${ESC}(?:\\[[0-?]{0,64}|\\][^${BELL}${ESC}\\n]{0,250}${ESC}?|[ -/])?$`);
const HEAD_SHARE = 0.2;

/** How many bytes at the end begin a character or a terminal escape whose rest has not come yet. */
export function countUnfinishedBytes(bytes: Buffer): number {
  const open = OPEN_ESCAPE.exec(bytes.subarray(-256).toString("latin1"));
  if (open) return open[0].length;
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (byte < 0x80 || byte > 0xf4) return 0;
    if (byte >= 0xc0) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? back : 0;
  }
  return 0;
}

/** Without terminal escapes. A carriage return ends a line, and other control and broken bytes become visible marks. */
export function toReadable(bytes: Buffer): string {
  return makePrintable(bytes.toString().replace(ESCAPE, "").replace(/\r\n?/g, "\n"));
}

/** For bytes that may begin in the middle of a character. */
export function fromWholeCharacter(bytes: Buffer): Buffer {
  let start = 0;
  while (start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return bytes.subarray(start);
}

async function cutTo(most: number, spool: Spool, from: number, to: number): Promise<string> {
  const headEnd = to - from <= most ? to : from + Math.floor(most * HEAD_SHARE);
  const head = await spool.read(from, headEnd);
  if (headEnd === to && head.from === from) return toReadable(head.bytes);
  const start =
    head.from === from ? head.bytes.subarray(0, head.bytes.length - countUnfinishedBytes(head.bytes)) : undefined;
  const shown = start?.length ?? 0;
  const end = fromWholeCharacter((await spool.read(Math.max(from + shown, to - most + shown), to)).bytes);
  const gap = `[… ${to - from - shown - end.length} bytes left out. job_output with output_path exports what is kept …]`;
  return `${start ? `${toReadable(start)}\n` : ""}${gap}\n${toReadable(end)}`;
}

/** A stretch of output, or its start and end, in at most `limit` bytes of JSON. */
export async function readExcerpt(spool: Spool, from: number, to: number, limit: number): Promise<string> {
  for (let most = limit; ; ) {
    const text = await cutTo(most, spool, from, to);
    const size = Buffer.byteLength(JSON.stringify(text));
    if (size <= limit) return text;
    most = Math.floor((Math.min(most, to - from) * limit * 0.95) / size);
  }
}

export async function readLastLines(spool: Spool, lines: number, bytes: number): Promise<string> {
  const stretch = await spool.read(Math.max(0, spool.size - bytes), spool.size);
  return toReadable(fromWholeCharacter(stretch.bytes)).trimEnd().split("\n").slice(-lines).join("\n");
}
