import type { Stats } from "node:fs";
import { chmod, lstat, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve, sep } from "node:path";
import { errorCode, errorText } from "../util/errors.js";
import { disk } from "./disk.js";

export type Env = Readonly<Record<string, string | undefined>>;

// Node silently cuts a longer socket path at 108 bytes, and macOS allows about 104.
const SOCKET_PATH_LIMIT = 100;
const SOCKET_NAME_BYTES = 20;

function keepIfAbsolute(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? path : undefined;
}

/** Expands a leading `~` as a shell does. */
export function expandHome(path: string, home: () => string = homedir): string {
  return path.replace(/^~(?=\/|$)/, home);
}

/** The real path, or `path` itself where that cannot be found. */
export function tryRealpath(path: string): Promise<string> {
  return realpath(path).catch(() => path);
}

/** Compares text only, so both must be real paths. A folder is not below itself. */
export function isBelow(folder: string, path: string): boolean {
  return path.startsWith(folder + sep);
}

export function defaultStorageDir(env: Env): string {
  const home = (): string => keepIfAbsolute(env.HOME) ?? homedir();
  const chosen = env.PEERMESH_DIR;
  // A value from a config file has not been expanded by a shell.
  if (chosen) return /^~(\/|$)/.test(chosen) ? join(home(), chosen.slice(1)) : resolve(chosen);
  return join(keepIfAbsolute(env.XDG_DATA_HOME) ?? join(home(), ".local", "share"), "peermesh");
}

/** The folder that holds the workers' worktrees. */
export function resolveWorktreesFolder({ storageDir }: { storageDir: string }): string {
  return join(storageDir, "worktrees");
}

/** Where things are under one storage folder. */
export class Paths {
  readonly registry: string;
  readonly mailboxes: string;
  readonly namesLock: string;
  readonly sockets: string;
  readonly waits: string;

  constructor(readonly root: string) {
    this.registry = join(root, "registry");
    this.mailboxes = join(root, "mailboxes");
    this.namesLock = join(root, "names.lock");
    this.waits = join(root, "waits");
    this.sockets = resolve(root, "run");
  }

  /** Throws unless `id` is a single file name: ids come from peers. */
  mailbox(id: string): Record<"folder" | "journal" | "lease" | "drop", string> {
    if (/^\.{0,2}$|[/\0]/.test(id)) throw new Error(`${JSON.stringify(id)} is not a mailbox id`);
    const folder = join(this.mailboxes, id);
    return { folder, journal: join(folder, "journal"), lease: join(folder, "lease"), drop: join(folder, "drop") };
  }

  /** Holds one folder of copies for each message with files. */
  files(id: string): string {
    return resolve(this.mailbox(id).folder, "files");
  }

  /** Holds what a worker that is another CLI needs between its turns. */
  cliWorker(id: string): string {
    return resolve(this.mailbox(id).folder, "cli");
  }

  /** Holds what a worker whose work lands by itself may edit and run for that. */
  landingOrder(id: string): string {
    return resolve(this.mailbox(id).folder, "landing.json");
  }

  /** Makes the top folders, private to this user. They may be links: people move their data to other disks. */
  async prepare(): Promise<void> {
    try {
      for (const folder of [this.root, this.registry, this.mailboxes]) {
        await disk.makeFolder(folder);
        await makePrivate(folder, await stat(folder));
      }
    } catch (cause) {
      // That error already names the folder and the fix.
      if (errorCode(cause) === "ENOSPC" || errorCode(cause) === "EDQUOT") throw cause;
      const fix = "Set PEERMESH_DIR to a folder of your own.";
      throw new Error(`cannot keep messages in ${this.root}: ${errorText(cause)}. ${fix}`, { cause });
    }
  }
}

async function makePrivate(path: string, stats: Stats): Promise<void> {
  const uid = process.geteuid?.();
  if (stats.uid !== uid) throw new Error(`${path} belongs to user ${stats.uid} and you are user ${uid}`);
  // The sticky bit marks a folder like /tmp, which root owns and everyone needs.
  if ((stats.mode & 0o1002) === 0o1002) throw new Error(`${path} is a folder that all users share`);
  if ((stats.mode & 0o777) !== 0o700) await chmod(path, 0o700);
}

/** Folders that may hold our socket, best first. Each leaves room for a file name of 20 bytes. */
export function listSocketFolders(paths: Paths, env: Env): string[] {
  const runtime = keepIfAbsolute(env.XDG_RUNTIME_DIR);
  const own = `peermesh-${process.geteuid?.()}`;
  const candidates = new Set([
    paths.sockets,
    ...(runtime ? [join(runtime, "peermesh")] : []),
    join(keepIfAbsolute(env.TMPDIR) ?? keepIfAbsolute(env.TMP) ?? keepIfAbsolute(env.TEMP) ?? "/tmp", own),
    join("/tmp", own),
  ]);
  return [...candidates].filter((folder) => Buffer.byteLength(folder) + 1 + SOCKET_NAME_BYTES < SOCKET_PATH_LIMIT);
}

/** Makes a 0700 folder in a place where another user may have come first. Throws if it is a link or not ours. */
export async function makePrivateFolder(path: string): Promise<void> {
  await disk.makeFolder(path);
  const stats = await lstat(path);
  if (!stats.isDirectory()) throw new Error(`${path} is a link, where a private folder is needed. Remove it.`);
  await makePrivate(path, stats);
}
