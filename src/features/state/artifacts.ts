import { stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Actor } from "../../project/actor.js";
import { plainName, type StateFolder } from "../../project/state-folder.js";
import { isShallow } from "../../util/json.js";

const DEFAULT_FILE = "artifact.json";
/** Older tools keep their index beside the artifacts. */
const MANIFEST = "manifest.json";

interface Artifact {
  /** Relative to the state folder. */
  file: string;
  size: number;
  modifiedMs: number;
}

export function skillFolder(skill: string): string {
  return join("artifacts", plainName(skill, "a skill's name"));
}

function ownFile(sessionId: string, skill: string, filename = DEFAULT_FILE): string {
  return join(skillFolder(skill), plainName(sessionId, "a session's id"), plainName(filename, "a file name"));
}

function isJson(file: string): boolean {
  return /\.json$/i.test(file);
}

async function artifactsIn(folder: StateFolder, name: string, isTop: boolean): Promise<Artifact[]> {
  const found: Artifact[][] = [];
  for (const entry of await folder.list(name)) {
    const file = join(name, entry);
    // A link that leads out is no artifact.
    const stats = await folder
      .confined(file)
      .then((path) => stat(path))
      .catch(() => undefined);
    if (stats?.isDirectory() && isTop) found.push(await artifactsIn(folder, file, false));
    if (stats?.isFile() && !(isTop && entry === MANIFEST))
      found.push([{ file, size: stats.size, modifiedMs: stats.mtimeMs }]);
  }
  return found.flat().sort((a, b) => b.modifiedMs - a.modifiedMs);
}

async function contentOf(folder: StateFolder, file: string): Promise<unknown> {
  return (await (isJson(file) ? folder.json(file) : folder.text(file)))?.value ?? null;
}

/** Text that is JSON already, as models send objects, is stored as that object. */
function asData(artifact: unknown): unknown {
  try {
    const data: unknown = typeof artifact === "string" && /^\s*[[{]/.test(artifact) ? JSON.parse(artifact) : artifact;
    return isShallow(data) ? data : artifact;
  } catch {
    return artifact;
  }
}

export function saveArtifact(
  { folder, sessionId }: Actor,
  skill: string,
  artifact: unknown,
  filename?: string,
): Promise<string> {
  const file = ownFile(sessionId, skill, filename);
  return folder.change(async (write) => {
    // What cannot be read is not overwritten.
    await contentOf(folder, file);
    await (typeof artifact === "string" && !isJson(file)
      ? write.text(file, artifact)
      : write.json(file, asData(artifact)));
    return folder.resolvePath(file);
  });
}

export async function loadArtifact(
  { folder, sessionId }: Actor,
  skill: string,
  filename?: string,
): Promise<{ data: unknown; path: string; createdAt: string }> {
  const own = ownFile(sessionId, skill, filename);
  const all = await artifactsIn(folder, skillFolder(skill), true);
  const named = all.filter(({ file }) => basename(file) === filename);
  const found = filename === undefined ? all[0] : (named.find(({ file }) => file === own) ?? named[0]);
  if (!found) {
    const names = [...new Set(all.map(({ file }) => basename(file)))].slice(0, 10).join(", ");
    throw new Error(
      `"${skill}" has no artifact${filename ? ` "${filename}"` : ""}. ${names ? `It has ${names}.` : "Save one first."}`,
    );
  }
  const createdAt = new Date(found.modifiedMs).toISOString();
  return { data: await contentOf(folder, found.file), path: folder.resolvePath(found.file), createdAt };
}

/** Newest first. */
export async function listArtifacts(folder: StateFolder, skill: string): Promise<object[]> {
  return (await artifactsIn(folder, skillFolder(skill), true)).map(({ file, size, modifiedMs }) => ({
    name: basename(file),
    path: folder.resolvePath(file),
    size,
    createdAt: new Date(modifiedMs).toISOString(),
  }));
}

export function deleteArtifact({ folder, sessionId }: Actor, skill: string, filename = DEFAULT_FILE): Promise<string> {
  const file = ownFile(sessionId, skill, filename);
  return folder.change(async (write) => {
    if (!(await folder.list(join(file, ".."))).includes(filename))
      throw new Error(`this session has saved no "${filename}" for "${skill}", and it can delete only its own.`);
    await write.remove(file);
    return folder.resolvePath(file);
  });
}
