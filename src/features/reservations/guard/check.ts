import { createShellActor } from "../../../api/actors.js";
import { warn } from "../../../api/cli-output.js";
import { git as runGit, splitFields } from "../../../project/git.js";
import { findProject } from "../../../project/project.js";
import { errorText } from "../../../util/errors.js";
import { findClashes, formatClashes } from "../clashes.js";
import { installGuard } from "./install.js";

/** Lists both paths of a rename. In a hook, git's environment points to the index that is being committed. */
async function listStagedPaths(tree: string): Promise<string[]> {
  const args = ["diff", "--cached", "--name-only", "--no-renames", "--ignore-submodules=none", "-z"];
  return runGit(tree, args).then(splitFields, (cause: unknown) => {
    throw new Error(`git cannot list the staged files: ${errorText(cause).trim()}`, { cause });
  });
}

/** Fails if a staged file is reserved by a live session other than the committer. */
export async function guard({ install }: { install?: boolean }): Promise<void> {
  const { worktree, git } = await findProject(process.cwd());
  if (!git) throw new Error(`${worktree} is not in a git repository. Run peermesh guard where you commit.`);
  if (install) return installGuard(worktree);
  const viewer = await createShellActor(worktree);
  const clashes = await findClashes(viewer, worktree, await listStagedPaths(worktree));
  for (const text of formatClashes(clashes.filter(({ isBlocking }) => !isBlocking))) warn(`warning: ${text}`);
  const blocking = formatClashes(clashes.filter(({ isBlocking }) => isBlocking));
  if (blocking.length === 0) return;
  const advice = "Ask the holder to release them, or leave them out with git restore --staged.";
  throw new Error(["this commit has files that a peer has reserved.", ...blocking, advice].join("\n"));
}
