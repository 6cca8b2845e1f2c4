import { type FSWatcher, watch } from "node:fs";
import { stat } from "node:fs/promises";
import { z } from "zod";
import { writeAtomic } from "../storage/atomic-file.js";
import { disk, readLineFile } from "../storage/disk.js";
import { isDead, locate, type Owner } from "../storage/owner.js";
import { errorText, ignore } from "../util/errors.js";
import { lazy } from "../util/lazy.js";
import { ENTRY_VERSION, type Entry, entry, getHostProcess, resolveName } from "./entry.js";
import { type FileStamp, isSameStamp, readStamp } from "./file-stamp.js";

/** Files that are open at once while listing. */
const READERS = 32;
/** Two changes this close together may leave the same modification time. */
const FILE_TIME_STEP_MS = 1000;
const fromLaterRelease = lazy(() => z.object({ version: z.number().gt(ENTRY_VERSION) }));

export interface ScannedEntry {
  entry: Entry;
  live: boolean;
}

interface LivenessCheck {
  staleMs: number;
  /** Whether the process behind the socket replies. Must not throw. */
  answers(socket: string): Promise<boolean>;
}

/** A peer is live if its socket exists and its process is not known to be dead. */
const NO_PING: LivenessCheck = { staleMs: Number.POSITIVE_INFINITY, answers: async () => true };

interface ParsedFile {
  text: string;
  entry: Entry;
  /** The file as it was just before this text was read. */
  stamp?: FileStamp;
}

function parseId(fileName: string): string | undefined {
  return /^(session-[a-z0-9]+)\.json$/.exec(fileName)?.[1];
}

/** The shared folder of entries. Only the holder of a mailbox's lease writes its entry. */
export class Registry {
  private settledAt: number | undefined;
  /** The entries of the last scan. An unchanged file is not read again, and unchanged text is not parsed again. */
  private known = new Map<string, ParsedFile>();

  constructor(
    private readonly folder: string,
    private readonly report: (problem: string) => void,
    private readonly reportDamage = report,
  ) {}

  async write(value: Entry): Promise<void> {
    await disk.makeFolder(this.folder);
    await writeAtomic(this.resolvePath(value.id), `${JSON.stringify(value)}\n`);
  }

  /** Whether an entry may have come or gone since the last call. */
  async hasChanged(): Promise<boolean> {
    const before = this.settledAt;
    const changedAt = (await stat(this.folder).catch(ignore("an unreadable folder counts as changed")))?.mtimeMs;
    const isSettled = changedAt !== undefined && Math.abs(Date.now() - changedAt) > FILE_TIME_STEP_MS;
    this.settledAt = isSettled ? changedAt : undefined;
    return before === undefined || before !== changedAt;
  }

  /** Sets a damaged entry aside and reports it; its owner writes a new one. Do not modify the shared result. */
  async read(id: string): Promise<Entry | undefined> {
    return (await this.readFile(id))?.entry;
  }

  /** The name of a mailbox whose process has neither closed nor died. Ignores late heartbeats. Never rejects. */
  async findLiveName(id: string): Promise<string | undefined> {
    const entry = await this.read(id);
    const owner = entry && getHostProcess(entry);
    if (!owner || entry.deleted || entry.passing) return undefined;
    // If the check fails, nothing proves that the process is dead.
    if (await isDead(owner).catch(() => false)) return undefined;
    const nameMailbox = entry.desk === undefined ? undefined : await this.read(entry.desk);
    return resolveName(entry, nameMailbox?.focus === entry.id ? nameMailbox : undefined).name;
  }

  async scan(liveness = NO_PING): Promise<ScannedEntry[]> {
    const names = await disk.list(this.folder);
    const found = new Map<string, ParsedFile>();
    const verdicts = new Map<string | undefined, Promise<boolean>>();
    const readRemaining = async (): Promise<void> => {
      for (let name = names.pop(); name; name = names.pop()) {
        const id = parseId(name);
        if (!id) continue;
        const known = this.known.get(id);
        const stamp = known && (await readStamp(this.resolvePath(id)));
        const reading = isSameStamp(stamp, known?.stamp) ? known : await this.readFile(id);
        if (!reading) continue;
        found.set(id, { text: reading.text, entry: reading.entry, stamp });
        const owner = verdicts.has(reading.entry.host?.socket) ? undefined : getHostProcess(reading.entry);
        if (owner?.socket) verdicts.set(owner.socket, isLive(owner, owner.socket, liveness));
      }
    };
    await Promise.all(Array.from({ length: Math.min(READERS, names.length) }, readRemaining));
    this.known = found;
    const live = new Map(await Promise.all([...verdicts].map(async ([socket, is]) => [socket, await is] as const)));
    return Array.from(found.values(), ({ entry }) => ({ entry, live: live.get(entry.host?.socket) === true }));
  }

  /** Calls back on every change, with the entry's id if the system reports it. Undefined if it cannot start. */
  watch(onChange: (id: string | undefined) => void, onFailure: () => void): FSWatcher | undefined {
    const changed = (_: unknown, name: string | null): void => {
      if (!name?.endsWith(".tmp")) onChange(parseId(name ?? ""));
    };
    try {
      return watch(this.folder, { persistent: false }, changed).on("error", onFailure);
    } catch {
      return undefined;
    }
  }

  resolvePath(id: string): string {
    return `${this.folder}/${id}.json`;
  }

  private async readFile(id: string): Promise<ParsedFile | undefined> {
    const path = this.resolvePath(id);
    let text: string | undefined;
    let value: unknown;
    try {
      text = await readLineFile(path);
      if (text === undefined) return undefined;
      const known = this.known.get(id);
      if (known?.text === text) return known;
      value = JSON.parse(text.replace(/^\ufeff/, ""));
    } catch (error) {
      if (!(error instanceof SyntaxError)) {
        this.report(`the registry entry ${path} cannot be read: ${errorText(error)}`);
        return undefined;
      }
    }
    const parsed = entry.safeParse(value);
    if (text && parsed.data?.id === id) return { text, entry: parsed.data };
    // An entry that cannot be set aside is ignored all the same.
    if (!fromLaterRelease.safeParse(value).success && (await disk.rename(path, `${path}.damaged`).catch(() => false))) {
      this.reportDamage(
        `a registry entry is damaged and was set aside as ${path}.damaged. Its peer registers again by itself.`,
      );
    }
    return undefined;
  }
}

/**
 * A late heartbeat proves nothing, because all are late after a laptop's sleep. Nor does a fresh one from another
 * system, whose socket we may be unable to reach. In both cases the process is pinged.
 */
async function isLive(owner: Owner, socket: string, liveness: LivenessCheck): Promise<boolean> {
  const socketStats = stat(socket).catch(ignore("without its socket, the peer is offline"));
  const [file, dead, place] = await Promise.all([socketStats, isDead(owner), locate(owner)]);
  if (!file || dead) return false;
  const isFresh = Math.abs(Date.now() - file.mtimeMs) <= liveness.staleMs;
  return (isFresh && place !== "other system") || liveness.answers(socket);
}
