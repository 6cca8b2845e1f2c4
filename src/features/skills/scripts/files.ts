import { readFile, realpath, stat } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { nearestNames } from "../../../registry/names.js";
import { isBelow } from "../../../storage/paths.js";
import { decodeText } from "../../../util/encoding.js";
import { errorText } from "../../../util/errors.js";
import type { Skill } from "../skill-file.js";
import { filesUnder } from "../walk.js";

const NO_ROOM = "the result has no room for it. Read the file";

interface Script {
  name: string;
  path: string;
  content: string | null;
  /** Why `content` is null. */
  omitted?: string;
}

function scriptsFolder(skill: Skill): string {
  return join(skill.folder, "scripts");
}

/** The folder's own path is left unresolved, so a `scripts` that is itself a link contains nothing. */
function contains(skill: Skill, real: string): boolean {
  return isBelow(scriptsFolder(skill), real);
}

async function scriptNames(skill: Skill): Promise<string[]> {
  const folder = scriptsFolder(skill);
  const paths = await filesUnder(folder, (name) => !name.startsWith("."));
  const reals = await Promise.all(paths.map((path) => realpath(path).catch(() => "")));
  return paths.filter((_, at) => contains(skill, reals[at] ?? "")).map((path) => relative(folder, path));
}

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Every script by name, and whole as far as `room` bytes of JSON allow. Where even that is too long, only the names. */
export async function readScripts(skill: Skill, room: number): Promise<Script[] | Pick<Script, "name">[]> {
  const names = await scriptNames(skill);
  const scripts = names.map((name) => ({
    name,
    path: join(scriptsFolder(skill), name),
    content: null,
    omitted: NO_ROOM,
  }));
  let left = room - bytesOf(scripts);
  if (left < 0) return names.map((name) => ({ name }));
  const shown: Script[] = [];
  for (const script of scripts) {
    const read = await readScript(script, left + bytesOf(script));
    const growth = bytesOf(read) - bytesOf(script);
    shown.push(growth <= left ? read : script);
    if (growth <= left) left -= growth;
  }
  return shown;
}

async function readScript(script: Script, room: number): Promise<Script> {
  const { name, path } = script;
  try {
    return (await stat(path)).size > room ? script : { name, path, content: decodeText(await readFile(path)) };
  } catch (error) {
    return { ...script, omitted: errorText(error) };
  }
}

/** The real path of a script that is given from `scripts/`, from the skill's folder, or in full. */
export async function findScript(skill: Skill, given: string): Promise<string> {
  const shown = JSON.stringify(given.slice(0, 200));
  const folder = scriptsFolder(skill);
  let outside = !contains(skill, resolve(folder, given) + sep);
  for (const base of [folder, skill.folder]) {
    const real = await realpath(resolve(base, given)).catch(() => undefined);
    if (!real || !(await stat(real)).isFile()) continue;
    if (contains(skill, real)) return real;
    outside = true;
  }
  if (outside) throw new Error(`${shown} leads out of ${folder}. Only a file in that folder can run.`);
  const names = nearestNames(given, await scriptNames(skill));
  const advice = names.length > 0 ? `The nearest names: ${names.join(", ")}.` : "This skill has no scripts.";
  throw new Error(`there is no script ${shown} in ${folder}. ${advice}`);
}
