/**
 * Rules out the trees that cannot conflict with an edit. Git is asked only about commits, and only once, so the usual
 * edit starts no process.
 */
import { join, posix } from "node:path";
import { readGit, readGitFields } from "../../../project/worktrees/repository.js";
import { findId, KEPT_LISTINGS, readListing } from "./listings.js";
import { Memo } from "./memo.js";
import { type Content, readContent, type Side } from "./trees.js";

/** With more deleted files than this, one merge is cheaper than a look at each. */
const MAX_SOURCES = 50;

/** How much uncommitted work a trial merge needs: the edited file, or all of it so that git can see renames. */
export type Scope = "file" | "tree";

export interface Suspect {
  side: Side;
  scope: Scope;
  /** The edited file's blob in the merge base. */
  baseId: string | undefined;
}

const mergeBases = new Memo<string[]>();
const objectIds = new Memo<string | undefined>();
const cleanIds = new Memo<string>();
const deletions = new Memo<string[]>();

function findBases(mine: Side, theirs: Side): Promise<string[]> {
  // Git takes all commits after the first as merged, so the side with an open merge goes last.
  const [one, other] = mine.parents.length > 1 ? [theirs, mine] : [mine, theirs];
  if (one.parents.join() === other.parents.join()) return Promise.resolve(one.parents);
  return mergeBases.get([mine.commonDir, one.parents, other.parents], async () => {
    const ask = (commit: string): Promise<string> =>
      readGit(mine.path, ["merge-base", "--all", commit, ...other.parents], { tolerate: [1] });
    return (await Promise.all(one.parents.map(ask))).flatMap((text) => text.split("\n")).filter(Boolean);
  });
}

/** The ids of objects that are named as `commit:path`, in one process. */
export async function readObjectIds(
  names: readonly string[],
  run: (args: string[], input: string) => Promise<string>,
): Promise<(string | undefined)[]> {
  let rest = `${await run(["cat-file", "--batch-check=%(objectname)", "-z"], `${names.join("\0")}\0`)}\n`;
  return names.map((name) => {
    // A name may hold a line break, and git repeats it if the object is missing.
    const isMissing = rest.startsWith(`${name} `);
    const end = rest.indexOf("\n", isMissing ? name.length : 0);
    const id = isMissing ? undefined : rest.slice(0, end);
    rest = rest.slice(end + 1);
    return id;
  });
}

/** The id of each of `paths` in each of `commits`, by `commit:path`. */
async function lookUp(side: Side, commits: string[], paths: string[]): Promise<Map<string, string | undefined>> {
  const distinct = [...new Set(commits)];
  const listings = await Promise.all(distinct.map((one) => distinct.length <= KEPT_LISTINGS && readListing(side, one)));
  const listed = listings.flatMap((listing, index) =>
    listing ? paths.map((path) => [`${distinct[index]}:${path}`, findId(listing, path)] as const) : [],
  );
  if (listings.every(Boolean)) return new Map(listed);
  const names = distinct.flatMap((commit) => paths.map((path) => `${commit}:${path}`));
  const unknown = names.filter((name) => !objectIds.has([name]));
  const read = (some: string[]) => readObjectIds(some, (args, input) => readGit(side.path, args, { input }));
  let batch: Promise<(string | undefined)[]> | undefined;
  const ids = names.map((name) =>
    objectIds.get([name], async () => {
      if (!unknown.includes(name)) return (await read([name]))[0];
      batch ??= read(unknown);
      return (await batch)[unknown.indexOf(name)];
    }),
  );
  return new Map((await Promise.all(ids)).map((id, index) => [names[index] ?? "", id]));
}

async function isUntouched(side: Side, path: string, content: Content, ids: (string | undefined)[]): Promise<boolean> {
  const [baseId] = ids;
  if (ids.some((id) => id !== baseId)) return false;
  if (!baseId || !content.id) return !baseId && content.kind === "missing";
  if (content.id === baseId || content.kind === "link") return content.id === baseId;
  const clean = () => readGit(side.path, ["-c", "core.safecrlf=false", "hash-object", "--", join(side.path, path)]);
  return (await cleanIds.get([side.commonDir, path, content.id, baseId], clean)) === baseId;
}

/** Records that an edit made this file, which therefore is no renamed one. */
export function markCreated(mine: Side, path: string): void {
  void deletions.get([mine.path, mine.parents, path], async () => []);
}

/** Whether `path`, which is new here, may be the new name of a file that they have changed. */
async function mayBeRenamed(mine: Side, path: string, theirs: Side, bases: string[]): Promise<boolean> {
  const list = (commit: string): Promise<string[]> =>
    readGitFields(mine.path, ["diff-index", "--name-only", "--diff-filter=D", "-z", commit, "--"]);
  const created = [mine.path, mine.parents, path];
  const [base = ""] = bases;
  const sources = await deletions.get(deletions.has(created) ? created : [...created, base], () => list(base));
  if (sources.length > MAX_SOURCES) return true;
  const ids = await lookUp(mine, bases, sources);
  const verdicts = sources.map(async (source) => {
    const inBases = bases.map((one) => ids.get(`${one}:${source}`));
    return isUntouched(theirs, source, await readContent(theirs, source), inBases);
  });
  return (await Promise.all(verdicts)).includes(false);
}

async function isIgnored(side: Side, path: string): Promise<boolean> {
  return (await readGit(side.path, ["check-ignore", "-z", "--stdin"], { input: `./${path}\0`, tolerate: [1] })) !== "";
}

export async function findSuspects(mine: Side, path: string, others: readonly Side[]): Promise<Suspect[]> {
  const folder = posix.dirname(path);
  const [own, pairs] = await Promise.all([
    readContent(mine, path),
    Promise.all(others.map((side) => Promise.all([side, findBases(mine, side), readContent(side, path)]))),
  ]);
  if (own.kind === "other") return [];
  const allBases = pairs.flatMap(([, bases]) => bases);
  const ids = await lookUp(mine, allBases, folder === "." ? [path] : [path, folder]);

  const screened = pairs.map(async ([side, bases, content]): Promise<Suspect[]> => {
    // Git refuses to merge histories that have nothing in common.
    if (bases.length === 0 || content.kind === "other") return [];
    const inBases = bases.map((base) => ids.get(`${base}:${path}`));
    const baseId = inBases.find(Boolean);
    const suspect = (scope: Scope): Suspect[] => [{ side, scope, baseId }];
    if (own.id && own.id === content.id && own.kind === content.kind) return [];
    if (!(await isUntouched(side, path, content, inBases)))
      return suspect(baseId && own.id && content.id ? "file" : "tree");
    if (baseId || !own.id) return [];
    // Git does not guess where a new file belongs if they have renamed its folder.
    const hadFolder = bases.some((base) => ids.get(`${base}:${folder}`));
    if (hadFolder && (await readContent(side, folder)).kind !== "folder") return suspect("tree");
    return (await mayBeRenamed(mine, path, side, bases)) ? suspect("tree") : [];
  });
  const suspects = (await Promise.all(screened)).flat();
  return suspects.some(({ baseId }) => !baseId) && (await isIgnored(mine, path)) ? [] : suspects;
}
