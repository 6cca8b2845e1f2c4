import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { ignore } from "../util/errors.js";
import { findProject } from "./project.js";

const MAX_LINKS = 40;

/** Where a write to `path` lands, also when the file, its folder or a link's target does not exist yet. */
export async function resolveWriteTarget(path: string, links = MAX_LINKS): Promise<string> {
  // Some runtimes shorten ".." before they follow links, which the system does not.
  const real = path.split(sep).includes("..")
    ? undefined
    : await realpath(path).catch(ignore("resolved in parts below"));
  if (real !== undefined || path === dirname(path)) return real ?? path;
  const folder = await resolveWriteTarget(dirname(path), links);
  const entry = join(folder, basename(path));
  const target = links > 0 ? await readlink(entry).catch(ignore("it is not a link")) : undefined;
  return target === undefined
    ? entry
    : resolveWriteTarget(isAbsolute(target) ? target : folder + sep + target, links - 1);
}

/** What an edit may change: the file behind the path, or the link itself. A host may or may not shorten "..". */
export async function listEditTargets(path: string): Promise<string[]> {
  const readings = [...new Set([path, resolve(path)])].flatMap((one) => [
    resolveWriteTarget(one),
    resolveWriteTarget(dirname(one)).then((folder) => join(folder, basename(one))),
  ]);
  return [...new Set(await Promise.all(readings))];
}

/** Undefined for a path outside `tree`. */
export function toTreePath(tree: string, path: string): string | undefined {
  const inner = relative(tree, path);
  return inner.split(sep)[0] === ".." || isAbsolute(inner) ? undefined : inner.replaceAll(sep, "/") || ".";
}

/**
 * Groups real paths by the working tree that they belong to. A submodule's files also belong to the tree of
 * `directory`; the files of a worktree nested inside that tree do not.
 */
export async function groupByTree(files: readonly string[], directory: string): Promise<Map<string, string[]>> {
  const [own, ...homes] = await Promise.all([
    findProject(directory),
    ...files.map((file) => findProject(dirname(file))),
  ]);
  const trees = new Map<string, string[]>();
  for (const [index, file] of files.entries()) {
    const home = homes[index]?.git ? homes[index] : undefined;
    for (const tree of new Set([home?.worktree, home?.root === own.root ? undefined : own.worktree])) {
      const path = tree && toTreePath(tree, file);
      if (tree && path) trees.set(tree, [...(trees.get(tree) ?? []), path]);
    }
  }
  return trees;
}
