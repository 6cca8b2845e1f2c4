import { stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { findNearestNames, sameName } from "../../registry/names.js";
import { expandHome } from "../../storage/paths.js";
import { errorText, ignore } from "../../util/errors.js";
import { pluralize } from "../../util/text.js";
import { getHomeFolder, listConfigFolders, listProjectFolders } from "./folders.js";
import { isSkillFile, readSkill, type Skill } from "./skill.js";
import { findFiles } from "./walk.js";

const MAX_NAME_LENGTH = 200;
const FILES_AT_ONCE = 32;
const MAX_CACHED = 20_000;

/** Caches skill names by path. An entry is valid while the file's inode, size and change time stay the same. */
const nameCache = new Map<string, { stamp: string; name: string }>();

async function listSkillFolders(directory: string, skillPaths: readonly string[]): Promise<string[]> {
  const config = await listConfigFolders(directory);
  const bases = [...(await listProjectFolders(directory)), getHomeFolder()];
  const folders = [
    ...config.filter((folder) => /^\.?opencode$/.test(basename(folder))).map((folder) => join(folder, "skills")),
    ...config.flatMap((folder) => [join(folder, "skills"), join(folder, "skill")]),
    ...bases.flatMap((base) => [join(base, ".claude", "skills"), join(base, ".agents", "skills")]),
    ...skillPaths.map((path) => resolve(directory, expandHome(path, getHomeFolder))),
  ];
  return [...new Set(folders)];
}

async function readSkillName(path: string): Promise<string> {
  const { ino, size, ctimeMs } = await stat(path);
  const stamp = `${ino} ${size} ${ctimeMs}`;
  const known = nameCache.get(path);
  if (known?.stamp === stamp) return known.name;
  const { name } = await readSkill(path);
  if (nameCache.size >= MAX_CACHED) nameCache.clear();
  // A copy, since a slice would keep the whole file's text alive.
  nameCache.set(path, { stamp, name: Buffer.from(name.slice(0, MAX_NAME_LENGTH + 1)).toString() });
  return name;
}

function getFolderName(path: string): string {
  return basename(dirname(path));
}

function createNotFoundError(name: string, names: string[], faults: string[]): Error {
  const advice =
    names.length > 0
      ? `The nearest names: ${findNearestNames(name, names).join(", ")}.`
      : "None is installed: add one as .opencode/skills/<name>/SKILL.md.";
  const unread = faults.length > 0 ? ` ${pluralize(faults.length, "skill file")} could not be used. ${faults[0]}` : "";
  return new Error(`there is no skill ${JSON.stringify(name)}. ${advice}${unread}`);
}

/** Tries the cheapest search first: a folder of that name, such a folder at any depth, then all frontmatter. */
export async function findSkill(given: string, directory: string, skillPaths: readonly string[]): Promise<Skill> {
  const name = given.trim();
  if (name.length > MAX_NAME_LENGTH || /^\.{0,2}$|[/\\\0]/.test(name))
    throw new Error(
      `${JSON.stringify(name.slice(0, 64))} is no skill name. Give a name of 1 to ${MAX_NAME_LENGTH} characters, not a path.`,
    );
  const folders = await listSkillFolders(directory, skillPaths);
  for (const folder of folders) {
    const path = join(folder, name, "SKILL.md");
    if (await stat(path).catch(ignore("the search goes on"))) return readSkill(path);
  }

  const paths = (await Promise.all(folders.map((folder) => findFiles(folder, isSkillFile)))).flat();
  const nested = paths.find((path) => sameName(getFolderName(path), name));
  if (nested) return readSkill(nested);

  const names: string[] = [];
  const faults: string[] = [];
  for (let at = 0; at < paths.length; at += FILES_AT_ONCE) {
    const batch = paths.slice(at, at + FILES_AT_ONCE);
    const found = await Promise.allSettled(batch.map(async (path) => ({ path, name: await readSkillName(path) })));
    for (const result of found) {
      if (result.status === "rejected") faults.push(errorText(result.reason));
      else if (sameName(result.value.name, name)) return readSkill(result.value.path);
      else if (result.value.name.length <= MAX_NAME_LENGTH) names.push(result.value.name);
    }
  }
  throw createNotFoundError(name, [...names, ...paths.map(getFolderName)], faults);
}
