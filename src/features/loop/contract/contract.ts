import { posix } from "node:path";
import { Files } from "../analysis/files.js";
import { importedFiles } from "../analysis/imports.js";
import type { Tree } from "../tree.js";
import { findZones, LOCK } from "./boundary/avoid.js";
import { allowedGlobs, avoidGlobs, isAvoided, type TaskType } from "./boundary/globs.js";
import { namedPaths } from "./boundary/task.js";
import { readHistory } from "./rank/history.js";
import { rankFiles } from "./rank/rank.js";
import { scanWords } from "./rank/scan.js";
import { prohibitedIn, readRequest, splitClauses } from "./task-clauses.js";

/** Globs are picomatch's with `dot: true`, from the top of the repository. Where both lists match, avoiding wins. */
interface Contract {
  mustInspect: string[];
  allowedEditGlobs: string[];
  avoidEditGlobs: string[];
}

/** The files that import any of these, and so must change when it is moved or removed. */
async function importersOf(tree: Tree, files: readonly string[]): Promise<string[]> {
  if (files.length === 0) return [];
  const names = files.map((path) => posix.parse(path.replace(/\/(?:index|__init__)\.\w+$/, "")).name);
  const imports = await importedFiles(tree, await new Files(tree, await tree.files()).holding(names));
  return [...imports].filter(([, targets]) => targets.some((path) => files.includes(path))).map(([path]) => path);
}

/** `head` is the last commit whose history may be used; an empty repository has none. */
export async function contractFor(
  tree: Tree,
  text: string,
  type: TaskType,
  head: string | undefined,
): Promise<Contract> {
  const task = readRequest(text);
  const paths = [...(await tree.files()).keys()];
  const [survey, history] = await Promise.all([scanWords(tree, task), readHistory(tree, head)]);
  const named = await namedPaths(task, paths);
  const zones = await findZones(tree, task, named, await namedPaths(prohibitedIn(text), paths), survey.generated);
  const eligible = (path: string): boolean => !isAvoided(zones, path) && !LOCK.test(path);
  const mustInspect = await rankFiles({ tree, survey, history, named: named.files, eligible });
  const moved = splitClauses(task, "delete|remove|drop|rename|move").map(({ object }) => object);
  const importers = await importersOf(tree, (await namedPaths(moved.join("\n"), paths)).files);
  const mentions = [...importers, ...survey.mentions];
  return {
    mustInspect,
    allowedEditGlobs: allowedGlobs({ task, type, paths, mustInspect, mentions, named, zones }),
    avoidEditGlobs: avoidGlobs(zones),
  };
}
