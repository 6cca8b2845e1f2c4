import { bindGit, Tree } from "../tree.js";
import { NO_GIT_LOCATION } from "../worktrees/repository.js";
import { buildTestPlan } from "./required.js";

/** The commands that run all tests of a commit or tree. Linters and type checks are left out. */
export async function findTestCommands(directory: string, treeId: string): Promise<string[]> {
  const { suites, wrapper } = await buildTestPlan(new Tree(bindGit(directory, NO_GIT_LOCATION), treeId));
  return [...new Set([...suites.map(({ check }) => check), wrapper].flatMap((check) => check?.command ?? []))];
}
