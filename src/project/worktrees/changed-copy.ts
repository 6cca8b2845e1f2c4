/** Finds work in the files that `.worktreeinclude` names. They are ignored, so git does not show it. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { lstat, readlink } from "node:fs/promises";
import { join } from "node:path";
import { tolerate } from "../../util/errors.js";
import { isUntouchedCopy, listIncluded } from "./setup.js";

/** These are linked into a worktree, not copied. */
const HOST_PACKAGES = /(^|\/)\.opencode\/node_modules\//;

async function hashFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

async function differs(copyPath: string, originalPath: string): Promise<boolean> {
  const paths = [copyPath, originalPath];
  const [copy, original] = await Promise.all(paths.map((path) => tolerate(lstat(path), "ENOENT", "ENOTDIR")));
  if (!copy) return false;
  if (!original) return true;
  if (copy.isSymbolicLink() && original.isSymbolicLink())
    return (await readlink(copyPath)) !== (await readlink(originalPath));
  if (!copy.isFile() || !original.isFile() || copy.size !== original.size) return true;
  return !isUntouchedCopy(copy, original) && (await hashFile(copyPath)) !== (await hashFile(originalPath));
}

/** Returns the first such file of `tree` that `source` lacks, or has with other content. */
export async function findChangedCopy(source: string, tree: string): Promise<string | undefined> {
  // Either side may have changed its list since the files were copied.
  const lists = await Promise.all([listIncluded(source, tree), listIncluded(tree)]);
  for (const path of new Set(lists.flat()))
    if (!HOST_PACKAGES.test(path) && (await differs(join(tree, path), join(source, path)))) return path;
  return undefined;
}
