import { stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { decodeJson } from "../../api/tool.js";
import type { Actor } from "../../project/actor.js";
import { checkFileName, type StateFolder } from "../../project/state-folder.js";
import { ignore } from "../../util/errors.js";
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

export function getSkillFolder(skill: string): string {
  return join("artifacts", checkFileName(skill, "a skill's name"));
}

function buildOwnPath(sessionId: string, skill: string, filename = DEFAULT_FILE): string {
  return join(
    getSkillFolder(skill),
    checkFileName(sessionId, "a session's id"),
    checkFileName(filename, "a file name"),
  );
}

function isJson(file: string): boolean {
  return /\.json$/i.test(file);
}

async function scanArtifacts(folder: StateFolder, name: string, isTop: boolean): Promise<Artifact[]> {
  const found: Artifact[] = [];
  for (const entry of await folder.list(name)) {
    const file = join(name, entry);
    const stats = await folder
      .resolveInside(file)
      .then((path) => stat(path))
      .catch(ignore("a broken link, or one that leaves the state folder, is not an artifact"));
    if (stats?.isDirectory() && isTop) found.push(...(await scanArtifacts(folder, file, false)));
    if (stats?.isFile() && !(isTop && entry === MANIFEST))
      found.push({ file, size: stats.size, modifiedMs: stats.mtimeMs });
  }
  return found.sort((a, b) => b.modifiedMs - a.modifiedMs);
}

async function readContent(folder: StateFolder, file: string): Promise<unknown> {
  return (await (isJson(file) ? folder.json(file) : folder.text(file)))?.value ?? null;
}

/** Models often send an object as JSON text. Such text is stored as the object. */
function parseIfJson(artifact: unknown): unknown {
  const data = typeof artifact === "string" && /^\s*[[{]/.test(artifact) ? decodeJson(artifact) : artifact;
  return isShallow(data) ? data : artifact;
}

export function saveArtifact(
  { folder, sessionId }: Actor,
  skill: string,
  artifact: unknown,
  filename?: string,
): Promise<string> {
  const file = buildOwnPath(sessionId, skill, filename);
  return folder.change(async (write) => {
    // Throws for a damaged file, so that it is not overwritten.
    await readContent(folder, file);
    if (typeof artifact === "string" && !isJson(file)) await write.text(file, artifact);
    else await write.json(file, parseIfJson(artifact));
    return folder.resolvePath(file);
  });
}

export async function loadArtifact(
  { folder, sessionId }: Actor,
  skill: string,
  filename?: string,
): Promise<{ data: unknown; path: string; createdAt: string }> {
  const own = buildOwnPath(sessionId, skill, filename);
  const all = await scanArtifacts(folder, getSkillFolder(skill), true);
  const named = all.filter(({ file }) => basename(file) === filename);
  const found = filename === undefined ? all[0] : (named.find(({ file }) => file === own) ?? named[0]);
  if (!found) {
    const names = [...new Set(all.map(({ file }) => basename(file)))].slice(0, 10).join(", ");
    const advice = names ? `It has ${names}.` : "Save one first.";
    throw new Error(`"${skill}" has no artifact${filename ? ` "${filename}"` : ""}. ${advice}`);
  }
  const createdAt = new Date(found.modifiedMs).toISOString();
  return { data: await readContent(folder, found.file), path: folder.resolvePath(found.file), createdAt };
}

/** Newest first. */
export async function listArtifacts(folder: StateFolder, skill: string): Promise<object[]> {
  return (await scanArtifacts(folder, getSkillFolder(skill), true)).map(({ file, size, modifiedMs }) => ({
    name: basename(file),
    path: folder.resolvePath(file),
    size,
    createdAt: new Date(modifiedMs).toISOString(),
  }));
}

export function deleteArtifact({ folder, sessionId }: Actor, skill: string, filename = DEFAULT_FILE): Promise<string> {
  const file = buildOwnPath(sessionId, skill, filename);
  return folder.change(async (write) => {
    if (!(await folder.list(join(file, ".."))).includes(filename))
      throw new Error(`this session has saved no "${filename}" for "${skill}", and it can delete only its own.`);
    await write.remove(file);
    return folder.resolvePath(file);
  });
}
