import { addExtension, Packr } from "msgpackr/index-no-eval";

const BOM = "\ufeff";
const BOM_BYTES = Buffer.from(BOM);

/** msgpackr drops the byte order mark that a long string starts with, so such a string travels as an extension. */
class Marked {
  constructor(readonly text: string) {}
}

addExtension({
  Class: Marked,
  type: 0x50,
  pack: ({ text }) => Buffer.from(text),
  unpack: (bytes) => Buffer.from(bytes).toString(),
});

/** Records stay off: with them, a process whose table differs would decode to the wrong keys in silence. */
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined], copyBuffers: true });

function keepMarks(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(BOM) ? new Marked(value) : value;
  if (Array.isArray(value)) return value.map(keepMarks);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, keepMarks(inner)]));
}

/** Takes what JSON can hold. */
export function pack(value: unknown): Buffer {
  const bytes = packr.pack(value);
  return bytes.includes(BOM_BYTES) ? packr.pack(keepMarks(value)) : bytes;
}

/** Throws on bytes that are not one whole value. */
export function unpack(bytes: Uint8Array): unknown {
  return packr.unpack(bytes);
}
