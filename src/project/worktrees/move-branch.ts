/** Moves a branch forward, together with the checkout that has it, and keeps all that is uncommitted there. */
import { lstat, readdir, readFile, statfs } from "node:fs/promises";
import { dirname, join } from "node:path";
import { tolerate } from "../../util/errors.js";
import type { Queue } from "./queue.js";
import { type Checkout, listDirty, type Repository, readGit, readGitFields } from "./repository.js";

const SPARE_BYTES = 1024 * 1024;
/** With this much free space, the sizes of the files are not worth a git call. */
const PLENTY_BYTES = 4 * 1024 ** 3;
/** Git looks at this many paths faster than at the whole checkout. */
const FEW_PATHS = 100;
const SUBMODULE = "160000";

/** The file that git keeps during each operation, and what users call it. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  BISECT_START: "bisect",
};

/**
 * `update-ref` locks the branch first, and fails if it has moved or a hook refuses. `read-tree` changes nothing if an
 * uncommitted edit is in its way. Only after both does the branch move, so a refusal leaves nothing to undo.
 */
const MOVE_WITH_CHECKOUT = `
ref=$1 old=$2 new=$3 reason=$4 head=$5 orders=\${TMPDIR:-/tmp}/peermesh-move-$$; shift 5
mkfifo -m 600 "$orders" || exit
trap 'rm -f "$orders"' EXIT
move() { git read-tree -m -u --no-recurse-submodules "$@" 3>&-; }
git update-ref -m "$reason" --stdin <"$orders" | {
  exec 3>"$orders"
  trap '' PIPE
  printf 'start\\nupdate %s %s %s\\nprepare\\n' "$ref" "$new" "$old" >&3
  read -r started && read -r prepared || exit
  { read -r line <"$head" && [ "$line" = "ref: $ref" ]; } 2>/dev/null || [ "$(git symbolic-ref HEAD)" = "$ref" ] ||
    { echo "the checkout has just changed its branch"; exit 1; }
  [ $# = 0 ] || git update-index --add -- "$@" || exit
  move "$old" "$new" 2>/dev/null || { git update-index -q --refresh; move "$old" "$new"; } || exit
  echo commit >&3
  read -r committed || { move "$new" "$old"; exit 1; }
}`;

export interface FileChange {
  path: string;
  /** Blob ids. Absent where the file does not exist. */
  before?: string;
  after?: string;
  isSubmodule: boolean;
  wasSubmodule?: boolean;
}

const WITHOUT_HOOKS = 'git() { command git -c core.hooksPath=/dev/null "$@"; }';

export interface Move {
  branch: string;
  from: string;
  to: string;
  changes: FileChange[];
  /** For the reflog. */
  reason: string;
  /** For a move in a checkout that nobody was asked about. Its hooks may be files that a model wrote. */
  skipsHooks?: boolean;
}

export async function listChanges(repository: Repository, from: string, to: string): Promise<FileChange[]> {
  const args = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none", from, to];
  const fields = await readGitFields(repository.here, args);
  const changes: FileChange[] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const [oldMode, mode, ...blobs] = (fields[at] ?? "").split(" ");
    const [before, after] = blobs.map((blob) => (/^0+$/.test(blob) ? undefined : blob));
    const kinds = { isSubmodule: mode === SUBMODULE, wasSubmodule: oldMode === `:${SUBMODULE}` };
    changes.push({ path: fields[at + 1] ?? "", before, after, ...kinds });
  }
  return changes;
}

/** The git operation that a checkout is in the middle of, and the branch that a rebase or bisect will return to. */
export async function findOperation({ gitDir }: Checkout): Promise<{ name: string; branch?: string } | undefined> {
  if (!gitDir) return undefined;
  const present = (await tolerate(readdir(gitDir), "ENOENT")) ?? [];
  for (const [file, name] of Object.entries(OPERATIONS)) {
    const stats = present.includes(file) && (await tolerate(lstat(join(gitDir, file)), "ENOENT"));
    if (!stats) continue;
    const text = await tolerate(readFile(join(gitDir, file, stats.isDirectory() ? "head-name" : ""), "utf8"), "ENOENT");
    return { name, branch: text?.trim().replace("refs/heads/", "") };
  }
  return undefined;
}

/** The checkout that has the branch. Rejects if git is in the middle of something with that branch. */
export async function findCheckout(checkouts: readonly Checkout[], branch: string): Promise<Checkout | undefined> {
  const operations = await Promise.all(checkouts.map(findOperation));
  for (const [index, checkout] of checkouts.entries()) {
    const operation = operations[index];
    if (operation && (checkout.branch ?? operation.branch) === branch)
      throw new Error(
        `${checkout.path} is in the middle of a ${operation.name} on ${branch}. Finish or abort it first.`,
      );
  }
  const [checkout, second] = checkouts.filter((one) => one.branch === branch && one.gitDir);
  if (checkout && second)
    throw new Error(
      `${branch} is checked out in both ${checkout.path} and ${second.path}. Switch one to another branch.`,
    );
  return checkout;
}

function listParents(path: string): string[] {
  const parent = dirname(path);
  return parent === "." ? [] : [parent, ...listParents(parent)];
}

