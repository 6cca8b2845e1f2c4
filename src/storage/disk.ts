import { close, constants, open as openFd, read as readFd, readFile, write } from "node:fs";
import { mkdir, open, readdir, rename, unlink } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { errorCode, explainFullDisk, ignore, tolerate } from "../util/errors.js";
import { flushDriveCache } from "./drive-cache.js";

export interface AppendFile {
  /** Resolves once the bytes are durable. After a failure, any first part of them may be in the file. */
  append(bytes: Uint8Array): Promise<void>;
  /**
   * Fills the file with zeros up to `length`, and later appends write over them. An append that does not change the
   * file's length is synced sooner. After a failure, any first part of the zeros may be in the file.
   */
  reserve(length: number): Promise<void>;
  /** Cuts the file to `size`, and resolves once what remains is durable. */
  truncate(size: number): Promise<void>;
  close(): Promise<void>;
}

/** A file's name (new, renamed or removed) is durable only after `syncFolder`. */
export interface Disk {
  /** Undefined if the file is missing. */
  read(path: string): Promise<Buffer | undefined>;
  /** Names in no set order; none if the folder is missing. */
  list(folder: string): Promise<string[]>;
  /** Makes missing parents too. New folders are 0700 and durable. */
  makeFolder(path: string): Promise<void>;
  /** Creates the file, 0600, if it is missing. */
  openAppend(path: string): Promise<AppendFile>;
  /** Not atomic. A given `mode` is set whatever the umask; without one a new file is 0600. */
  write(path: string, data: Uint8Array | string, options: { sync: boolean; mode?: number }): Promise<void>;
  /** False if `from` is missing, or the folder of `to`. */
  rename(from: string, to: string): Promise<boolean>;
  /** Removes a file. A missing one is fine. */
  remove(path: string): Promise<void>;
  syncFolder(path: string): Promise<void>;
}

// O_DSYNC makes a durable append one trip to the thread pool. On macOS it does not flush the drive's cache.
const SYNC_ON_WRITE = process.platform === "linux" ? (constants.O_DSYNC ?? 0) : 0;

const SHORT_LINE_BYTES = 1024;
const NEWLINE = 0x0a;

function writeFrom(fd: number, bytes: Uint8Array, offset: number, position: number): Promise<number> {
  return new Promise((done, fail) => {
    write(fd, bytes, offset, bytes.length - offset, position, (error, count) => (error ? fail(error) : done(count)));
  });
}

/** The callback form needs no FileHandle, which costs more than reading a small file does. */
function read(path: string): Promise<Buffer | undefined> {
  return new Promise((done, fail) => {
    readFile(path, (error, bytes) => (error && error.code !== "ENOENT" ? fail(error) : done(bytes)));
  });
}

/**
 * The text of a file that is meant to be one short line, in two waits for the thread pool instead of four. A first
 * read that does not give a whole line is not trusted. Undefined if the file is missing.
 */
export function readLineFile(path: string): Promise<string | undefined> {
  return new Promise((done, fail) => {
    openFd(path, "r", (refusal, fd) => {
      if (refusal) return refusal.code === "ENOENT" ? done(undefined) : fail(refusal);
      const buffer = Buffer.allocUnsafe(SHORT_LINE_BYTES);
      readFd(fd, buffer, 0, buffer.length, 0, (error, count) => {
        close(fd, ignore("the file was only read"));
        if (error) fail(error);
        else if (count < buffer.length && buffer[count - 1] === NEWLINE) done(buffer.toString("utf8", 0, count));
        else done(read(path).then((bytes) => bytes?.toString()));
      });
    });
  });
}

async function openAppend(path: string): Promise<AppendFile> {
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT | SYNC_ON_WRITE, 0o600);
  const syncData = (): Promise<void> => file.datasync().then(() => flushDriveCache(file.fd));
  const stats = await file.stat().catch((error: unknown) => file.close().then(() => Promise.reject(error)));
  let end = stats.size;
  return {
    async append(bytes) {
      for (let offset = 0; offset < bytes.length; ) offset += await writeFrom(file.fd, bytes, offset, end + offset);
      end += bytes.length;
      if (!SYNC_ON_WRITE) await syncData();
    },
    async reserve(length) {
      const zeros = Buffer.alloc(length - end);
      for (let offset = 0; offset < zeros.length; ) offset += await writeFrom(file.fd, zeros, offset, end + offset);
    },
    async truncate(size) {
      await file.truncate(size);
      end = size;
      await syncData();
    },
    close: () => file.close(),
  };
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r");
  try {
    // Some file systems cannot sync a folder, and offer nothing in its place.
    await tolerate(folder.sync(), "EINVAL", "ENOTSUP");
    await flushDriveCache(folder.fd);
  } finally {
    await folder.close();
  }
}

/** Gives the first folder that it had to make. */
async function makeMissing(path: string): Promise<string | undefined> {
  try {
    return await mkdir(path, { recursive: true, mode: 0o700 });
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
    // Node's recursive mkdir says ENOENT for a full or read-only disk too. The plain one gives the true cause.
    const first = await makeMissing(dirname(path));
    await mkdir(path, 0o700).catch((cause: unknown) => Promise.reject(errorCode(cause) === "EEXIST" ? error : cause));
    return first ?? path;
  }
}

async function makeFolder(path: string): Promise<void> {
  const target = resolve(path);
  const first = await makeMissing(target).catch(explainFullDisk(target));
  if (first === undefined) return;
  const lastToSync = dirname(resolve(first));
  for (let folder = target; folder !== lastToSync && folder !== dirname(folder); ) {
    folder = dirname(folder);
    await syncFolder(folder);
  }
}

const writeWhole: Disk["write"] = async (path, data, { sync, mode }) => {
  const file = await open(path, "w", mode ?? 0o600);
  try {
    if (mode !== undefined) await file.chmod(mode);
    await file.writeFile(data);
    if (sync) await file.sync().then(() => flushDriveCache(file.fd));
  } finally {
    await file.close();
  }
};

export const disk: Disk = {
  read,
  list: async (folder) => (await tolerate(readdir(folder), "ENOENT")) ?? [],
  makeFolder,
  openAppend,
  write: (path, data, options) => writeWhole(path, data, options).catch(explainFullDisk(dirname(path))),
  async rename(from, to) {
    const moved = rename(from, to).then(() => true);
    return (await tolerate(moved, "ENOENT")) ?? false;
  },
  remove: (path) => tolerate(unlink(path), "ENOENT"),
  syncFolder,
};
