/** What a worker has changed, for its report. */
import { findGitDir, findProject } from "../../project/project.js";
import { readRecord } from "../../project/worktrees/record.js";
import { listDirty, readGit, readGitFields } from "../../project/worktrees/repository.js";
import { pluralize } from "../../util/text.js";
import { formatPaths } from "../landing/result.js";

const SHOWN_COMMITS = 10;

export function formatFiles(files: readonly string[]): string {
  return `${pluralize(files.length, "file")} changed${files.length > 0 ? `: ${formatPaths(files)}` : ""}`;
}

/** Counts from the commit that the worktree started at, and leaves out what merges brought in. */
export async function describeCommits(directory: string): Promise<string | undefined> {
  const { worktree } = await findProject(directory);
  const gitDir = await findGitDir(worktree);
  const record = gitDir ? await readRecord(gitDir) : undefined;
  if (!record?.start) return undefined;
  const own = ["--first-parent", "--no-merges", `${record.start}..HEAD`, "--"];
  const [listed, committed, dirty] = await Promise.all([
    readGit(worktree, ["rev-list", "--abbrev-commit", ...own]),
    readGitFields(worktree, ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", ...own]),
    listDirty(worktree),
  ]);
  const commits = listed.split("\n").filter(Boolean);
  const shown = commits.slice(0, SHOWN_COMMITS).join(", ") + (commits.length > SHOWN_COMMITS ? ", …" : "");
  const files = [...new Set([...committed, ...dirty.map(({ path }) => path)])].filter(Boolean).sort();
  return `${pluralize(commits.length, "commit")}${shown && ` (${shown})`}, ${formatFiles(files)}.`;
}
