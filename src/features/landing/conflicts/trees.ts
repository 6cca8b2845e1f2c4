/** Reads working trees straight from the disk, because a git process for each would hold up every edit. */
import { createHash } from "node:crypto";
import { lstat, readlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { findGitDir, findProject } from "../../../project/project.js";
import { readGit } from "../../../project/worktrees/repository.js";
import { disk, readLineFile } from "../../../storage/disk.js";
import { errorCode, ignore, tolerate } from "../../../util/errors.js";
import { Memo } from "./memo.js";

/** A larger file is not compared. */
export const MAX_FILE_BYTES = 16 << 20;
/** A file that changed this recently may change again and keep its times. */
const FILE_TIME_STEP_MS = 2000;
const OBJECT_ID = /^[0-9a-f]{40,64}$/;

export interface Tree {
  path: string;
  gitDir: string;
  commonDir: string;
}

export interface Side extends Tree {
  /** The parents of its next commit: HEAD, and in an open merge also what is being merged. */
  parents: string[];
}

/** `id` is the blob id of the bytes on disk, before git converts line ends or runs a filter. */
export type Content =
  | { kind: "file" | "executable" | "link"; id: string }
  /** "blocked": one of its folders is a file. "other": too large, or a pipe or the like. */
  | { kind: "missing" | "folder" | "blocked" | "other"; id?: undefined };

const blobIds = new Memo<string | undefined>();

const trees = new Memo<Tree | undefined>();

async function readTree(directory: string): Promise<Tree | undefined> {
  const { worktree, git } = await findProject(directory);
  const gitDir = git ? await findGitDir(worktree) : undefined;
  if (!gitDir) return undefined;
  const common = await readLineFile(join(gitDir, "commondir"));
  return { path: worktree, gitDir, commonDir: resolve(gitDir, common?.trim() ?? ".") };
}

/** Looks into all folders above `directory` at once, and reads a tree's git files only if its `.git` is new. */
export async function findTree(directory: string): Promise<Tree | undefined> {
  const folders = [directory];
  for (let folder = directory; folder !== dirname(folder); folder = dirname(folder)) folders.push(dirname(folder));
  const marks = await Promise.all(folders.map((one) => lstat(join(one, ".git")).catch(ignore("it is no tree's top"))));
  const nearest = marks.findIndex(Boolean);
  const [top, mark] = [folders[nearest], marks[nearest]];
  return top && mark ? trees.get([top, mark.ino, mark.ctimeMs], () => readTree(top)) : undefined;
}

async function readHead({ path, gitDir, commonDir }: Tree): Promise<string | undefined> {
  const head = (await readLineFile(join(gitDir, "HEAD")))?.trim();
  if (!head || OBJECT_ID.test(head)) return head;
  const ref = head.replace(/^ref: /, "");
  let id = (await tolerate(readLineFile(join(commonDir, ref)), "ENOTDIR", "EISDIR"))?.trim();
  if (id === undefined) {
    const packed = await disk.read(join(commonDir, "packed-refs"));
    const end = packed?.indexOf(` ${ref}\n`) ?? -1;
    if (packed && end > 0) id = packed.toString("latin1", packed.lastIndexOf("\n", end) + 1, end);
  }
  if (id && OBJECT_ID.test(id)) return id;
  // The branch has no commit, is a symbolic ref, or is kept in a reftable.
  return readGit(path, ["rev-parse", "--quiet", "--verify", "HEAD"], { tolerate: [1] });
}

/** Undefined if the tree has no commit, or was removed. */
export async function readSide(tree: Tree): Promise<Side | undefined> {
  const [head, merging, isThere] = await Promise.all([
    readHead(tree),
    readLineFile(join(tree.gitDir, "MERGE_HEAD")),
    tolerate(lstat(join(tree.path, ".git")), "ENOENT", "ENOTDIR"),
  ]);
  if (!head || !isThere) return undefined;
  return { ...tree, parents: [head, ...(merging?.split("\n") ?? []).filter((id) => OBJECT_ID.test(id))] };
}

export async function readContent(side: Side, path: string): Promise<Content> {
  const file = join(side.path, path);
  const stats = await lstat(file).catch((error: unknown) => {
    if (errorCode(error) === "ENOENT") return "missing" as const;
    if (errorCode(error) === "ENOTDIR") return "blocked" as const;
    throw error;
  });
  if (typeof stats === "string") return { kind: stats };
  if (stats.isDirectory()) return { kind: "folder" };
  const isLink = stats.isSymbolicLink();
  if (!isLink && (!stats.isFile() || stats.size > MAX_FILE_BYTES)) return { kind: "other" };
  const hash = async (): Promise<string | undefined> => {
    const bytes = await (isLink ? readlink(file, "buffer") : disk.read(file));
    const algorithm = side.parents[0]?.length === 64 ? "sha256" : "sha1";
    return bytes && createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
  };
  const isSettled = Date.now() - stats.ctimeMs > FILE_TIME_STEP_MS;
  const id = await (isSettled ? blobIds.get([file, stats.ino, stats.size, stats.ctimeMs], hash) : hash());
  if (!id) return { kind: "missing" };
  return { kind: isLink ? "link" : stats.mode & 0o100 ? "executable" : "file", id };
}
