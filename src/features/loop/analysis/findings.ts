import { posix } from "node:path";
import { isForeign } from "../../../project/checks/paths.js";
import type { Change, Tree } from "../../../project/tree.js";
import { asksForLock } from "../contract/request.js";
import type { Finding } from "../finding.js";
import { CodeBase } from "./code-base.js";
import { checkImports } from "./links.js";
import { checkScripts } from "./scripts.js";
import { checkTests } from "./tests.js";

const LOCKS: [locks: string[], manifests: string[]][] = [
  [
    ["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"],
    ["package.json", "pnpm-workspace.yaml"],
  ],
  [["poetry.lock", "uv.lock", "pdm.lock"], ["pyproject.toml"]],
  [["Pipfile.lock"], ["Pipfile"]],
  [["Cargo.lock"], ["Cargo.toml"]],
  [["go.sum"], ["go.mod"]],
  [["Gemfile.lock"], ["Gemfile"]],
  [["composer.lock"], ["composer.json"]],
];

/** A lock file also covers the workspaces below it. */
function checkLockFiles(changes: Change[]): Finding[] {
  return changes.flatMap(({ path }): Finding[] => {
    const manifests = LOCKS.find(([locks]) => locks.includes(posix.basename(path)))?.[1];
    if (!manifests || isForeign(path)) return [];
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    const isManifest = (other: Change) =>
      other.path.startsWith(folder) && manifests.includes(posix.basename(other.path));
    const message = `${path} changed without ${folder}${manifests[0]}`;
    return changes.some(isManifest) ? [] : [{ kind: "contract", level: "forbidden", file: path, message }];
  });
}

/** Finds what the changes broke or invented. Skips what `task` asks for, and anything that is not certain. */
export async function checkCode(before: Tree, after: Tree, changes: Change[], task = ""): Promise<Finding[]> {
  if (changes.length === 0) return [];
  const [old, present] = await Promise.all([CodeBase.load(before), CodeBase.load(after)]);
  const found = await Promise.all([
    ...checkLockFiles(changes).map(async (each) => ((await asksForLock(task, each.file ?? "", present)) ? [] : [each])),
    checkImports(old, present, changes),
    checkScripts(old, present, changes),
    checkTests(old, present, changes, task),
  ]);
  return [...new Map(found.flat().map((each) => [each.message, each])).values()];
}
