/** Values as MessagePack bytes. */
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

/** One byte can stand for a map that takes 64 in memory, so a large packet may hold only so many maps and lists. */
const MAX_OBJECTS = 100_000;
/** The bytes that follow each type from C0 to DF: a number's value, or the length of anything else. */
const OPERAND_BYTES = [0, 0, 0, 0, 1, 2, 4, 1, 2, 4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4];

function checkCost(bytes: Buffer): void {
  let objects = 0;
  for (let at = 0; at < bytes.length; ) {
    const type = bytes.readUInt8(at++);
    if (type < 0x80 || type >= 0xe0) continue;
    if (type < 0xa0) objects++;
    else if (type < 0xc0) at += type - 0xa0;
    else {
      const width = OPERAND_BYTES[type - 0xc0] ?? 0;
      const isSized = (type >= 0xc4 && type <= 0xc9) || (type >= 0xd9 && type <= 0xdb);
      const isFixedExtension = type >= 0xd4 && type <= 0xd8;
      const length = isSized ? bytes.readUIntBE(at, width) : isFixedExtension ? 1 << (type - 0xd4) : 0;
      at += width;
      // msgpackr's own extensions change what the bytes after them mean. Type 0 is its `undefined`.
      if (isFixedExtension || (type >= 0xc7 && type <= 0xc9)) {
        const extension = bytes.readUInt8(at++);
        if (extension !== 0x50 && extension !== 0) throw new RangeError(`unknown extension ${extension}`);
      }
      if (type >= 0xdc || (type >= 0xc4 && type <= 0xc6)) objects++;
      at += length;
    }
    if (objects > MAX_OBJECTS) throw new RangeError(`more than ${MAX_OBJECTS} maps and lists`);
  }
}

/** Throws on bytes that are not one whole value, or whose value would take far more memory than they do. */
export function unpack(bytes: Buffer): unknown {
  if (bytes.length > MAX_OBJECTS) checkCost(bytes);
  return packr.unpack(bytes);
}
