import { posix } from "node:path";
import type { Tree } from "../../../project/tree.js";
import { listImportedFiles } from "../analysis/code-base.js";
import { Files } from "../repo/files.js";
import type { Contract, TaskType } from "../traces/trace.js";
import { findZones, LOCK } from "./boundary/avoid.js";
import { buildAllowedGlobs, isAvoided, toGlobs } from "./boundary/globs.js";
import { findNamedPaths } from "./boundary/task.js";
import { readHistory } from "./rank/history.js";
import { rankFiles } from "./rank/rank.js";
import { scanWords } from "./rank/scan.js";
import { findProhibited, readRequest, splitClauses } from "./task-clauses.js";

/** The files that import any of these, and so must change when it is moved or removed. */
async function findImporters(tree: Tree, files: readonly string[]): Promise<string[]> {
  if (files.length === 0) return [];
  const names = files.map((path) => posix.parse(path.replace(/\/(?:index|__init__)\.\w+$/, "")).name);
  const imports = await listImportedFiles(tree, await new Files(tree, await tree.files()).findContaining(names));
  return [...imports].filter(([, targets]) => targets.some((path) => files.includes(path))).map(([path]) => path);
}

/** `head` is the last commit whose history may be used; an empty repository has none. */
export async function buildContract(
  tree: Tree,
  text: string,
  type: TaskType,
  head: string | undefined,
): Promise<Contract> {
  const task = readRequest(text);
  const paths = [...(await tree.files()).keys()];
  const [survey, history] = await Promise.all([scanWords(tree, task), readHistory(tree, head)]);
  const named = await findNamedPaths(task, paths);
  const zones = await findZones(tree, task, named, await findNamedPaths(findProhibited(text), paths), survey.generated);
  const eligible = (path: string): boolean => !isAvoided(zones, path) && !LOCK.test(path);
  const mustInspect = await rankFiles({ tree, survey, history, named: named.files, eligible });
  const moved = splitClauses(task, "delete|remove|drop|rename|move").map(({ object }) => object);
  const importers = await findImporters(tree, (await findNamedPaths(moved.join("\n"), paths)).files);
  const mentions = [...importers, ...survey.mentions];
  return {
    mustInspect,
    allowedEditGlobs: buildAllowedGlobs({ task, type, paths, mustInspect, mentions, named, zones }),
    avoidEditGlobs: toGlobs(zones.closed),
  };
}
