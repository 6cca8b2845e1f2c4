import { allowedGlobs, avoidGlobs, isAvoided, type TaskType } from "./boundary.js";
import { LOCK, zonesOf } from "./boundary-avoid.js";
import { namedPaths, wishOf } from "./boundary-task.js";
import { rankFiles } from "./rank.js";
import { historyOf } from "./rank-history.js";
import { surveyOf } from "./rank-survey.js";
import type { Tree } from "./tree.js";

/** Globs are picomatch's with `dot: true`, from the top of the repository. Where both lists match, avoiding wins. */
interface Contract {
  mustInspect: string[];
  allowedEditGlobs: string[];
  avoidEditGlobs: string[];
}

/** `head` is the last commit whose history may be used; an empty repository has none. */
export async function contractFor(
  tree: Tree,
  text: string,
  type: TaskType,
  head: string | undefined,
): Promise<Contract> {
  const task = wishOf(text);
  const paths = [...(await tree.files()).keys()];
  const [survey, history] = await Promise.all([surveyOf(tree, task), historyOf(tree, head)]);
  const named = await namedPaths(task, paths);
  const zones = await zonesOf(tree, task, named, survey.generated);
  const eligible = (path: string): boolean => !isAvoided(zones, path) && !LOCK.test(path);
  const mustInspect = await rankFiles({ tree, survey, history, named: named.files, eligible });
  return {
    mustInspect,
    allowedEditGlobs: allowedGlobs({ task, type, paths, mustInspect, mentions: survey.mentions, named, zones }),
    avoidEditGlobs: avoidGlobs(zones),
  };
}
