import { splitFields } from "../../../../project/git.js";
import type { Tree } from "../../../../project/tree.js";
import { visitPaced } from "./pace.js";

const MAX_COMMITS = 500;
/** A commit with more files than this says nothing about which files belong together. */
const MAX_FILES = 60;

export interface Commit {
  subject: string;
  paths: string[];
}

/** The latest commits up to `head`, newest first, each with those of its files that the tree still has. */
export async function readHistory(tree: Tree, head: string | undefined): Promise<Commit[]> {
  if (!head) return [];
  const files = await tree.files();
  const plain = ["--no-merges", "--no-renames", "--no-show-signature", "--no-relative", "--no-color", "--root"];
  // No path begins with a slash, so that marks a subject.
  const output = await tree.git(["log", `-${MAX_COMMITS}`, ...plain, "-z", "--name-only", "--format=/%s", head, "--"]);
  const commits: Commit[] = [];
  await visitPaced(splitFields(output), (field) => {
    const path = field.replace(/^\n/, "");
    if (field.startsWith("/")) commits.push({ subject: field.slice(1), paths: [] });
    else if (files.has(path)) commits.at(-1)?.paths.push(path);
  });
  return commits.filter(({ paths }) => paths.length > 0 && paths.length <= MAX_FILES);
}
