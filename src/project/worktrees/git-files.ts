/** Reads branches and checkouts from git's files, which saves a process. Undefined means that git has to be asked. */
import { readdir, readFile, realpath } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";
import { ignore } from "../../util/errors.js";

const OBJECT_ID = /^[0-9a-f]{40,64}$/;
const askGit = ignore("git is asked instead, and reports a real fault");

async function readLine(path: string): Promise<string | undefined> {
  return (await readFile(path, "utf8").catch(askGit))?.replace(/\n$/, "");
}

/** Undefined for a branch that is missing, packed, symbolic or in a reftable. The name may be any text. */
export async function readLooseBranch(commonDir: string, name: string): Promise<string | undefined> {
  const path = `${commonDir}/refs/heads/${name}`;
  // The real path differs if the name has "..", or the wrong case on a file system that ignores case.
  if (name.endsWith(".lock") || (await realpath(path).catch(askGit)) !== path) return undefined;
  const id = await readLine(path);
  return id && OBJECT_ID.test(id) ? id : undefined;
}

interface Head {
  path: string;
  branch: string | undefined;
}

async function readHead(commonDir: string, gitDir: string, path: string): Promise<Head | undefined> {
  const head = (await readLine(join(gitDir, "HEAD"))) ?? "";
  if (OBJECT_ID.test(head)) return { path, branch: undefined };
  const branch = /^ref: refs\/heads\/(.+)$/.exec(head)?.[1];
  return branch && (await readLooseBranch(commonDir, branch)) ? { path, branch } : undefined;
}

async function readLinkedHead(commonDir: string, id: string): Promise<Head | undefined> {
  const gitDir = join(commonDir, "worktrees", id);
  const dotGit = await readLine(join(gitDir, "gitdir"));
  return dotGit?.endsWith("/.git") && isAbsolute(dotGit) ? readHead(commonDir, gitDir, dirname(dotGit)) : undefined;
}

/** Each checkout with its branch, in the order of `git worktree list`. */
export async function readHeads(root: string, commonDir: string): Promise<Head[] | undefined> {
  if (commonDir !== join(root, ".git")) return undefined;
  const ids = await readdir(join(commonDir, "worktrees")).catch(askGit);
  if (!ids) return undefined;
  const [main, ...linked] = await Promise.all([
    readHead(commonDir, commonDir, root),
    ...ids.map((id) => readLinkedHead(commonDir, id)),
  ]);
  if (!main || !linked.every((head) => head !== undefined)) return undefined;
  return [main, ...linked.sort((one, other) => (one.path < other.path ? -1 : 1))];
}
