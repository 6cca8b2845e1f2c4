/** A look at one peer: its last answer, and what it has changed. */
import { z } from "zod";
import { callTarget } from "../../delivery/connection-pool.js";
import type { MeshNode } from "../../mesh/node.js";
import { findGitDir, findProject } from "../../project/project.js";
import { readRecord } from "../../project/worktrees/record.js";
import { readGit, readGitFields } from "../../project/worktrees/repository.js";
import type { Peer } from "../../registry/roster.js";
import { errorText } from "../../util/errors.js";
import { formatPaths } from "../landing/result.js";

const ANSWER_MS = 5000;
const MOST_FILES = 200;
const peeked = z.object({ answer: z.string().optional() });

export interface Peek {
  /** The peer's own words. */
  answer?: string;
  /** Why there is no answer. */
  noAnswer: string;
  changes: string;
}

async function readAnswer(node: MeshNode, peer: Peer): Promise<Omit<Peek, "changes">> {
  if (!peer.session) return { noAnswer: "It has no session that peermesh can read." };
  try {
    const holder = await node.connections.findHolder(peer.id);
    const result = holder && (await callTarget(holder.link, peer.id, "peek", null, ANSWER_MS));
    if (!result) return { noAnswer: "Its session is not open." };
    return { ...peeked.parse(result.value), noAnswer: "It has not answered yet." };
  } catch (error) {
    return { noAnswer: `Its process gives no answer: ${errorText(error)}` };
  }
}

/** In a worker's worktree, all that its target lacks. Elsewhere, what is not committed. */
async function summarizeChanges({ directory }: Peer, width: number): Promise<string> {
  const { worktree } = await findProject(directory);
  const gitDir = await findGitDir(worktree);
  if (!gitDir) return "Its folder is in no git repository.";
  const target = (await readRecord(gitDir))?.target;
  const base =
    target && (await readGit(worktree, ["merge-base", "HEAD", `refs/heads/${target}`], { tolerate: [1, 128] }));
  // `git diff` would refresh the index, and its lock could fail a command of the agent that works there.
  const args = ["-c", "core.quotePath=false", "diff-index", "-M", `--stat=${width}`, `--stat-count=${MOST_FILES}`];
  const [stat, untracked] = await Promise.all([
    readGit(worktree, [...args, base || "HEAD", "--"], { tolerate: [128] }),
    readGitFields(worktree, [
      "ls-files",
      "-z",
      "--others",
      "--exclude-standard",
      "--directory",
      "--no-empty-directory",
    ]),
  ]);
  const lines = [stat, untracked.length > 0 && ` New: ${formatPaths(untracked)}`].filter(Boolean);
  if (lines.length === 0)
    return base ? `It has no change that ${target} lacks.` : "Its folder has no uncommitted change.";
  return [base ? `Not in ${target} yet:` : "Not committed in its folder, by whoever works there:", ...lines].join("\n");
}

/** Never rejects: each part says why it is missing. `width` is that of the diff's summary. */
export async function peek(node: MeshNode, peer: Peer, width: number): Promise<Peek> {
  const [answer, changes] = await Promise.all([
    readAnswer(node, peer),
    summarizeChanges(peer, width).catch((error: unknown) => `They cannot be read: ${errorText(error)}`),
  ]);
  return { ...answer, changes };
}
