import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { realOrGiven } from "../../storage/paths.js";

const MAX_FOLDERS = 20_000;
const MAX_DEPTH = 12;
const SKIPPED = new Set([".git", "node_modules", "__pycache__", ".venv"]);

interface Entry {
  path: string;
  real: string;
  name: string;
  kind: "file" | "folder" | "other";
}

async function entriesOf(folder: Pick<Entry, "path" | "real">): Promise<Entry[]> {
  const found = await readdir(folder.path, { withFileTypes: true }).catch(() => []);
  const entries = found.map(async (entry): Promise<Entry> => {
    const { name } = entry;
    const path = join(folder.path, name);
    const linked = entry.isSymbolicLink();
    const real = linked ? await realOrGiven(path) : join(folder.real, name);
    const target = linked ? await stat(path).catch(() => undefined) : entry;
    return { path, real, name, kind: target?.isFile() ? "file" : target?.isDirectory() ? "folder" : "other" };
  });
  return Promise.all(entries);
}

/**
 * The plain files whose name is wanted, sorted. Links are followed, and each folder is entered once, by its
 * shortest path. What cannot be read is passed over. Stops at 12 levels and at 20,000 folders.
 */
export async function filesUnder(folder: string, wanted: (name: string) => boolean): Promise<string[]> {
  const real = await realpath(folder).catch(() => undefined);
  if (!real) return [];
  const files: string[] = [];
  const seen = new Set([real]);
  let level = [{ path: folder, real }];
  for (let depth = 0; depth <= MAX_DEPTH && level.length > 0; depth++) {
    const entries = (await Promise.all(level.map(entriesOf))).flat();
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