/** Untracked and ignored files where new `files` and `folders` go. Git would overwrite an ignored one without a word. */
async function listUntrackedInTheWay(checkout: string, files: Set<string>, folders: Set<string>): Promise<string[]> {
  const found = [...files, ...folders].map(async (path) => {
    const stats = await tolerate(lstat(join(checkout, path)), "ENOENT", "ENOTDIR");
    return stats && !(folders.has(path) && stats.isDirectory()) ? [path] : [];
  });
  const paths = (await Promise.all(found)).flat();
  return paths.length > 0
    ? readGitFields(checkout, ["--literal-pathspecs", "ls-files", "-z", "--others", "--", ...paths])
    : [];
}

/** Git would delete or overwrite the files of a submodule that becomes a file or one of the plain `folders`. */
async function listReplacedSubmodules(
  checkout: string,
  changes: readonly FileChange[],
  folders: Set<string>,
): Promise<string[]> {
  const replaced = changes.filter(
    ({ path, wasSubmodule, isSubmodule, after }) => wasSubmodule && !isSubmodule && (after || folders.has(path)),
  );
  const filled = replaced.map(async ({ path }) =>
    (await tolerate(readdir(join(checkout, path)), "ENOENT", "ENOTDIR"))?.length ? [path] : [],
  );
  return (await Promise.all(filled)).flat();
}

/** `blocking` are the uncommitted paths that the move would overwrite. Those in `same` have their new content already. */
export async function findObstacles(
  checkout: string,
  changes: readonly FileChange[],
): Promise<{ blocking: string[]; same: string[] }> {
  const byPath = new Map(changes.map((change) => [change.path, change]));
  const added = changes.filter(({ before }) => !before);
  const files = new Set(added.filter(({ isSubmodule }) => !isSubmodule).map(({ path }) => path));
  const folders = new Set(added.flatMap(({ path, isSubmodule }) => listParents(isSubmodule ? `${path}/.git` : path)));
  const paths = [...byPath.keys(), ...folders];
  const [dirty, untracked, replaced] = await Promise.all([
    listDirty(checkout, "no", paths.length <= FEW_PATHS ? paths : []),
    listUntrackedInTheWay(checkout, files, folders),
    listReplacedSubmodules(checkout, changes, folders),
  ]);
  const obstacles = { blocking: replaced, same: [] as string[] };
  // Git would drop a newly staged file that is where a folder goes, or in a folder where a file goes.
  const touched = dirty.filter(
    ({ path, isUnmerged }) =>
      isUnmerged || byPath.has(path) || folders.has(path) || listParents(path).some((parent) => files.has(parent)),
  );
  for (const { path, staged } of [...touched, ...untracked.map((path) => ({ path, staged: undefined }))]) {
    const change = byPath.get(path);
    const stats = await tolerate(lstat(join(checkout, path)), "ENOENT", "ENOTDIR");
    const isStagedSafe = !staged || /^0+$/.test(staged) || staged === change?.before || staged === change?.after;
    // A submodule's own files are never touched, and a file that both sides deleted holds nothing.
    if (change && isStagedSafe && (change.isSubmodule || (!stats && !change.after))) continue;
    const blob = stats?.isFile() && (await readGit(checkout, ["hash-object", "--", path]));
    obstacles[blob && blob === change?.after && isStagedSafe ? "same" : "blocking"].push(path);
  }
  return { ...obstacles, blocking: [...new Set(obstacles.blocking)] };
}

/** A disk that fills up half-way would leave the checkout with truncated files. */
async function checkRoom(checkout: string, changes: readonly FileChange[]): Promise<void> {
  const { bavail, bsize } = await statfs(checkout);
  if (bavail * bsize > PLENTY_BYTES) return;
  const input = changes.flatMap(({ after, isSubmodule }) => (after && !isSubmodule ? `${after}\n` : [])).join("");
  const sizes = (await readGit(checkout, ["cat-file", "--batch-check=%(objectsize)"], { input })).split("\n");
  const needed = sizes.reduce((sum, size) => sum + Number(size) + bsize, SPARE_BYTES);
  if (needed > bavail * bsize)
    throw new Error(
      `the disk of ${checkout} is full: ${needed} bytes are needed and ${bavail * bsize} are free. Make room.`,
    );
}

/** Returns the uncommitted paths that are in the way, and then changes nothing. Rejects if the branch has moved. */
export async function moveBranch(
  repository: Repository,
  queue: Queue,
  checkout: Checkout | undefined,
  move: Move,
): Promise<string[]> {
  const args = [`refs/heads/${move.branch}`, move.from, move.to, move.reason];
  if (!checkout) {
    await queue.step(repository.here, 'exec git update-ref -m "$4" "$1" "$3" "$2"', ...args);
    return [];
  }
  const [{ blocking, same }] = await Promise.all([
    findObstacles(checkout.path, move.changes),
    checkRoom(checkout.path, move.changes),
  ]);
  const head = checkout.gitDir ? join(checkout.gitDir, "HEAD") : "";
  const script = (move.skipsHooks ? WITHOUT_HOOKS : "") + MOVE_WITH_CHECKOUT;
  if (blocking.length === 0) await queue.step(checkout.path, script, ...args, head, ...same);
  return blocking;
}
