/** A CLI starts what a project's settings name, outside all rules. So a worker must not run with settings that it wrote. */
import { createHash } from "node:crypto";
import { readdir, readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { decodeJson } from "../../api/tool.js";
import { tolerate } from "../../util/errors.js";
import { isFields, without } from "../../util/json.js";
import type { WorkerRecord } from "./record.js";

async function readContent(path: string): Promise<string> {
  const found = await tolerate(stat(path), "ENOENT", "ENOTDIR");
  if (found?.isDirectory()) {
    const entries = (await readdir(path, { withFileTypes: true })).filter((entry) => !entry.isDirectory());
    const names = entries.map(({ name }) => name).sort();
    return JSON.stringify(await Promise.all(names.map(async (name) => [name, await readContent(join(path, name))])));
  }
  if (!found?.isFile()) return found ? "not a file" : "{}";
  const text = await readFile(path, "utf8");
  const json = decodeJson(text);
  // The user's own Claude Code adds to `permissions` as it works. They cannot overrule our hook.
  return isFields(json) ? JSON.stringify(without(json, "permissions")) : text;
}

function listFolders(directory: string, top: string): string[] {
  const isLast = directory === top || !directory.startsWith(top) || directory === dirname(directory);
  return isLast ? [directory] : [directory, ...listFolders(dirname(directory), top)];
}

/** Notes the files in `record` at the first run. Throws if one has changed since. */
export async function checkProjectSettings(
  record: WorkerRecord,
  names: string[],
  { directory, root }: { directory: string; root: string },
): Promise<void> {
  const hashes: Record<string, string> = {};
  for (const path of listFolders(directory, root).flatMap((folder) => names.map((name) => join(folder, name))))
    hashes[path] = createHash("sha256")
      .update(await readContent(path))
      .digest("hex");
  record.projectFiles ??= hashes;
  const changed = Object.keys(hashes).find((path) => hashes[path] !== record.projectFiles?.[path]);
  if (changed)
    throw new Error(
      `${changed} has changed since this worker started, and could give it more rights. Undo the change, or review it and start another worker`,
    );
}
