/** A worker's own checkout. No git command here uses --force, so git refuses anything that would lose work. */
import { copyFile, mkdir, realpath, symlink } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { prepareConfigFolder } from "../../project/config-folder.js";
import { git as runGit } from "../../project/git.js";
import { findProject } from "../../project/project.js";
import { disk } from "../../storage/disk.js";
import { errorText, tolerate } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { toOneLine } from "../../util/text.js";

export interface Worktree {
  branch: string;
  top: string;
  /** The folder in this worktree that corresponds to the parent's directory. */
  directory: string;
  /** Removes a worktree that was never used. */
  discard(): Promise<void>;
}

async function git(cwd: string, ...args: string[]): Promise<string> {
  try {
    return (await runGit(cwd, args)).toString().trim();
  } catch (cause) {
    throw new Error(toOneLine(errorText(cause), 300), { cause });
  }
}

/** A new checkout's `.opencode` has no packages, and OpenCode would wait to download them. Reuse the original's. */
async function preparePackages(folder: string, original: string): Promise<void> {
  const [names, installed] = await Promise.all([disk.list(folder), disk.list(original)]);
  if (names.length === 0) return;
  if (!names.includes("package.json")) return prepareConfigFolder(folder);
  if (!installed.includes("node_modules")) return;
  await tolerate(symlink(join(original, "node_modules"), join(folder, "node_modules")), "EEXIST");
  for (const name of ["package-lock.json", ".gitignore"])
    if (installed.includes(name) && !names.includes(name)) await copyFile(join(original, name), join(folder, name));
}

/** Creates a branch at the commit that `from` is on, and checks it out in a new folder in `parentFolder`. */
export async function addWorktree(from: string, parentFolder: string, name: string): Promise<Worktree> {
  const project = await findProject(from);
  const advice = "Start the worker without `worktree`";
  if (!project.git) throw new Error(`${from} is not in a git repository. ${advice}.`);
  await git(from, "rev-parse", "--verify", "HEAD").catch((error: unknown) => {
    throw new Error(`there is no commit to branch from (${errorText(error)}). ${advice}, or commit first.`);
  });
  const slug = `${name.toLowerCase().replaceAll(" ", "-")}-${nonce(4)}`;
  const branch = `peermesh/${slug}`;
  await mkdir(parentFolder, { recursive: true });
  const top = join(await realpath(parentFolder), `${basename(project.root)}-${slug}`);
  await git(from, "worktree", "add", "--quiet", "-b", branch, top, "HEAD").catch((error: unknown) => {
    throw new Error(`git cannot make a worktree: ${errorText(error)}. ${advice}.`);
  });
  const inner = relative(project.worktree, await realpath(from));
  const directory = join(top, inner);
  await mkdir(directory, { recursive: true });
  const steps = inner.split("/").filter(Boolean);
  for (let depth = 0; depth <= steps.length; depth++) {
    const folder = join(...steps.slice(0, depth), ".opencode");
    await preparePackages(join(top, folder), join(project.worktree, folder));
  }
  const discard = async (): Promise<void> => {
    await git(from, "worktree", "remove", top);
    await git(from, "branch", "--delete", branch);
  };
  return { branch, top, directory, discard };
}

/** Describes the branch and the uncommitted changes. Never rejects. */
export async function describeWorktree(directory: string): Promise<string> {
  try {
    const [branch, changes, { worktree }] = await Promise.all([
      git(directory, "branch", "--show-current"),
      git(directory, "--no-optional-locks", "status", "--porcelain", "--ignore-submodules=none"),
      findProject(directory),
    ]);
    const left = changes ? `${changes.split("\n").length} path(s) not committed` : "nothing uncommitted";
    return `${branch ? `Branch ${branch}` : "Detached HEAD"}, in ${worktree}: ${left}.`;
  } catch (error) {
    return `Its worktree ${directory} cannot be read: ${errorText(error)}`;
  }
}
