/** Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark. Throws rather than replace a byte. */
export function decodeText(bytes: Uint8Array): string {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`it is not ${encoding.toUpperCase()} text. Save it as UTF-8`);
  }
}

/** Encodes `text` as `original` was encoded, its byte order mark included. */
export function encodeLike(text: string, original: Uint8Array | undefined): Buffer {
  const mark = Buffer.from(original?.subarray(0, 3) ?? []).toString("hex");
  if (mark.startsWith("fffe")) return Buffer.from(`\ufeff${text}`, "utf16le");
  if (mark.startsWith("feff")) return Buffer.from(`\ufeff${text}`, "utf16le").swap16();
  return Buffer.from(mark === "efbbbf" ? `\ufeff${text}` : text);
}
