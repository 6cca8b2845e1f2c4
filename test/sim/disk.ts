import { basename, dirname } from "node:path";
import type { AppendFile, Disk } from "../../src/storage/disk.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

/** Longer than a checksum: whether a hole changes anything must not hang on a journal's random salt. */
const HOLE_BYTES = 32;

/** Blanks the parts of file names that the product takes from real randomness and the real date. */
export function withoutChance(text: string): string {
  return text.replace(/\.[0-9a-f]{16}\.tmp|-\d{8}T\w+(-\d+)?/g, "*");
}

class File {
  chunks: Buffer[] = [];
  /** What a power cut is sure to leave. */
  synced: Buffer[] = [];
  /** Zeros follow the chunks up to this length. */
  reserved = 0;
  syncedReserved = 0;

  read(): Buffer {
    const bytes = Buffer.concat(this.chunks);
    return bytes.length < this.reserved ? Buffer.concat([bytes], this.reserved) : bytes;
  }

  sync(): void {
    this.synced = [...this.chunks];
    this.syncedReserved = this.reserved;
  }
}

type Names = Map<string, File>;
/** One atomic change of a folder. */
type Renaming = { from?: string; to?: [string, File] };

function rename(names: Names, { from, to }: Renaming): void {
  if (from) names.delete(from);
  if (to) names.set(...to);
}

class Folder {
  names: Names = new Map();
  synced: Names = new Map();
  unsynced: Renaming[] = [];

  change(renaming: Renaming): void {
    rename(this.names, renaming);
    this.unsynced.push(renaming);
  }

  sync(): void {
    this.synced = new Map(this.names);
    this.unsynced = [];
  }
}

/** A file system that keeps no more promises than `Disk` makes. A kill leaves its cache alone; a power cut does not. */
export class SimDisk {
  private readonly folders = new Map<string, Folder>();

  constructor(private readonly stage: Stage) {}

  cutPower(): void {
    const { stage } = this;
    for (const folder of this.folders.values()) {
      for (const renaming of folder.unsynced) {
        if (stage.random.chance(0.5)) rename(folder.synced, renaming);
        else stage.count("unsynced name lost");
      }
      folder.names = folder.synced;
      folder.sync();
      for (const file of folder.names.values()) {
        file.chunks = this.remainsOf(file);
        if (file.reserved !== file.syncedReserved)
          file.reserved = stage.random.pick([file.reserved, file.syncedReserved]);
        if (file.reserved > 0) stage.count("power cut with reserved room");
        file.sync();
      }
    }
  }

  /** Each call waits before and after its effect, so a crash can fall on either side of it. */
  createPort(process: SimProcess): Disk {
    const { stage } = this;
    const { random } = stage;
    const wait = (): Promise<void> =>
      process.pause(stage.strikes("diskLags") ? random.spread(5, 900) : random.spread(0.02, 1));
    const log = (what: string, path: string): void =>
      stage.trace(() => `${process.name} disk ${what} ${withoutChance(path)}`);
    const failure = (): Error => {
      stage.count("failed write", process.name);
      return Object.assign(new Error("EIO: simulated"), { code: "EIO" });
    };
    const call = async <T>(what: string, path: string, effect: () => T, mayFail = true): Promise<T> => {
      await wait();
      log(what, path);
      if (mayFail && stage.strikes("diskFails")) throw failure();
      const result = effect();
      await wait();
      return result;
    };
    const fill = async (path: string, file: File, data: Uint8Array | string): Promise<void> => {
      const bytes = Buffer.from(data);
      const part = random.below(bytes.length);
      await wait();
      log(`write ${bytes.length} bytes`, path);
      file.chunks.push(bytes.subarray(0, part));
      await wait();
      if (stage.strikes("diskFails")) throw failure();
      file.chunks.push(bytes.subarray(part));
    };
    const appender = (path: string, file: File): AppendFile => ({
      async append(bytes) {
        await fill(path, file, bytes);
        await call("sync", path, () => file.sync());
      },
      async reserve(length) {
        for (const part of [random.below(length), length]) {
          await call(`reserve ${part}`, path, () => {
            file.reserved = Math.max(file.reserved, part);
          });
        }
      },
      async truncate(size) {
        await call(`cut to ${size}`, path, () => {
          const bytes = Buffer.concat(file.chunks);
          file.reserved = 0;
          if (bytes.length !== size) file.chunks = [Buffer.concat([bytes], size)];
        });
        await call("sync", path, () => file.sync());
      },
      close: wait,
    });
    return {
      read: (path) => call("read", path, () => this.find(path)?.read(), false),
      list: (path) => call("list", path, () => random.shuffled(this.folders.get(path)?.names.keys() ?? []), false),
      makeFolder: (path) => call("make", path, () => this.makeFolder(path)),
      openAppend: (path) => call("open", path, () => appender(path, this.create(path))),
      write: async (path, data, { sync }) => {
        const file = await call("create", path, () => Object.assign(this.create(path), { chunks: [], reserved: 0 }));
        await fill(path, file, data);
        if (sync) await call("sync", path, () => file.sync());
      },
      rename: (from, to) => call("rename to", to, () => this.rename(from, to)),
      remove: (path) =>
        call("remove", path, () => {
          if (this.find(path)) this.folderOf(path).change({ from: basename(path) });
        }),
      syncFolder: (path) => call("sync", path, () => this.folders.get(path)?.sync()),
    };
  }

  private remainsOf({ chunks, synced }: File): Buffer[] {
    const { random } = this.stage;
    if (synced.some((chunk, at) => chunk !== chunks[at])) return random.pick([chunks, synced]);
    const tail = Buffer.concat(chunks.slice(synced.length));
    if (tail.length === 0) return synced;
    const fate = random.pick(["kept", "lost", "torn", "holed"]);
    this.stage.count(`unsynced write ${fate}`);
    if (fate === "kept") return chunks;
    if (fate === "lost" || tail.length <= HOLE_BYTES) return synced;
    if (fate === "torn") return [...synced, tail.subarray(0, random.below(tail.length))];
    const start = random.pick([0, random.below(tail.length - HOLE_BYTES)]);
    return [...synced, tail.fill(0, start, random.pick([start + HOLE_BYTES, tail.length]))];
  }

  private makeFolder(path: string): void {
    if (!this.folders.has(path)) this.folders.set(path, new Folder());
  }

  private folderOf(path: string): Folder {
    const folder = this.folders.get(dirname(path));
    if (!folder) throw Object.assign(new Error(`ENOENT: ${path}`), { code: "ENOENT" });
    return folder;
  }

  private find(path: string): File | undefined {
    return this.folders.get(dirname(path))?.names.get(basename(path));
  }

  private create(path: string): File {
    const found = this.find(path);
    if (found) return found;
    const file = new File();
    this.folderOf(path).change({ to: [basename(path), file] });
    return file;
  }

  private rename(from: string, to: string): boolean {
    if (dirname(from) !== dirname(to)) this.stage.violate("a rename between folders is not simulated");
    const file = this.find(from);
    if (!file) return false;
    const replaced = basename(to) === "journal" ? this.find(to) : undefined;
    if (replaced && Buffer.concat(replaced.chunks).length > 2 ** 20) this.stage.count("compaction");
    if (to.endsWith(".new")) this.stage.count("parcel dropped");
    if (to.endsWith(".void")) this.stage.count("parcel recalled");
    this.folderOf(from).change({ from: basename(from), to: [basename(to), file] });
    return true;
  }
}
