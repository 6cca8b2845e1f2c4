import { readFile, realpath, stat } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { measureJson } from "../../../api/json-result.js";
import { findNearestNames } from "../../../registry/names.js";
import { isBelow } from "../../../storage/paths.js";
import { decodeText } from "../../../util/encoding.js";
import { errorText, ignore } from "../../../util/errors.js";
import type { Skill } from "../skill.js";
import { findFiles } from "../walk.js";

const NO_ROOM = "the result has no room for it. Read the file";

interface Script {
  name: string;
  path: string;
  content: string | null;
  /** Why `content` is null. */
  omitted?: string;
}

async function listScriptNames(skill: Skill): Promise<string[]> {
  const folder = skill.scriptsFolder;
  const paths = await findFiles(folder, (name) => !name.startsWith("."));
  const reals = await Promise.all(paths.map((path) => realpath(path).catch(ignore("a broken link is not a script"))));
  return paths.filter((_, at) => isBelow(folder, reals[at] ?? "")).map((path) => relative(folder, path));
}

/** Lists every script, with its content as long as the JSON fits in `room` bytes. At worst, only the names. */
export async function readScripts(skill: Skill, room: number): Promise<Script[] | Pick<Script, "name">[]> {
  const names = await listScriptNames(skill);
  const folder = skill.scriptsFolder;
  const scripts = names.map((name) => ({ name, path: join(folder, name), content: null, omitted: NO_ROOM }));
  let left = room - measureJson(scripts);
  if (left < 0) return names.map((name) => ({ name }));
  const shown: Script[] = [];
  for (const script of scripts) {
    const read = await readScript(script, left + measureJson(script));
    const growth = measureJson(read) - measureJson(script);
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

/** Returns a script's real path. `given` is absolute, or relative to `scripts/` or to the skill's folder. */
export async function findScript(skill: Skill, given: string): Promise<string> {
  const shown = JSON.stringify(given.slice(0, 200));
  const folder = skill.scriptsFolder;
  let outside = !isBelow(folder, resolve(folder, given) + sep);
  for (const base of [folder, skill.folder]) {
    const real = await realpath(resolve(base, given)).catch(ignore("a missing script is reported below"));
    if (!real || !(await stat(real)).isFile()) continue;
    if (isBelow(folder, real)) return real;
    outside = true;
  }
  if (outside) throw new Error(`${shown} leads out of ${folder}. Only a file in that folder can run.`);
  const names = findNearestNames(given, await listScriptNames(skill));
  const advice = names.length > 0 ? `The nearest names: ${names.join(", ")}.` : "This skill has no scripts.";
  throw new Error(`there is no script ${shown} in ${folder}. ${advice}`);
}
