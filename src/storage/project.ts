import { readFile, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { realOrGiven } from "./paths.js";

interface Project {
  /** The main checkout, which its linked worktrees share. For those of a bare repository, that repository. */
  root: string;
  worktree: string;
  git: boolean;
}

const MAX_FILE_BYTES = 1 << 20;

/** Empty unless `path` is a small plain file: reading a pipe would never end. */
async function readSmall(path: string): Promise<string> {
  try {
    const stats = await stat(path);
    return stats.isFile() && stats.size <= MAX_FILE_BYTES ? (await readFile(path, "utf8")).trim() : "";
  } catch {
    return "";
  }
}

/** The git directory of the working tree whose top is `folder`, if it is one. */
async function gitDirOf(folder: string): Promise<string | undefined> {
  const dotGit = join(folder, ".git");
  const pointer = /^gitdir:\s*(.+)/.exec(await readSmall(dotGit))?.[1];
  const gitDir = pointer ? resolve(folder, pointer) : dotGit;
  return (await readSmall(join(gitDir, "HEAD"))) ? realOrGiven(gitDir) : undefined;
}

/** The checkout that a repository belongs to, where the repository tells. */
async function checkoutOf(repository: string): Promise<string | undefined> {
  const config = await readSmall(join(repository, "config"));
  if (/^\s*bare\s*=\s*true\s*$/im.test(config)) return repository;
  // A submodule's repository lies inside its parent's, and points back.
  const worktree = /^\s*worktree\s*=\s*"?(.+?)"?\s*$/im.exec(config)?.[1];
  if (worktree) return realOrGiven(resolve(repository, worktree));
  return basename(repository) === ".git" ? dirname(repository) : undefined;
}

async function rootOf(worktree: string, gitDir: string): Promise<string> {
  const common = await readSmall(join(gitDir, "commondir"));
  if (!common) return (await checkoutOf(gitDir)) === gitDir ? gitDir : worktree;
  const repository = await realOrGiven(resolve(gitDir, common));
  return (await checkoutOf(repository)) ?? repository;
}

/** All paths are real. A submodule is its own project; outside git, so is each directory. Never throws. */
export async function findProject(directory: string): Promise<Project> {
  const start = await realOrGiven(directory);
  for (let folder = start; ; folder = dirname(folder)) {
    const gitDir = await gitDirOf(folder);
    if (gitDir) return { root: await rootOf(folder, gitDir), worktree: folder, git: true };
    if (folder === dirname(folder)) return { root: start, worktree: start, git: false };
  }
}

/** The branch that is checked out in a working tree, or the start of its commit. Never throws. */
export async function branchOf(worktree: string): Promise<string | undefined> {
  const gitDir = await gitDirOf(worktree);
  const head = gitDir ? await readSmall(join(gitDir, "HEAD")) : "";
  // A repository that keeps its refs in tables has a placeholder here.
  return /^ref: refs\/heads\/([^.].*)/.exec(head)?.[1] ?? /^[0-9a-f]{7}/.exec(head)?.[0];
}
