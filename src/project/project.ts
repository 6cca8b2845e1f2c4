import { readFile, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { writeAtomic } from "../storage/atomic-file.js";
import { tryRealpath } from "../storage/paths.js";
import { ignore } from "../util/errors.js";

interface Project {
  /** The main checkout, which its linked worktrees share. For those of a bare repository, that repository. */
  root: string;
  worktree: string;
  git: boolean;
}

const MAX_FILE_BYTES = 1 << 20;
/** After `git init --separate-git-dir`, git does not record where the main checkout is. This file of ours does. */
const CHECKOUT_NOTE = "peermesh-checkout";

/** Empty unless `path` is a small, readable, plain file. Reading a pipe would never end. */
async function readSmall(path: string): Promise<string> {
  try {
    const stats = await stat(path);
    return stats.isFile() && stats.size <= MAX_FILE_BYTES ? (await readFile(path, "utf8")).trim() : "";
  } catch {
    return "";
  }
}

/** The git directory of the working tree whose top is `folder`, if it is one. */
export async function findGitDir(folder: string): Promise<string | undefined> {
  const dotGit = join(folder, ".git");
  const pointer = /^gitdir:\s*(.+)/.exec(await readSmall(dotGit))?.[1];
  const gitDir = pointer ? resolve(folder, pointer) : dotGit;
  return (await readSmall(join(gitDir, "HEAD"))) ? tryRealpath(gitDir) : undefined;
}

/** The checkout that a repository belongs to, if the repository records it. */
async function findCheckout(repository: string): Promise<string | undefined> {
  const config = await readSmall(join(repository, "config"));
  if (/^\s*bare\s*=\s*true\s*$/im.test(config)) return repository;
  // A submodule's repository lies inside its parent's, and points back.
  const worktree = /^\s*worktree\s*=\s*"?(.+?)"?\s*$/im.exec(config)?.[1];
  if (worktree) return tryRealpath(resolve(repository, worktree));
  return basename(repository) === ".git" ? dirname(repository) : undefined;
}

function hasState(root: string): Promise<boolean> {
  return stat(join(root, ".opencode", "state")).then(Boolean, () => false);
}

/** State that a linked worktree has stored in the repository stays there. Otherwise the main checkout holds it. */
async function claimSeparateRepository(worktree: string, repository: string): Promise<string> {
  if (await hasState(repository)) return (await hasState(worktree)) ? worktree : repository;
  const note = join(repository, CHECKOUT_NOTE);
  if ((await readSmall(note)) === worktree) return worktree;
  await writeAtomic(note, `${worktree}\n`).catch(ignore("a read-only repository gets no new worktrees to read it"));
  return worktree;
}

async function readCheckoutNote(repository: string): Promise<string | undefined> {
  const noted = await readSmall(join(repository, CHECKOUT_NOTE));
  if (!noted || (await hasState(repository))) return undefined;
  return (await findGitDir(noted)) === repository ? noted : undefined;
}

async function findRoot(worktree: string, gitDir: string): Promise<string> {
  const common = await readSmall(join(gitDir, "commondir"));
  if (common) {
    const repository = await tryRealpath(resolve(gitDir, common));
    return (await readCheckoutNote(repository)) ?? (await findCheckout(repository)) ?? repository;
  }
  const checkout = await findCheckout(gitDir);
  return checkout === gitDir || checkout === worktree ? checkout : claimSeparateRepository(worktree, gitDir);
}

/** All paths are real. A submodule is its own project; outside git, so is each directory. Never throws. */
export async function findProject(directory: string): Promise<Project> {
  const start = await tryRealpath(directory);
  for (let folder = start; ; folder = dirname(folder)) {
    const gitDir = await findGitDir(folder);
    if (gitDir) return { root: await findRoot(folder, gitDir), worktree: folder, git: true };
    if (folder === dirname(folder)) return { root: start, worktree: start, git: false };
  }
}

/** The branch that is checked out in a working tree, or the start of its commit. Never throws. */
export async function readBranch(worktree: string): Promise<string | undefined> {
  const gitDir = await findGitDir(worktree);
  const head = gitDir ? await readSmall(join(gitDir, "HEAD")) : "";
  // A repository that keeps its refs in tables has a placeholder here.
  return /^ref: refs\/heads\/([^.].*)/.exec(head)?.[1] ?? /^[0-9a-f]{7}/.exec(head)?.[0];
}
