/** What a worker has changed, for its report. */
import { findGitDir, findProject } from "../../project/project.js";
import { readRecord } from "../../project/worktrees/record.js";
import { listDirty, readGit, readGitFields } from "../../project/worktrees/repository.js";
import { pluralize } from "../../util/text.js";
import { CATCH_UP, formatPaths } from "../landing/result.js";

const SHOWN_COMMITS = 10;

export function formatFiles(files: readonly string[]): string {
  return `${pluralize(files.length, "file")} changed${files.length > 0 ? `: ${formatPaths(files)}` : ""}`;
}

/**
 * The ranges with the worker's own commits, newest first. After a landing its branch moves up to the target, whose
 * first parents are not its own, so each such move starts a new range.
 */
async function listOwnRanges(worktree: string, start: string): Promise<string[]> {
  const branch = (await readGit(worktree, ["symbolic-ref", "--quiet", "HEAD"], { tolerate: [1] })).trim();
  const log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", branch, "--"];
  const moves = branch ? (await readGit(worktree, log)).split("\n").filter(Boolean) : [];
  const readCommit = (move: string): string => move.slice(0, move.indexOf(" "));
  const ranges: string[] = [];
  let tip = "HEAD";
  for (const [index, move] of moves.entries()) {
    if (!move.startsWith(`${readCommit(move)} ${CATCH_UP}`)) continue;
    ranges.push(`${readCommit(move)}..${tip}`);
    tip = readCommit(moves[index + 1] ?? `${start} `);
  }
  return [...ranges, `${start}..${tip}`];
}

/** Counts from the commit that the worktree started at, and leaves out what merges brought in. */
export async function describeCommits(directory: string): Promise<string | undefined> {
  const { worktree } = await findProject(directory);
  const gitDir = await findGitDir(worktree);
  const record = gitDir ? await readRecord(gitDir) : undefined;
  if (!record?.start) return undefined;
  const [ranges, dirty] = await Promise.all([listOwnRanges(worktree, record.start), listDirty(worktree)]);
  const commits: string[] = [];
  const committed: string[] = [];
  for (const range of ranges) {
    const own = ["--first-parent", "--no-merges", range, "--"];
    const [listed, changed] = await Promise.all([
      readGit(worktree, ["rev-list", "--abbrev-commit", ...own]),
      readGitFields(worktree, ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", ...own]),
    ]);
    commits.push(...listed.split("\n").filter(Boolean));
    committed.push(...changed);
  }
  const shown = commits.slice(0, SHOWN_COMMITS).join(", ") + (commits.length > SHOWN_COMMITS ? ", …" : "");
  const files = [...new Set([...committed, ...dirty.map(({ path }) => path)])].filter(Boolean).sort();
  return `${pluralize(commits.length, "commit")}${shown && ` (${shown})`}, ${formatFiles(files)}.`;
}
