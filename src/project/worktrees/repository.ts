import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { errorText, tolerate } from "../../util/errors.js";
import { type GitOptions, git, splitFields } from "../git.js";
import { findGitDir, findProject } from "../project.js";
import { type Checkout, readCheckouts, readLooseBranch } from "./git-files.js";

/** `git merge-tree --write-tree` came with this release. All else that we use is older. */
export const OLDEST_GIT = "2.38";

/** Git sets these for its hooks. If a hook calls us, they would point every command at the hook's own tree. */
export const NO_GIT_LOCATION = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};

export type { Checkout };

export type Merge = { tree: string; conflicts: string[] };

/** Runs git in one tree, and returns its output without the last newline. */
export async function readGit(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<string> {
  const output = await git(cwd, args, { ...options, env: { ...NO_GIT_LOCATION, ...options.env } });
  return output.toString().replace(/\n$/, "");
}

/** For a command with `-z`. */
export async function readGitFields(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<string[]> {
  return splitFields(await git(cwd, args, { ...options, env: { ...NO_GIT_LOCATION, ...options.env } }));
}

/** Says why the installed git cannot land work, if it cannot. */
export async function findGitFault(): Promise<string | undefined> {
  const version = await readGit("/", ["--version"]).then((text) => /\d+(\.\d+)+/.exec(text)?.[0], errorText);
  if (version?.startsWith("git is not on PATH")) return "git is not on PATH";
  if (!version || !/^\d/.test(version)) return `git cannot be run${version ? `: ${version}` : ""}`;
  const isOld = version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0;
  return isOld ? `git ${version} is too old to land work, which needs ${OLDEST_GIT} or later` : undefined;
}

/**
 * Some conflicts, as over a folder that was split in two, leave no file unmerged. Only the messages name them, each as
 * a count, that many paths, a type and a text.
 */
function listConflictsInMessages(messages: string): string[] {
  const fields = messages.split("\0");
  const paths = new Set<string>();
  for (let at = 0; fields[at]; at += Number(fields[at]) + 3) {
    const typeAt = at + Number(fields[at]) + 1;
    if (fields[typeAt]?.startsWith("CONFLICT")) for (const path of fields.slice(at + 1, typeAt)) paths.add(path);
  }
  return [...paths];
}

/** A git repository with all its working trees. Nothing here changes a branch, an index or a file. */
export class Repository {
  private constructor(
    /** The working tree that it was opened from. */
    readonly here: string,
    /** The main checkout, or the repository itself if that is bare. */
    readonly root: string,
    /** The git folder that all its working trees share. */
    readonly commonDir: string,
  ) {}

  static async open(directory: string): Promise<Repository> {
    const { root, worktree } = await findProject(directory);
    const gitDir = await findGitDir(worktree);
    if (gitDir) {
      const common = await tolerate(readFile(join(gitDir, "commondir"), "utf8"), "ENOENT");
      return new Repository(worktree, root, resolve(gitDir, common?.trim() ?? "."));
    }
    const bare = await readGit(directory, ["rev-parse", "--absolute-git-dir"], { tolerate: [128] });
    if (bare) return new Repository(bare, bare, bare);
    throw new Error(`${directory} is not in a git repository. Run this inside your project.`);
  }

  git(args: readonly string[], options?: GitOptions): Promise<string> {
    return readGit(this.here, args, options);
  }

  /** The main checkout comes first. A bare repository is left out. */
  async listCheckouts(): Promise<Checkout[]> {
    const known = readCheckouts(this.root, this.commonDir);
    if (known) return known;
    const records = (await this.git(["worktree", "list", "--porcelain", "-z"])).split("\0\0").filter(Boolean);
    const checkouts = records.map(async (record, index): Promise<Checkout[]> => {
      const lines = record.split("\0");
      const read = (key: string): string | undefined => lines.find((line) => line.startsWith(key))?.slice(key.length);
      if (lines.includes("bare")) return [];
      // With a separate git folder, git names that folder in place of the main checkout.
      const path = index === 0 ? this.root : (read("worktree ") ?? "");
      return [{ path, branch: read("branch refs/heads/"), gitDir: await findGitDir(path) }];
    });
    return (await Promise.all(checkouts)).flat();
  }

  /**
   * The commit of each of these local branches, or undefined. The names may be any text. A symbolic ref is no branch:
   * to move it would move another one behind the back of its checkout.
   */
  async readBranches(...names: string[]): Promise<(string | undefined)[]> {
    const loose = names.map((name) => readLooseBranch(this.commonDir, name));
    if (loose.every(Boolean)) return loose;
    const refs = names.map((name) => `refs/heads/${name.replaceAll("\0", " ")}`);
    const rows = (await this.git(["for-each-ref", "--format=%(refname)%(symref) %(objectname)", ...refs])).split("\n");
    const commits = new Map(rows.map((row) => row.split(" ") as [string, string]));
    return refs.map((ref) => commits.get(ref));
  }

  async isAncestor(commit: string, of: string): Promise<boolean> {
    return (await this.git(["merge-base", commit, of], { tolerate: [1] })) === commit;
  }

  /** Merges two commits in the object store alone. */
  async merge(ours: string, theirs: string): Promise<Merge> {
    const output = await this.git(["merge-tree", "--write-tree", "--name-only", "-z", ours, theirs], { tolerate: [1] });
    const [head = "", messages = ""] = output.split("\0\0");
    const [tree = "", ...conflicts] = head.split("\0").filter(Boolean);
    if (!tree) throw new Error(`git cannot merge ${theirs} into ${ours}.`);
    return { tree, conflicts: conflicts.length > 0 ? conflicts : listConflictsInMessages(messages) };
  }

  /** Whether all that `tip` changed is in `target`: by a merge, a squash or a rebase. */
  async contains(target: string, tip: string, known?: Merge): Promise<boolean> {
    const { tree, conflicts } = known ?? (await this.merge(target, tip));
    if (conflicts.length === 0) return tree === (await this.git(["rev-parse", `${target}^{tree}`]));
    // Later commits have changed the same lines again, so only the patches can tell.
    const hasAllPatches = (commit: string): Promise<boolean> => this.hasAllPatches(target, commit);
    const base = await this.git(["merge-base", target, tip]);
    const hasMerges = (await this.git(["rev-list", "--merges", "-1", `${target}..${tip}`])) !== "";
    if (!hasMerges && (await hasAllPatches(tip))) return true;
    const identity = ["-c", "user.name=peermesh", "-c", "user.email=peermesh@localhost"];
    return hasAllPatches(await this.git([...identity, "commit-tree", "-p", base, "-m", "squash", `${tip}^{tree}`]));
  }

  /** Git's patch ids ignore white space, so the commits that it takes as equal are compared again, exactly. */
  private async hasAllPatches(target: string, tip: string): Promise<boolean> {
    const list = (side: string): Promise<string> =>
      this.git(["rev-list", "--no-merges", "--cherry-mark", side, `${target}...${tip}`, "--"]);
    const readPatches = async (marked: string): Promise<string[]> => {
      const input = (marked.match(/(?<=^=).*/gm) ?? []).map((commit) => `${commit}\n`).join("");
      const text = await this.git(["diff-tree", "--stdin", "--root", "--patch", "--unified=0"], { input });
      const patches = text.split(/(?:^|\n)[0-9a-f]{40,64}\n/).slice(1);
      return patches.map((patch) => patch.replace(/\n(index|@@) [^\n]*/g, ""));
    };
    const own = await list("--right-only");
    if (/^[^=]/m.test(own)) return false;
    const [wanted, present] = await Promise.all([readPatches(own), list("--left-only").then(readPatches)]);
    return wanted.every((patch) => present.includes(patch));
  }
}

export interface DirtyPath {
  path: string;
  /** Git's two letters, for the index and the working tree. "." is unchanged, and "??" is untracked. */
  state: string;
  /** The blob in the index, of a tracked file that has no conflict. */
  staged?: string;
  isUnmerged: boolean;
  /** Only for a submodule: whether tracked files inside it have changed. */
  submodule?: { hasEdits: boolean };
}

/** What is not committed in a working tree. It takes no lock, so it never disturbs the user's own git commands. */
export async function listDirty(
  checkout: string,
  untracked: "all" | "no" = "all",
  only: readonly string[] = [],
): Promise<DirtyPath[]> {
  const flags = ["--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none", `--untracked-files=${untracked}`];
  const rows = await readGitFields(checkout, [
    "--no-optional-locks",
    "--literal-pathspecs",
    "status",
    ...flags,
    "--",
    ...only,
  ]);
  return rows.flatMap((row): DirtyPath | [] => {
    const [kind, state = "", ...rest] = row.split(" ");
    if (kind === "?") return { path: row.slice(2), state: "??", isUnmerged: false };
    if (kind === "u") return { path: rest.slice(8).join(" "), state, isUnmerged: true };
    if (kind !== "1") return [];
    const submodule = rest[0]?.startsWith("S") ? { submodule: { hasEdits: rest[0].includes("M") } } : {};
    return { path: rest.slice(6).join(" "), state, staged: rest[5], isUnmerged: false, ...submodule };
  });
}
