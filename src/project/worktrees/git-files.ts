/**
 * Reads branches and checkouts from git's files. Undefined means that git has to be asked. The reads are synchronous:
 * together they hold the event loop for less time than the start of one process does.
 */
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";

const OBJECT_ID = /^[0-9a-f]{40,64}$/;

export interface Checkout {
  path: string;
  /** Without `refs/heads/`. Absent for a detached HEAD. */
  branch?: string;
  /** Absent if the folder is gone. */
  gitDir?: string;
}

function tryRead<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    // Git is asked instead, and reports a real fault.
    return undefined;
  }
}

/** Reading a pipe would never end. */
function readLine(path: string): string | undefined {
  return tryRead(() => (statSync(path).isFile() ? readFileSync(path, "utf8").replace(/\n$/, "") : undefined));
}

/** Undefined for a branch that is missing, packed, symbolic or in a reftable. The name may be any text. */
export function readLooseBranch(commonDir: string, name: string): string | undefined {
  const path = `${commonDir}/refs/heads/${name}`;
  // The real path differs if the name has "..", or the wrong case on a file system that ignores case.
  if (name.endsWith(".lock") || tryRead(() => realpathSync.native(path)) !== path) return undefined;
  const id = readLine(path);
  return id && OBJECT_ID.test(id) ? id : undefined;
}

function readCheckout(commonDir: string, gitDir: string, path: string): Checkout | undefined {
  const head = readLine(join(gitDir, "HEAD")) ?? "";
  if (OBJECT_ID.test(head)) return { path, branch: undefined, gitDir };
  const branch = /^ref: refs\/heads\/(.+)$/.exec(head)?.[1];
  return branch && readLooseBranch(commonDir, branch) ? { path, branch, gitDir } : undefined;
}

function readLinkedCheckout(commonDir: string, id: string): Checkout | undefined {
  const gitDir = join(commonDir, "worktrees", id);
  const dotGit = readLine(join(gitDir, "gitdir"));
  if (!dotGit?.endsWith("/.git") || !isAbsolute(dotGit) || readLine(dotGit) !== `gitdir: ${gitDir}`) return undefined;
  return readCheckout(commonDir, gitDir, dirname(dotGit));
}

/** In the order of `git worktree list`. */
export function readCheckouts(root: string, commonDir: string): Checkout[] | undefined {
  if (commonDir !== join(root, ".git")) return undefined;
  const main = readCheckout(commonDir, commonDir, root);
  const linked = tryRead(() => readdirSync(join(commonDir, "worktrees")))?.map((id) =>
    readLinkedCheckout(commonDir, id),
  );
  if (!main || !linked?.every((checkout) => checkout !== undefined)) return undefined;
  return [main, ...linked.sort((one, other) => (one.path < other.path ? -1 : 1))];
}
