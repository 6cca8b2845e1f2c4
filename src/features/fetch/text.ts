import { TextDecoder } from "node:util";
import type { Download } from "./request.js";

const SNIFFED_BYTES = 2048;
const HTML_TYPE = /^(text\/html|application\/xhtml\+xml)$/;
const BINARY_TYPE = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip|wasm)$/;
const MARKS = { efbbbf: "utf-8", fffe: "utf-16le", feff: "utf-16be" };
/** Bytes 0x80 to 0x9f of windows-1252, which some releases of Node decode as control characters. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

export interface PageText {
  text: string;
  notes: string[];
}

export function parseMediaType({ contentType }: Download): string {
  return contentType.replace(/;.*/s, "").trim().toLowerCase().slice(0, 100);
}

function decode(body: Buffer, charset: string, stream: boolean): string {
  const decoder = new TextDecoder(charset);
  const text = decoder.decode(body, { stream });
  if (decoder.encoding !== "windows-1252") return text;
  return text.replace(/[\x80-\x9f]/g, (control) => WINDOWS_1252.charAt(control.charCodeAt(0) - 0x80));
}

/** Returns undefined for binary content. The charset comes from a byte order mark, the header, or the document. */
export function decodeBody(page: Download): (PageText & { isHtml: boolean }) | undefined {
  const { body, contentType, cut } = page;
  const type = parseMediaType(page);
  if (BINARY_TYPE.test(type)) return undefined;
  const start = body.toString("latin1", 0, SNIFFED_BYTES);
  const isHtml = HTML_TYPE.test(type) || (!type && /^\s*<(!doctype html|html|head|body)\b/i.test(start));
  const own = isHtml ? /<meta[^>]+charset\s*=\s*["']?([\w:.-]+)/i : /^<\?xml[^>]+encoding=["']([\w:.-]+)/;
  const charset =
    Object.entries(MARKS).find(([mark]) => body.toString("hex", 0, 3).startsWith(mark))?.[1] ??
    /charset\s*=\s*["']?([\w:.-]{1,40})/i.exec(contentType)?.[1] ??
    own.exec(start)?.[1]?.replace(/^utf-16.*/i, "utf-8") ??
    "utf-8";
  const notes: string[] = [];
  let text: string;
  try {
    text = decode(body, charset, cut !== undefined);
  } catch {
    notes.push(`The charset "${charset}" is not known here, so the text was read as UTF-8.`);
    text = body.toString();
  }
  if (text.slice(0, SNIFFED_BYTES).includes("\0")) return undefined;
  if (text.includes("\ufffd")) notes.push("\ufffd stands for bytes that could not be decoded.");
  return { text, isHtml, notes };
}
