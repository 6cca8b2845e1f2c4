import { randomBytes } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { ignore } from "../util/errors.js";
import { moveIntoPlace, writeAtomic } from "./atomic-file.js";
import type { AppendFile, Disk } from "./disk.js";
import { BLOCK_BYTES, encodeHeader, encodeRecord, FORMAT_VERSION, readJournal, SALT_BYTES } from "./journal-format.js";

/** A journal reserves as much room as it has filled since it was opened, within these bounds. */
const ROOM_BYTES = { least: 2 * BLOCK_BYTES, most: 64 * BLOCK_BYTES };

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
