import { type FileHandle, mkdir, open, unlink } from "node:fs/promises";
import { join } from "node:path";
import { Serial } from "../../../util/async.js";
import { errorText, ignore } from "../../../util/errors.js";
import { nonce } from "../../../util/ids.js";

const SPOOL_BYTES = 64 * 1024 * 1024;
const RECENT_BYTES = 64 * 1024;
const COPY_BYTES = 256 * 1024;

interface Slice {
  /** Later than was asked for, if the bytes before it are no longer kept. */
  from: number;
  bytes: Buffer;
}

/**
 * Keeps the latest part of a stream. Short output stays in memory. Longer output goes to a file that is used as a ring
 * buffer. The file is unlinked at once, so the system frees it even if this process crashes.
 */
export class Spool {
  /** Bytes added so far. */
  size = 0;
  /** Why the disk failed. From then on only the part in memory is kept. */
  fault: string | undefined;
  readonly #serial = new Serial();
  readonly #recent = Buffer.alloc(RECENT_BYTES);
  #stored = 0;
  #file: FileHandle | undefined;
  #isClosed = false;

  constructor(private readonly folder: string) {}

  /** Never rejects. */
  add(chunk: Buffer): Promise<void> {
    this.size += chunk.length;
    return this.#serial.run(async () => {
      if (this.#stored + chunk.length > RECENT_BYTES && !this.fault && !this.#isClosed)
        await this.spill(chunk).catch((error: unknown) => {
          this.fault = errorText(error);
          return this.dropFile();
        });
      const last = chunk.subarray(-RECENT_BYTES);
      this.#recent.copyWithin(0, last.length).set(last, RECENT_BYTES - last.length);
      this.#stored += chunk.length;
    });
  }

  read(from: number, to: number): Promise<Slice> {
    return this.#serial.run(() => this.fetch(from, to));
  }

  /** Copies all kept output while the stream waits. Returns its size, and how many earlier bytes were dropped. */
  copyTo(target: FileHandle): Promise<{ bytes: number; dropped: number }> {
    return this.#serial.run(async () => {
      const dropped = this.oldest;
      for (let at = dropped; at < this.#stored; at += COPY_BYTES)
        await target.writeFile((await this.fetch(at, Math.min(at + COPY_BYTES, this.#stored))).bytes);
      return { bytes: this.#stored - dropped, dropped };
    });
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#serial.run(() => this.dropFile());
  }

  private get oldest(): number {
    return Math.max(0, this.#stored - (this.#file ? SPOOL_BYTES : RECENT_BYTES));
  }

  private inMemory(from: number, to: number): Buffer {
    return this.#recent.subarray(RECENT_BYTES - (this.#stored - from), RECENT_BYTES - (this.#stored - to));
  }

  private async fetch(wanted: number, to: number): Promise<Slice> {
    const from = Math.max(wanted, this.oldest);
    if (from >= to) return { from, bytes: Buffer.alloc(0) };
    if (!this.#file || from >= this.#stored - RECENT_BYTES)
      return { from, bytes: Buffer.from(this.inMemory(from, to)) };
    const bytes = Buffer.allocUnsafe(to - from);
    for (let done = 0; done < bytes.length; ) {
      const at = (from + done) % SPOOL_BYTES;
      const { bytesRead } = await this.#file.read(bytes, done, Math.min(bytes.length - done, SPOOL_BYTES - at), at);
      if (bytesRead === 0) throw new Error("the job's output on disk is shorter than what was written.");
      done += bytesRead;
    }
    return { from, bytes };
  }

  private async spill(chunk: Buffer): Promise<void> {
    if (!this.#file) {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      const path = join(this.folder, `spool-${nonce()}`);
      this.#file = await open(path, "wx+", 0o600);
      await unlink(path);
      await writeRing(this.#file, this.inMemory(0, this.#stored), 0);
    }
    await writeRing(this.#file, chunk, this.#stored);
  }

  private async dropFile(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    await file?.close().catch(ignore("the file is unlinked, and its content is no longer needed"));
  }
}

async function writeRing(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    const at = (position + done) % SPOOL_BYTES;
    done += (await file.write(bytes, done, Math.min(bytes.length - done, SPOOL_BYTES - at), at)).bytesWritten;
  }
}
