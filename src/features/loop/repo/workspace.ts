/** Takes snapshots of a working tree. It uses its own git index and object folder, so `.git` is never changed. */
import { randomUUID } from "node:crypto";
import { copyFile, mkdir, rm, stat, utimes } from "node:fs/promises";
import { join, resolve } from "node:path";
import { splitFields } from "../../../project/git.js";
import { findProject } from "../../../project/project.js";
import { StateFolder } from "../../../project/state-folder.js";
import { bindGit, type Git, Tree } from "../../../project/tree.js";
import { errorText, ignore, tolerate } from "../../../util/errors.js";
import { digest } from "../../../util/text.js";

/** Traces refer to this machine's paths and git objects, so they are kept in a folder that git ignores. */
export const LOOP_FOLDER = ".work/loop";

/** Left out of a snapshot unless they are tracked: our state, OpenCode's own files, and the caches of tools. */
const NO_CONTENT = [
  ...["state", "node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"].map(
    (name) => `**/.opencode/${name}`,
  ),
  ...["__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".nyc_output/"],
  ...[".coverage", ".eslintcache", "*.tsbuildinfo", ".DS_Store"],
].map((pattern) => `--exclude=${pattern}`);

/** Turns off the git features that would write into `.git`, run the user's hooks, or refuse a file. */
const SETTINGS = ["core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null", "core.safecrlf=false"];

/** A git hook that calls us has these set for its own repository. */
const UNSET = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined, GIT_COMMON_DIR: undefined };

/** Our state files never count as a change, even if they are committed. */
export function isOurState(path: string): boolean {
  return /(^|\/)\.opencode\/state(\/|$)/.test(path);
}

async function readLine(git: Git, args: string[], allowedExitCodes: number[] = []): Promise<string> {
  return (await git(args, { tolerate: allowedExitCodes })).toString().trim();
}

export interface Difference {
  path: string;
  /** Mode and object id; all zeros where the file is missing. */
  before: string;
  after: string;
}

export class Workspace {
  private opening: Promise<{ git: Git; index: string }> | undefined;
  private readonly plain: Git;

  private constructor(
    /** The real path of the top of the working tree. */
    readonly root: string,
    readonly folder: StateFolder,
  ) {
    this.plain = bindGit(root, UNSET);
  }

  /** Runs nothing and creates nothing. */
  static async at(directory: string, repo?: string): Promise<Workspace> {
    const path = resolve(directory, repo ?? ".");
    if (!(await stat(path).catch(ignore("the error below reports it")))?.isDirectory())
      throw new Error(`${JSON.stringify(path)} is not a folder. Give "repo" a folder in a git repository.`);
    const project = await findProject(path);
    if (!project.git)
      throw new Error(`${path} is not in a git repository. Run "git init" there, or give "repo" a folder that is.`);
    return new Workspace(project.worktree, await StateFolder.of(path));
  }

  /** Worktrees share a state folder, and each has its own traces in it. */
  get traces(): string {
    return join(LOOP_FOLDER, "traces", digest(24, this.root));
  }

  async resolveCommit(name: string): Promise<string | undefined> {
    if (name.startsWith("-") || /\p{Cc}/u.test(name)) return undefined;
    const found = await readLine(this.plain, ["rev-parse", "--quiet", "--verify", `${name}^{commit}`], [1, 128]);
    return /^[0-9a-f]+$/.exec(found)?.[0];
  }

  /** The commit of `base`, or of the default branch. Undefined before the first commit. */
  async resolveBase(base: string | undefined): Promise<string | undefined> {
    if (base) {
      const commit = await this.resolveCommit(base);
      if (commit) return commit;
      throw new Error(
        `the base ${JSON.stringify(base.slice(0, 80))} is no branch, tag or commit of ${this.root}. Name one, or leave it out for the default branch.`,
      );
    }
    const [remote, configured] = await Promise.all([
      readLine(this.plain, ["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"], [1]),
      readLine(this.plain, ["config", "init.defaultBranch"], [1]),
    ]);
    const branches = [configured, "main", "master", "trunk"].filter(Boolean).map((name) => `refs/heads/${name}`);
    for (const name of [remote.replace("remotes/origin", "heads"), remote, ...branches, "HEAD"]) {
      const commit = name && (await this.resolveCommit(name));
      if (commit) return commit;
    }
    return undefined;
  }

