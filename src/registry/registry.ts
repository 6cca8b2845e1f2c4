import { type FSWatcher, watch } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { writeAtomic } from "../storage/atomic-file.js";
import { disk } from "../storage/disk.js";
import { errorText } from "../storage/errors.js";
import { isDead } from "../storage/owner.js";
import { ENTRY_VERSION, type Entry, entry, type Host } from "./entry.js";

/** Files that are open at once while listing. */
const READERS = 32;
/** Two changes this close together may leave the same modification time. */
const FILE_TIME_STEP_MS = 1000;
const fromLaterRelease = z.object({ version: z.number().gt(ENTRY_VERSION) });

export interface Sighting {
  entry: Entry;
  live: boolean;
}

export interface Lookout {
  staleMs: number;
  /** Whether the process behind the socket replies. Must not throw. */
  answers(socket: string): Promise<boolean>;
}

function idOf(fileName: string): string | undefined {
  return /^(session-[a-z0-9]+)\.json$/.exec(fileName)?.[1];
}

/** The shared folder of entries. Only the holder of a mailbox's lease writes its entry. */
export class Registry {
  private settledAt: number | undefined;

  constructor(
    private readonly folder: string,
    private readonly report: (problem: string) => void,
  ) {}

  async write(value: Entry): Promise<void> {
    await disk.makeFolder(this.folder);
    await writeAtomic(this.pathOf(value.id), `${JSON.stringify(value)}\n`);
  }

  /** Whether an entry may have come or gone since the last call. */
  async hasChanged(): Promise<boolean> {
    const before = this.settledAt;
    const changedAt = (await stat(this.folder).catch(() => undefined))?.mtimeMs;
    const isSettled = changedAt !== undefined && Math.abs(Date.now() - changedAt) > FILE_TIME_STEP_MS;
    this.settledAt = isSettled ? changedAt : undefined;
    return before === undefined || before !== changedAt;
  }

  /** A damaged entry is set aside and reported; its owner writes a new one. */
  async read(id: string): Promise<Entry | undefined> {
    const path = this.pathOf(id);
    let value: unknown;
    try {
      const bytes = await disk.read(path);
      if (!bytes) return undefined;
      value = JSON.parse(new TextDecoder().decode(bytes));
    } catch (error) {
      if (!(error instanceof SyntaxError)) {
        this.report(`the registry entry ${path} cannot be read: ${errorText(error)}`);
        return undefined;
      }
    }
    const parsed = entry.safeParse(value);
    if (parsed.data?.id === id) return parsed.data;
    if (!fromLaterRelease.safeParse(value).success && (await disk.rename(path, `${path}.damaged`).catch(() => false))) {
      this.report(
        `a registry entry is damaged and was set aside as ${path}.damaged. Its peer registers again by itself.`,
      );
    }
    return undefined;
  }

  async survey(lookout: Lookout): Promise<Sighting[]> {
    const ids = (await disk.list(this.folder)).flatMap((name) => idOf(name) ?? []);
    const verdicts = new Map<string, Promise<boolean>>();
    const sightings: Promise<Sighting>[] = [];
    const sight = async (found: Entry): Promise<Sighting> => {
      const socket = found.host?.socket;
      if (!found.host || !socket) return { entry: found, live: false };
      if (!verdicts.has(socket)) verdicts.set(socket, isLive(found.host, socket, lookout));
      return { entry: found, live: (await verdicts.get(socket)) === true };
    };
    const readOn = async (): Promise<void> => {
      for (let id = ids.pop(); id; id = ids.pop()) {
        const found = await this.read(id);
        if (found) sightings.push(sight(found));
      }
    };
    await Promise.all(Array.from({ length: Math.min(READERS, ids.length) }, readOn));
    return Promise.all(sightings);
  }

  /** Calls back on every change, with the entry's id where the system tells. Undefined if it cannot start. */
  watch(onChange: (id: string | undefined) => void, onFailure: () => void): FSWatcher | undefined {
    const changed = (_: unknown, name: string | null): void => {
      if (!name?.endsWith(".tmp")) onChange(idOf(name ?? ""));
    };
    try {
      return watch(this.folder, { persistent: false }, changed).on("error", onFailure);
    } catch {
      return undefined;
    }
  }

  pathOf(id: string): string {
    return join(this.folder, `${id}.json`);
  }
}

/** A late heartbeat alone proves nothing, since after a laptop's sleep all are late: such a process is asked. */
async function isLive(host: Host, socket: string, lookout: Lookout): Promise<boolean> {
  const [file, dead] = await Promise.all([stat(socket).catch(() => undefined), isDead(host.owner)]);
  if (!file || dead) return false;
  return Math.abs(Date.now() - file.mtimeMs) <= lookout.staleMs || lookout.answers(socket);
}
