/**
 * The bytes of a journal. Numbers are 32-bit big-endian.
 *
 *   header  "PMJOURNL" | version | salt (8) | CRC of the above
 *   record  FF 52 | salt (8) | serial | length | CRC of the body | CRC of the above | body | 0A
 *
 * Every version keeps the header's layout, so its CRC tells a newer journal from a damaged one.
 * After damage, records are found again by their first ten bytes. A body cannot pass for a record: UTF-8 text never
 * holds FF, the salt is random for each file, and a quoted copy of a real record has a serial that is already past.
 * The closing byte is not zero, so a record that ends in zero was not written to its end.
 * A journal that is in use may end in zeros up to a multiple of 4,096 bytes. They are room for the next records.
 */
import { crc32 } from "node:zlib";

export const FORMAT_VERSION = 1;
export const SALT_BYTES = 8;
export const BLOCK_BYTES = 4096;

const MAGIC = Buffer.from("PMJOURNL");
const HEADER = { version: 8, salt: 12, crc: 20, bytes: 24 };
const MARK = Buffer.from([0xff, 0x52]);
const HEAD = { salt: 2, serial: 10, length: 14, bodyCrc: 18, crc: 22, bytes: 26 };
const CLOSING_BYTE = 0x0a;

type Reading =
  | { kind: "empty" }
  | { kind: "newer"; version: number }
  | { kind: "damaged"; records: Buffer[] }
  /** Good up to `size`. A tail is `suspect` when it has the length of a whole record, which may have been durable. */
  | { kind: "sound"; records: Buffer[]; salt: Buffer; size: number; tail: "none" | "torn" | "suspect" };

export function encodeHeader(salt: Buffer, version: number = FORMAT_VERSION): Buffer {
  const header = Buffer.alloc(HEADER.bytes);
  header.set(MAGIC);
  header.writeUInt32BE(version, HEADER.version);
  header.set(salt, HEADER.salt);
  header.writeUInt32BE(crc32(header.subarray(0, HEADER.crc)), HEADER.crc);
  return header;
}

export function encodeRecord(salt: Buffer, serial: number, body: Uint8Array): Buffer {
  const record = Buffer.allocUnsafe(HEAD.bytes + body.length + 1);
  record.set(MARK);
  record.set(salt, HEAD.salt);
  record.writeUInt32BE(serial, HEAD.serial);
  record.writeUInt32BE(body.length, HEAD.length);
  record.writeUInt32BE(crc32(body), HEAD.bodyCrc);
  record.writeUInt32BE(crc32(record.subarray(0, HEAD.crc)), HEAD.crc);
  record.set(body, HEAD.bytes);
  record[record.length - 1] = CLOSING_BYTE;
  return record;
}

interface Head {
  start: number;
  /** May lie past the end of the file. */
  end: number;
  salt: Buffer;
  serial: number;
  bodyCrc: number;
}

function readHead(file: Buffer, start: number): Head | undefined {
  const head = file.subarray(start, start + HEAD.bytes);
  if (head.length < HEAD.bytes || crc32(head.subarray(0, HEAD.crc)) !== head.readUInt32BE(HEAD.crc)) return undefined;
  return {
    start,
    end: start + HEAD.bytes + head.readUInt32BE(HEAD.length) + 1,
    salt: head.subarray(HEAD.salt, HEAD.serial),
    serial: head.readUInt32BE(HEAD.serial),
    bodyCrc: head.readUInt32BE(HEAD.bodyCrc),
  };
}

function readBody(file: Buffer, head: Head): Buffer {
  return file.subarray(head.start + HEAD.bytes, head.end - 1);
}

/** The intact records with this salt in rising order or, given no salt, all that look intact. */
function findRecords(file: Buffer, salt?: Buffer): Head[] {
  const marker = salt ? Buffer.concat([MARK, salt]) : MARK;
  const found: Head[] = [];
  // A bad body is searched too, as bytes may be missing from it. The allowance keeps that linear.
  let allowance = 2 * file.length;
  let lastSerial = -1;
  for (let at = file.indexOf(marker); at !== -1; ) {
    const head = readHead(file, at);
    let next = at + 1;
    if (head && head.end <= file.length && head.serial > lastSerial) {
      if (crc32(readBody(file, head)) === head.bodyCrc) {
        found.push(head);
        if (salt) lastSerial = head.serial;
        next = head.end - 1;
      } else {
        allowance -= head.end - at;
        if (allowance < 0) next = head.end;
      }
    }
    at = file.indexOf(marker, next);
  }
  return found;
}

/** Without a header, the salt comes from a record that lies inside no other: the first, or else the last. */
function salvageHeadless(file: Buffer): Buffer[] {
  const sample = readHead(file, HEADER.bytes) ?? findRecords(file).at(-1);
  return sample ? findRecords(file, sample.salt).map((head) => readBody(file, head)) : [];
}

function judgeTail(file: Buffer, size: number): "none" | "torn" | "suspect" | "damaged" {
  if (size === file.length) return "none";
  // A power cut can leave the file's new length on disk with zeros for data.
  let written = file.length;
  while (written > size && file[written - 1] === 0) written--;
  if (written === size && file.length % BLOCK_BYTES === 0) return "none";
  const head = readHead(file, size);
  if (!head) return written - size < HEAD.bytes ? "torn" : "damaged";
  if (written >= head.end) return "damaged";
  return file.length < head.end ? "torn" : "suspect";
}

/** The records returned are views of `file`: no length read from it is ever allocated. */
export function readJournal(file: Buffer): Reading {
  const hasHeader =
    file.length >= HEADER.bytes &&
    file.subarray(0, MAGIC.length).equals(MAGIC) &&
    crc32(file.subarray(0, HEADER.crc)) === file.readUInt32BE(HEADER.crc);
  if (!hasHeader) {
    return file.length <= HEADER.bytes ? { kind: "empty" } : { kind: "damaged", records: salvageHeadless(file) };
  }
  const version = file.readUInt32BE(HEADER.version);
  if (version > FORMAT_VERSION) return { kind: "newer", version };

  const salt = Buffer.from(file.subarray(HEADER.salt, HEADER.crc));
  const heads = findRecords(file, salt);
  const records = heads.map((head) => readBody(file, head));
  const unbroken = heads.every((head, i) => head.serial === i && head.start === (heads[i - 1]?.end ?? HEADER.bytes));
  const size = heads.at(-1)?.end ?? HEADER.bytes;
  const tail = unbroken ? judgeTail(file, size) : "damaged";
  return tail === "damaged" ? { kind: "damaged", records } : { kind: "sound", records, salt, size, tail };
}
