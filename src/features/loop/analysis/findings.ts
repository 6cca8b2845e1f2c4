import { posix } from "node:path";
import { asksForLock, readTestRequest } from "../contract/request.js";
import type { Finding } from "../finding.js";
import type { Change, Tree } from "../tree.js";
import { CodeBase } from "./code-base.js";
import { importFindings } from "./links.js";
import { isForeign } from "./module.js";
import { scriptFindings } from "./scripts.js";
import { testFindings } from "./tests.js";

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
function lockFindings(changes: Change[]): Finding[] {
  return changes.flatMap(({ path }): Finding[] => {
    const manifests = LOCKS.find(([locks]) => locks.includes(posix.basename(path)))?.[1];
    if (!manifests || isForeign(path)) return [];
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    if (changes.some((other) => other.path.startsWith(folder) && manifests.includes(posix.basename(other.path))))
      return [];
    return [
      { kind: "contract", level: "forbidden", file: path, message: `${path} changed without ${folder}${manifests[0]}` },
    ];
  });
}

/** What the changes broke or invented in the code. What `task` asks for, or cannot be told for sure, gives no finding. */
export async function codeFindings(before: Tree, after: Tree, changes: Change[], task = ""): Promise<Finding[]> {
  if (changes.length === 0) return [];
  const [old, present] = await Promise.all([CodeBase.of(before), CodeBase.of(after)]);
  const found = await Promise.all([
    ...lockFindings(changes).map(async (each) => ((await asksForLock(task, each.file ?? "", present)) ? [] : [each])),
    importFindings(old, present, changes),
    scriptFindings(old, present, changes),
    readTestRequest(task, old, present, changes).then((request) => testFindings(old, present, changes, request)),
  ]);
  return [...new Map(found.flat().map((each) => [each.message, each])).values()];
}
