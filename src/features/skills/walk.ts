import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { tryRealpath } from "../../storage/paths.js";
import { ignore } from "../../util/errors.js";

const MAX_FOLDERS = 20_000;
const MAX_DEPTH = 12;
const SKIPPED = new Set([".git", "node_modules", "__pycache__", ".venv"]);

interface Entry {
  path: string;
  real: string;
  name: string;
  kind: "file" | "folder" | "other";
}

async function readEntries(folder: Pick<Entry, "path" | "real">): Promise<Entry[]> {
  const found = await readdir(folder.path, { withFileTypes: true }).catch(ignore("an unreadable folder is skipped"));
  const entries = (found ?? []).map(async (entry): Promise<Entry> => {
    const { name } = entry;
    const path = join(folder.path, name);
    const linked = entry.isSymbolicLink();
    const real = linked ? await tryRealpath(path) : join(folder.real, name);
    const target = linked ? await stat(path).catch(ignore("a broken link is skipped")) : entry;
    return { path, real, name, kind: target?.isFile() ? "file" : target?.isDirectory() ? "folder" : "other" };
  });
  return Promise.all(entries);
}

/**
 * Lists the regular files whose name is wanted, sorted. It follows links, enters each folder once by its shortest
 * path, and skips what it cannot read. It stops at 12 levels and at 20,000 folders.
 */
export async function findFiles(folder: string, wanted: (name: string) => boolean): Promise<string[]> {
  const real = await realpath(folder).catch(ignore("most of these folders do not exist"));
  if (!real) return [];
  const files: string[] = [];
  const seen = new Set([real]);
  let level = [{ path: folder, real }];
  for (let depth = 0; depth <= MAX_DEPTH && level.length > 0; depth++) {
    const entries = (await Promise.all(level.map(readEntries))).flat();
    level = [];
    for (const entry of entries) {
      if (entry.kind === "file" && wanted(entry.name)) files.push(entry.path);
      if (entry.kind !== "folder" || SKIPPED.has(entry.name) || seen.has(entry.real) || seen.size >= MAX_FOLDERS)
        continue;
      seen.add(entry.real);
      level.push(entry);
    }
  }
  return files.sort();
}
