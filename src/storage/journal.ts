import { randomBytes } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { ignore } from "../util/errors.js";
import { moveIntoPlace, writeAtomic } from "./atomic-file.js";
import type { AppendFile, Disk } from "./disk.js";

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

export const FORMAT_VERSION = 1;
export const SALT_BYTES = 8;

const MAGIC = Buffer.from("PMJOURNL");
const HEADER = { version: 8, salt: 12, crc: 20, bytes: 24 };
const MARK = Buffer.from([0xff, 0x52]);
const HEAD = { salt: 2, serial: 10, length: 14, bodyCrc: 18, crc: 22, bytes: 26 };
const CLOSING_BYTE = 0x0a;

const BLOCK_BYTES = 4096;
/** A journal reserves as much room as it has filled since it was opened, within these bounds. */
const ROOM_BYTES = { least: 2 * BLOCK_BYTES, most: 64 * BLOCK_BYTES };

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

export type JournalLoss = { kind: "torn" } | { kind: "damaged"; keptAt: string };

export class NewerJournalError extends Error {
  override readonly name = "NewerJournalError";

  constructor(path: string, version: number) {
    super(
      `${path} has format ${version} and this peermesh reads up to ${FORMAT_VERSION}. Upgrade peermesh to open it.`,
    );
  }
}

/** What of the file counts. Bytes past `size` belong to an append that failed. */
interface Extent {
  salt: Buffer;
  size: number;
  count: number;
}

function toSnapshotPath(path: string): string {
  // One writer needs one name, so crashes cannot pile snapshots up.
  return join(dirname(path), `.${basename(path)}.tmp`);
}

/** Swaps in a file of just these records, or fails with the old one in place. The caller syncs the folder. */
async function rewrite(path: string, disk: Disk, records: Uint8Array[]): Promise<Extent> {
  const salt = randomBytes(SALT_BYTES);
  const bytes = Buffer.concat([encodeHeader(salt), ...records.map((record, i) => encodeRecord(salt, i, record))]);
  const temp = toSnapshotPath(path);
  try {
    await disk.write(temp, bytes, { sync: true });
    await moveIntoPlace(disk, temp, path);
  } catch (error) {
    await disk.remove(temp).catch(ignore("the next open removes it"));
    throw error;
  }
  return { salt, size: bytes.length, count: records.length };
}

async function keepCopy(path: string, disk: Disk, bytes: Buffer): Promise<string> {
  const taken = new Set(await disk.list(dirname(path)));
  const stem = `${path}.damaged-${new Date().toISOString().replace(/[-:.]/g, "")}`;
  let copy = stem;
  for (let n = 2; taken.has(basename(copy)); n++) copy = `${stem}-${n}`;
  await writeAtomic(copy, bytes, { disk });
  return copy;
}

/** An append-only file of opaque records. Its user is the only writer, and makes one call at a time. */
export class Journal {
  private file: AppendFile | undefined;
  private mustCut = false;
  private mustSyncFolder = true;
  private closed = false;
  private appendedBytes = 0;
  /** Where the reserved room ends. */
  private reserved = 0;

  private constructor(
    private readonly path: string,
    private readonly disk: Disk,
    private extent: Extent,
  ) {}

  /** Creates or repairs the file; its folder must exist. Every record returned is durable. */
  static async open(path: string, disk: Disk): Promise<{ journal: Journal; records: Buffer[]; loss?: JournalLoss }> {
    const bytes = (await disk.read(path)) ?? Buffer.alloc(0);
    const reading = readJournal(bytes);
    if (reading.kind === "newer") throw new NewerJournalError(path, reading.version);

    const records = reading.kind === "empty" ? [] : reading.records;
    let loss: JournalLoss | undefined;
    let journal: Journal;
    if (reading.kind === "sound") {
      await disk.remove(toSnapshotPath(path));
      if (reading.tail === "suspect") await keepCopy(path, disk, bytes);
      if (reading.tail !== "none") loss = { kind: "torn" };
      journal = new Journal(path, disk, { salt: reading.salt, size: reading.size, count: records.length });
      // The cut also syncs: a killed writer's last record may be readable and not yet durable.
      journal.mustCut = true;
    } else {
      if (reading.kind === "damaged") loss = { kind: "damaged", keptAt: await keepCopy(path, disk, bytes) };
      journal = new Journal(path, disk, await rewrite(path, disk, records));
    }
    try {
      await journal.settle();
    } catch (error) {
      await journal.closeFile().catch(ignore("the first error is thrown"));
      throw error;
    }
    return loss ? { journal, records, loss } : { journal, records };
  }

  /** In bytes. */
  get size(): number {
    return this.extent.size;
  }

  /** The record of a failed append could not be cut off, so the next open may find it. */
  get isInDoubt(): boolean {
    return this.mustCut;
  }

  /** Resolves once the record is durable. After a failure the record is cut off again, and later appends work. */
  async append(record: Uint8Array): Promise<void> {
    this.assertOpen();
    const file = await this.settle();
    const bytes = encodeRecord(this.extent.salt, this.extent.count, record);
    if (this.extent.size + bytes.length > this.reserved) await this.reserve(file, bytes.length);
    try {
      await file.append(bytes);
    } catch (error) {
      this.mustCut = true;
      await this.settle().catch(ignore("`isInDoubt` tells, and the next append tries again"));
      throw error;
    }
    this.extent.size += bytes.length;
    this.extent.count += 1;
    this.appendedBytes += bytes.length;
  }

  /**
   * Compaction: `records` must mean the same as those they replace. After a crash or a failure the file holds
   * all of the old or all of the new, and later appends work.
   */
  async replace(records: Uint8Array[]): Promise<void> {
    this.assertOpen();
    this.extent = await rewrite(this.path, this.disk, records);
    this.reserved = 0;
    this.mustCut = false;
    this.mustSyncFolder = true;
    await this.closeFile().catch(ignore("that file was replaced"));
    await this.settle();
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    try {
      // A record whose append was refused must not come back at the next open.
      if (this.mustCut) await this.settle();
      // An earlier release takes unused room for a torn record.
      if (this.reserved > this.extent.size) await this.file?.truncate(this.extent.size);
    } finally {
      await this.closeFile();
    }
  }

  /** Room is worth its own write only if several records of this size fit in. */
  private async reserve(file: AppendFile, recordBytes: number): Promise<void> {
    const room = Math.min(this.appendedBytes, ROOM_BYTES.most);
    if (room < Math.max(ROOM_BYTES.least, 4 * recordBytes)) return;
    this.reserved = Math.ceil((this.extent.size + room) / BLOCK_BYTES) * BLOCK_BYTES;
    await file.reserve(this.reserved).catch(ignore("an append works without room, and reports a disk that fails"));
  }

  /** Finishes whatever must be durable before the next append. A step that fails is tried again next time. */
  private async settle(): Promise<AppendFile> {
    this.file ??= await this.disk.openAppend(this.path);
    if (this.mustCut) {
      await this.file.truncate(this.extent.size);
      this.reserved = 0;
    }
    this.mustCut = false;
    if (this.mustSyncFolder) await this.disk.syncFolder(dirname(this.path));
    this.mustSyncFolder = false;
    return this.file;
  }

  private async closeFile(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    await file?.close();
  }

  private assertOpen(): void {
    if (this.closed) throw new Error(`the journal ${this.path} is closed`);
  }
}
