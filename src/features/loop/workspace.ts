/** A working tree, seen through git with an index and an object folder of our own. */
import { randomUUID } from "node:crypto";
import { copyFile, mkdir, rm, stat, utimes } from "node:fs/promises";
import { join, resolve } from "node:path";
import { splitFields } from "../../project/git.js";
import { findProject } from "../../project/project.js";
import { StateFolder } from "../../project/state-folder.js";
import { errorText, tolerate } from "../../util/errors.js";
import { digest } from "../../util/ids.js";
import { type Git, gitIn, Tree } from "./tree.js";

/** It names folders and objects of this machine, so it lies where git ignores it. */
export const LOOP_FOLDER = ".work/loop";

/** Where these are untracked they are no part of the tree: our state, what it seeds, and tools' caches. */
const NO_CONTENT = [
  ...["state", "node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"].map(
    (name) => `**/.opencode/${name}`,
  ),
  ...["__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".nyc_output/"],
  ...[".coverage", ".eslintcache", "*.tsbuildinfo", ".DS_Store"],
].map((pattern) => `--exclude=${pattern}`);

/** Each of these would write into `.git`, run the user's hooks, or refuse a file. */
const SETTINGS = ["core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null", "core.safecrlf=false"];

/** A git hook that calls us has these set for its own repository. */
const UNSET = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined, GIT_COMMON_DIR: undefined };

/** State may be committed, and is still no change. */
export function isOurState(path: string): boolean {
  return /(^|\/)\.opencode\/state(\/|$)/.test(path);
}

export interface Difference {
  path: string;
  /** Mode and object id; all zeros where the file is missing. */
  before: string;
  after: string;
  isNew: boolean;
}

export class Workspace {
  private opening: Promise<{ git: Git; index: string }> | undefined;
  private readonly plain: Git;

  private constructor(
    /** The real path of the top of the working tree. */
    readonly root: string,
    readonly folder: StateFolder,
  ) {
    this.plain = gitIn(root, UNSET);
  }

  /** Runs nothing and creates nothing. */
  static async at(directory: string, repo?: string): Promise<Workspace> {
    const path = resolve(directory, repo ?? ".");
    if (!(await stat(path).catch(() => undefined))?.isDirectory())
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
    const found = await this.plain(["rev-parse", "--quiet", "--verify", `${name}^{commit}`], { tolerate: [1, 128] });
    return /^[0-9a-f]+$/.exec(found.toString().trim())?.[0];
  }

  /** The commit of `base`, or of the default branch. Undefined before the first commit. */
  async baseCommit(base: string | undefined): Promise<string | undefined> {
    if (base) {
      const commit = await this.resolveCommit(base);
      if (commit) return commit;
      throw new Error(
        `the base ${JSON.stringify(base.slice(0, 80))} is no branch, tag or commit of ${this.root}. Name one, or leave it out for the default branch.`,
      );
    }
    const asked = (...args: string[]): Promise<string> =>
      this.plain(args, { tolerate: [1] }).then((output) => output.toString().trim());
    const [remote, configured] = await Promise.all([
      asked("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"),
      asked("config", "init.defaultBranch"),
    ]);
    const branches = [configured, "main", "master", "trunk"].filter(Boolean).map((name) => `refs/heads/${name}`);
    for (const name of [remote.replace("remotes/origin", "heads"), remote, ...branches, "HEAD"]) {
      const commit = name && (await this.resolveCommit(name));
      if (commit) return commit;
    }
    return undefined;
  }

  /** The tree at which HEAD left `base`. */
  async forkFrom(base: string | undefined): Promise<Tree> {
    const { git } = await this.open();
    if (!base) return this.tree((await git(["mktree"])).toString().trim());
    const fork = await git(["merge-base", base, "HEAD"], { tolerate: [1, 128] });
    return this.tree(fork.toString().trim() || base);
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
      return this.tree((await git(["write-tree"])).toString().trim());
    });
  }

  /** The tree that a commit would have now. There is none while a merge has conflicts. */
  staged(): Promise<string | undefined> {
    return this.withIndex(
      async (git) => (await git(["write-tree"], { tolerate: [128] })).toString().trim() || undefined,
    );
  }

  /** The id that a file's present content has in a snapshot; all zeros if there is no such file. */
  async blobOf(path: string): Promise<string> {
    const id = await this.plain(["hash-object", "--", path], { tolerate: [128] });
    return id.toString().trim() || "0".repeat(40);
  }

  async tracked(): Promise<Set<string>> {
    return new Set(splitFields(await this.plain(["ls-files", "-z"])));
  }

  /** File by file, with no search for renames. */
  async differences(from: string, to: string): Promise<Difference[]> {
    if (from === to) return [];
    const { git } = await this.open();
    const fields = splitFields(await git(["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", from, to]));
    const found: Difference[] = [];
    for (let at = 0; at < fields.length; at += 2) {
      const [oldMode, newMode, oldBlob, newBlob, status] = (fields[at] ?? "").slice(1).split(" ");
      const path = fields[at + 1] ?? "";
      if (isOurState(path)) continue;
      found.push({ path, before: `${oldMode} ${oldBlob}`, after: `${newMode} ${newBlob}`, isNew: status === "A" });
    }
    return found;
  }

  /** A copy of the user's index knows which files need not be read again. */
  private async withIndex<T>(work: (git: Git) => Promise<T>): Promise<T> {
    const { git, index } = await this.open();
    const copy = this.folder.resolvePath(join(LOOP_FOLDER, `index-${randomUUID()}`));
    const lfs = `lfs.storage=${this.folder.resolvePath(join(LOOP_FOLDER, "lfs"))}`;
    const settings = [...SETTINGS, lfs].flatMap((setting) => ["-c", setting]);
    try {
      const original = await tolerate(stat(index), "ENOENT");
      if (original) {
        await copyFile(index, copy);
        // Git distrusts entries as new as the index. A later time would hide an edit made within the same tick.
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
      const ours = await this.folder.confined(join(LOOP_FOLDER, "objects"));
      if (!(await tolerate(stat(ours), "ENOENT")))
        await this.folder.change(() => mkdir(ours, { recursive: true, mode: 0o700 }));
      // Quoted, because a colon separates the folders of this list.
      const alternates = `"${theirs.replace(/["\\]/g, "\\$&")}"`;
      const env = { ...UNSET, GIT_OBJECT_DIRECTORY: ours, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates };
      return { git: gitIn(this.root, env), index };
    })();
    return this.opening;
  }
}
