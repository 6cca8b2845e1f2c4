import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import { ignore } from "../util/errors.js";
import { type Disk, disk as realDisk } from "./disk.js";

interface AtomicOptions {
  disk?: Disk;
  /** Whether the file and its name must survive a power cut. Default true. */
  sync?: boolean;
  /** Default 0600. */
  mode?: number;
  /** Where the file is built, on the same file system. Default: beside it. */
  temp?: string;
}

/** Readers see the old file or the whole new one. Code that lists the folder must skip `.*.tmp` files. */
export async function writeAtomic(path: string, data: Uint8Array | string, options: AtomicOptions = {}): Promise<void> {
  const { disk = realDisk, sync = true, mode } = options;
  const folder = dirname(path);
  const temp = options.temp ?? join(folder, `.${randomBytes(8).toString("hex")}.tmp`);
  try {
    await disk.write(temp, data, { sync, mode });
    await moveIntoPlace(disk, temp, path);
  } catch (error) {
    await disk.remove(temp).catch(ignore("the first error is the one to report"));
    throw error;
  }
  if (sync) await disk.syncFolder(folder);
}

/** Renames `temp` to `path`, and throws if `temp` is missing. */
export async function moveIntoPlace(disk: Disk, temp: string, path: string): Promise<void> {
  if (await disk.rename(temp, path)) return;
  throw Object.assign(new Error(`cannot write ${path}: its temporary file was removed meanwhile. Try again.`), {
    code: "ENOENT",
  });
}