  /** The tree of the commit at which HEAD branched off from `base`. */
  async findForkPoint(base: string | undefined): Promise<Tree> {
    const { git } = await this.open();
    if (!base) return this.tree(await readLine(git, ["mktree"]));
    return this.tree((await readLine(git, ["merge-base", base, "HEAD"], [1, 128])) || base);
  }

  async tree(id: string): Promise<Tree> {
    return new Tree((await this.open()).git, id);
  }

  /** Every file that git does not ignore, as it is on disk now. */
  snapshot(): Promise<Tree> {
    return this.withIndex(async (git) => {
      await git(["add", "--update"]);
      // Latin-1 keeps the bytes of a name that is not UTF-8. A name that ends in a slash is another repository.
      const others = (await git(["ls-files", "-z", "--others", "--exclude-standard", ...NO_CONTENT]))
        .toString("latin1")
        .split("\0")
        .filter((name) => name && !name.endsWith("/"));
      const input = Buffer.from(`${others.join("\0")}\0`, "latin1");
      if (others.length > 0) await git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { input });
      return this.tree(await readLine(git, ["write-tree"]));
    });
  }

  /** The tree that a commit would have now. There is none while a merge has conflicts. */
  staged(): Promise<string | undefined> {
    return this.withIndex(async (git) => (await readLine(git, ["write-tree"], [128])) || undefined);
  }

  /** The id that a file's present content has in a snapshot; all zeros if there is no such file. */
  async hashFile(path: string): Promise<string> {
    return (await readLine(this.plain, ["hash-object", "--", path], [128])) || "0".repeat(40);
  }

  async tracked(): Promise<Set<string>> {
    return new Set(splitFields(await this.plain(["ls-files", "-z"])));
  }

  /** File by file, with no search for renames. */
  async listDifferences(from: string, to: string): Promise<Difference[]> {
    if (from === to) return [];
    const { git } = await this.open();
    const fields = splitFields(await git(["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", from, to]));
    const found: Difference[] = [];
    for (let at = 0; at < fields.length; at += 2) {
      const [oldMode, newMode, oldBlob, newBlob] = (fields[at] ?? "").slice(1).split(" ");
      const path = fields[at + 1] ?? "";
      if (isOurState(path)) continue;
      found.push({ path, before: `${oldMode} ${oldBlob}`, after: `${newMode} ${newBlob}` });
    }
    return found;
  }

  /** Runs git on a copy of the user's index, which lets git skip the files that have not changed. */
  private async withIndex<T>(work: (git: Git) => Promise<T>): Promise<T> {
    const { git, index } = await this.open();
    const copy = this.folder.resolvePath(join(LOOP_FOLDER, `index-${randomUUID()}`));
    const lfs = `lfs.storage=${this.folder.resolvePath(join(LOOP_FOLDER, "lfs"))}`;
    const settings = [...SETTINGS, lfs].flatMap((setting) => ["-c", setting]);
    try {
      const original = await tolerate(stat(index), "ENOENT");
      if (original) {
        await copyFile(index, copy);
        // Git rereads files that are as new as the index. A later time on the copy would hide such an edit.
        await utimes(copy, original.atime, Math.floor(original.mtimeMs / 1000));
      }
      return await work((args, options) => git([...settings, ...args], { ...options, env: { GIT_INDEX_FILE: copy } }));
    } catch (cause) {
      throw new Error(`git cannot read the working tree ${this.root}: ${errorText(cause)}`, { cause });
    } finally {
      await rm(copy, { force: true });
    }
  }

  private open(): Promise<{ git: Git; index: string }> {
    this.opening ??= (async () => {
      const resolvePath = async (name: string): Promise<string> =>
        resolve(this.root, (await this.plain(["rev-parse", "--git-path", name])).toString().replace(/\n$/, ""));
      const [index, theirs] = await Promise.all([resolvePath("index"), resolvePath("objects")]);
      const ours = await this.folder.resolveInside(join(LOOP_FOLDER, "objects"));
      if (!(await tolerate(stat(ours), "ENOENT")))
        await this.folder.change(() => mkdir(ours, { recursive: true, mode: 0o700 }));
      // Quoted, because a colon separates the folders of this list.
      const alternates = `"${theirs.replace(/["\\]/g, "\\$&")}"`;
      const env = { ...UNSET, GIT_OBJECT_DIRECTORY: ours, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates };
      return { git: bindGit(this.root, env), index };
    })();
    return this.opening;
  }
}
