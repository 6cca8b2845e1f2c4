import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeAtomic } from "../storage/atomic-file.js";
import { disk } from "../storage/disk.js";
import { withLock } from "../storage/lock/lock.js";
import { isBelow } from "../storage/paths.js";
import { decodeText } from "../util/encoding.js";
import { errorText, tolerate } from "../util/errors.js";
import { parseJson } from "../util/json.js";
import { prepareConfigFolder } from "./config-folder.js";
import { findProject } from "./project.js";

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_NAME_BYTES = 200;
/** The lock and the file that is being written. Git ignores it whole. */
const WORK = ".work";

/** State folders whose `.opencode` this process has already prepared. */
const prepared = new Set<string>();

interface Stored<T> {
  value: T;
  modifiedAt: string;
}

/** The only way to change state, and valid only under the lock. Each change is durable when it resolves. */
export interface Writer {
  text(name: string, text: string): Promise<void>;
  json(name: string, value: unknown): Promise<void>;
  remove(name: string): Promise<void>;
  /** Keeps what is about to be removed, and gives the backup's path. */
  backup(kind: string, value: unknown): Promise<string>;
}

/** Throws unless `name` is one visible file name. */
export function checkFileName(name: string, what: string): string {
  if (/^[^./\\\p{Cc}][^/\\\p{Cc}]*$/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  throw new Error(
    `${JSON.stringify(name.slice(0, 80))} cannot be ${what}. Use a plain name of up to ${MAX_NAME_BYTES} bytes, with no slash and no leading dot.`,
  );
}

function checkSize(path: string, bytes: number, verb: string): void {
  if (bytes <= MAX_FILE_BYTES) return;
  throw new Error(`${path} ${verb} ${bytes} bytes and the limit is ${MAX_FILE_BYTES}. Move part of it elsewhere.`);
}

/** A project's `.opencode/state`. Names are relative to it. Reading takes no lock and creates nothing. */
export class StateFolder {
  private constructor(readonly path: string) {}

  static async of(directory: string): Promise<StateFolder> {
    return new StateFolder(join((await findProject(directory)).root, ".opencode", "state"));
  }

  resolvePath(name: string): string {
    return join(this.path, name);
  }

  async list(name: string): Promise<string[]> {
    const names = await tolerate(this.resolveInside(name).then(disk.list), "ENOTDIR");
    return (names ?? []).filter((found) => !found.startsWith(".")).sort();
  }

  async text(name: string): Promise<Stored<string> | undefined> {
    const path = await this.resolveInside(name);
    const stats = await tolerate(stat(path), "ENOENT");
    if (!stats) return undefined;
    if (!stats.isFile()) throw new Error(`${path} is not a plain file. Move it away.`);
    checkSize(path, stats.size, "has");
    const bytes = await tolerate(readFile(path), "ENOENT");
    try {
      return bytes && { value: decodeText(bytes), modifiedAt: stats.mtime.toISOString() };
    } catch (cause) {
      throw new Error(`${path} cannot be read: ${errorText(cause)}.`, { cause });
    }
  }

  /** A blank file holds nothing that could be lost, and reads as none. */
  async json(name: string): Promise<Stored<unknown> | undefined> {
    const file = await this.text(name);
    if (!file?.value.trim()) return undefined;
    return { ...file, value: await parseJson(file.value, this.resolvePath(name)) };
  }

  /** One lock covers the whole folder, so a change may span files. */
  async change<T>(work: (write: Writer) => Promise<T>): Promise<T> {
    await this.prepare();
    return withLock(await this.resolveInside(join(WORK, "lock")), () => work(this.writer));
  }

  /** The path of `name`, unless a link on the way leads out of the folder. The folder itself may be a link. */
  async resolveInside(name: string): Promise<string> {
    const base = await tolerate(realpath(this.path), "ENOENT");
    const path = this.resolvePath(name);
    for (let part = path; base && part.length > this.path.length; part = dirname(part)) {
      const real = await tolerate(realpath(part), "ENOENT");
      if (real && isBelow(base, real)) break;
      if (real) throw new Error(`${part} is a link that leads out of ${this.path}. Put a copy in its place.`);
    }
    return path;
  }

  private async prepare(): Promise<void> {
    const ignore = await this.resolveInside(join(WORK, ".gitignore"));
    const isPrepared = Boolean((await tolerate(stat(ignore), "ENOENT"))?.size);
    if (!isPrepared || !prepared.has(this.path)) await prepareConfigFolder(dirname(this.path));
    prepared.add(this.path);
    if (isPrepared) return;
    await disk.makeFolder(dirname(ignore));
    // It may be a link to nowhere.
    await disk.remove(ignore);
    await disk.write(ignore, "*\n", { sync: true });
  }

  private readonly writer: Writer = {
    text: async (name, text) => {
      const path = await this.resolveInside(name);
      checkSize(path, Buffer.byteLength(text), "would have");
      const temp = this.resolvePath(join(WORK, "next"));
      const [before] = await Promise.all([
        tolerate(stat(path), "ENOENT"),
        disk.remove(temp),
        disk.makeFolder(dirname(path)),
      ]);
      await writeAtomic(before ? await realpath(path) : path, text, { temp, mode: before && before.mode & 0o777 });
    },
    json: (name, value) => this.writer.text(name, `${JSON.stringify(value, null, 2)}\n`),
    remove: async (name) => {
      const path = await this.resolveInside(name);
      await disk.remove(path);
      await disk.syncFolder(dirname(path));
    },
    backup: async (kind, value) => {
      const taken = new Set(await this.list("backups"));
      let name = "";
      for (let time = Date.now(); !name || taken.has(name); time++)
        name = `${kind}-${new Date(time).toISOString().replace(/[:.]/g, "-")}.json`;
      await this.writer.json(join("backups", name), value);
      return this.resolvePath(join("backups", name));
    },
  };
}
