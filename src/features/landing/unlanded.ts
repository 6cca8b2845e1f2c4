/** Finds what removing a worker's worktree and its branch would lose. */
import { lstat, readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { findGitDir } from "../../project/project.js";
import { findChangedCopy } from "../../project/worktrees/changed-copy.js";
import { findOperation } from "../../project/worktrees/move-branch.js";
import { type Checkout, listDirty, type Repository, readGitFields } from "../../project/worktrees/repository.js";
import { disk } from "../../storage/disk.js";
import { tolerate } from "../../util/errors.js";
import { formatPaths } from "./result.js";
import type { WorkerTree } from "./source.js";

export interface TreeState {
  target?: string;
  /** Commits that the target does not have. After a squash they are counted although their content has landed. */
  ahead: number;
  uncommitted: string[];
  /** Whether the target has the content of all its commits. */
  landed: boolean;
  /** The branch that was made for the worker, with its commit. */
  own?: { branch: string; commit: string };
  /** Why it cannot be removed without loss. */
  loss?: string;
}

/** A worktree whose folder was deleted still has its git folder, and with that its record, HEAD and submodules. */
export async function addLostGitDirs({ commonDir }: Repository, checkouts: readonly Checkout[]): Promise<Checkout[]> {
  const byPath = new Map<string, string>();
  for (const name of await disk.list(join(commonDir, "worktrees"))) {
    const gitDir = join(commonDir, "worktrees", name);
    const pointer = await tolerate(readFile(join(gitDir, "gitdir"), "utf8"), "ENOENT", "ENOTDIR");
    if (pointer) byPath.set(dirname(resolve(gitDir, pointer.trim())), gitDir);
  }
  return checkouts.map((checkout) => ({ ...checkout, gitDir: checkout.gitDir ?? byPath.get(checkout.path) }));
}

/** A submodule's name may have slashes, and a submodule may have its own. */
async function listModules(folder: string): Promise<string[]> {
  if (!(await tolerate(lstat(folder), "ENOENT"))?.isDirectory()) return [];
  const names = await disk.list(folder);
  if (names.includes("HEAD") && names.includes("objects"))
    return [folder, ...(await listModules(join(folder, "modules")))];
  return (await Promise.all(names.map((name) => listModules(join(folder, name))))).flat();
}

/** Each worktree has its own clones of the submodules, so a commit there exists nowhere else until it is pushed. */
async function findUnpushedModule(
  repository: Repository,
  gitDir: string,
  index: string[],
  top: string,
): Promise<string | undefined> {
  const links = index.flatMap((row) => /^. 160000 .*?\t(.*)/s.exec(row)?.[1] ?? []);
  const present = await Promise.all(links.map((path) => findGitDir(join(top, path))));
  const modules = new Set([...(await listModules(join(gitDir, "modules"))), ...present.flatMap((one) => one ?? [])]);
  const args = ["rev-list", "-1", "--exclude=refs/tags/*", "--all", "--not", "--remotes"];
  for (const module of modules)
    if (await repository.git([`--git-dir=${module}`, "--work-tree=.", ...args])) return module;
  return undefined;
}

/** A commit that was made on a detached HEAD and then left is only in the worktree's own log. */
async function findAbandonedCommit(
  repository: Repository,
  gitDir: string,
  target: string,
): Promise<string | undefined> {
  const log = await repository.git([`--git-dir=${gitDir}`, "log", "--walk-reflogs", "--format=%gs", "HEAD", "--"]);
  for (const [, commit = ""] of log.matchAll(/^checkout: moving from ([0-9a-f]{40,64}) to /gm)) {
    const isOnlyHere = await repository.git(["rev-list", "-1", "--ignore-missing", commit, "--not", "--glob=refs/*"]);
    if (isOnlyHere && !(await repository.contains(target, commit))) return commit;
  }
  return undefined;
}

/** Work that `git status` does not show. */
async function findHiddenWork(
  repository: Repository,
  { path, gitDir = "" }: Checkout,
  { exists, branches, target }: { exists: boolean; branches: string[]; target: string },
): Promise<string | undefined> {
  const stashes = await repository.git([
    "log",
    "--walk-reflogs",
    "--format=%gs",
    "--ignore-missing",
    "refs/stash",
    "--",
  ]);
  if (stashes.split("\n").some((line) => branches.includes(/^(?:WIP on|On) ([^:]+):/.exec(line)?.[1] ?? "")))
    return "a stash was made on its branch";
  const abandoned = await findAbandonedCommit(repository, gitDir, target);
  if (abandoned) return `commit ${abandoned.slice(0, 12)}, made on a detached HEAD, is on no branch`;
  const index = exists ? await readGitFields(path, ["ls-files", "-z", "-v", "--stage"]) : [];
  const module = await findUnpushedModule(repository, gitDir, index, path);
  if (module) return `the submodule in ${module} has a commit or a stash that is not pushed`;
  // These flags hide a change from git. A sparse checkout sets one too, but only on files that are absent.
  for (const file of index.flatMap((row) => /^[a-zS] (?!160000).*?\t(.*)/s.exec(row)?.[1] ?? []))
    if (await tolerate(lstat(join(path, file)), "ENOENT", "ENOTDIR"))
      return `git is told to overlook changes in ${formatPaths([file])}`;
  return undefined;
}

/** `fallback` is the target of a worktree whose record names none. */
export async function readTreeState(
  repository: Repository,
  { checkout, record }: WorkerTree,
  fallback: string | undefined,
): Promise<TreeState> {
  const target = record.target ?? fallback;
  const branch = record.branch ?? checkout.branch ?? "";
  const exists = (await findGitDir(checkout.path)) !== undefined;
  const [[targetTip, branchTip], head, dirty, operation] = await Promise.all([
    repository.readBranches(target ?? "", branch),
    repository.git([`--git-dir=${checkout.gitDir}`, "rev-parse", "--verify", "HEAD"]),
    exists ? listDirty(checkout.path) : [],
    findOperation(checkout),
  ]);
  const uncommitted = dirty.map(({ path }) => path);
  if (!target || !targetTip || target === branch) {
    const loss = target && !targetTip ? `its target ${target} is gone` : "it has no target branch";
    return { target, ahead: 0, uncommitted, landed: false, loss };
  }
  const tips = [...new Set([head, branchTip ?? head])];
  const ahead = Number(await repository.git(["rev-list", "--count", ...tips, "--not", targetTip, "--"]));
  const landed =
    ahead === 0 || (await Promise.all(tips.map((tip) => repository.contains(targetTip, tip)))).every(Boolean);
  const findLoss = async (): Promise<string | undefined> => {
    if (uncommitted.length > 0) return `not committed: ${formatPaths(uncommitted)}`;
    if (!landed) return `its work is not in ${target}`;
    if (operation) return `it is in the middle of a ${operation.name}`;
    if (!exists && (await disk.list(checkout.path)).length > 0) return "its folder has files, but git has lost them";
    const source = record.source ?? repository.root;
    const copy = exists && (await findChangedCopy(source, checkout.path));
    if (copy) return `the ignored file ${formatPaths([copy])} is not the same in ${source}. Copy it there or delete it`;
    return findHiddenWork(repository, checkout, {
      exists,
      branches: [branch, checkout.branch ?? branch].filter(Boolean),
      target: targetTip,
    });
  };
  const own = branchTip ? { branch, commit: branchTip } : undefined;
  return { target, ahead, uncommitted, landed, own, loss: await findLoss() };
}
