/** Merges what two working trees hold now, with git's own merge. Neither tree nor the repository is written to. */
import { copyFile, lstat, mkdir, mkdtemp, rm, stat, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type GitOptions, git, splitFields } from "../../../project/git.js";
import { listDirty, NO_GIT_LOCATION } from "../../../project/worktrees/repository.js";
import { ignore, tolerate } from "../../../util/errors.js";
import { nonce } from "../../../util/ids.js";
import { type Hunk, moveRange, parseHunks, type Range, takeOurs } from "./lines.js";
import { Memo } from "./memo.js";
import { readObjectIds, type Scope, type Suspect } from "./screen.js";
import { MAX_FILE_BYTES, type Side } from "./trees.js";

/** Settings that would write to the repository, run a hook, refuse a file, or wait for the drive. */
const SETTINGS = [
  "core.fsync=none",
  "core.hooksPath=/dev/null",
  "core.safecrlf=false",
  "core.splitIndex=false",
].flatMap((setting) => ["-c", setting]);

const IDENTITY = {
  GIT_AUTHOR_NAME: "peermesh",
  GIT_AUTHOR_EMAIL: "peermesh@localhost",
  GIT_COMMITTER_NAME: "peermesh",
  GIT_COMMITTER_EMAIL: "peermesh@localhost",
};

export interface Place {
  /** In the edited file. */
  lines: Range;
  /** In the merge base, where it is the same for both sides however their lines shift. */
  baseLines: Range;
}

export interface Conflict {
  /** The file's name after the merge, which differs from the edited one if they have renamed it. */
  path: string;
  /** "lines" has places. The others are about the whole file. */
  kind: "lines" | "added" | "deleted" | "moved" | "whole";
  baseId: string | undefined;
  places: Place[];
}

/** The blobs of a conflicted path: in the base, on our side and on theirs. */
type Stages = (string | undefined)[];

export class Trial {
  private readonly snapshots = new Memo<string>();

  private constructor(
    private readonly scratch: string,
    private readonly mine: Side,
    private readonly path: string,
  ) {}

  /** New objects go to a temporary store, which is removed when `work` ends. */
  static async run<T>(mine: Side, path: string, work: (trial: Trial) => Promise<T>): Promise<T> {
    const scratch = await mkdtemp(join(tmpdir(), "peermesh-merge-"));
    try {
      await mkdir(join(scratch, "objects", "info"), { recursive: true });
      await writeFile(join(scratch, "objects", "info", "alternates"), `${join(mine.commonDir, "objects")}\n`);
      return await work(new Trial(scratch, mine, path));
    } finally {
      await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /** The conflict that the edited file has with the other tree, if any. */
  async merge({ side, scope, baseId }: Suspect): Promise<Conflict | undefined> {
    const [ours, theirs] = await Promise.all([this.snapshot(this.mine, scope), this.snapshot(side, scope)]);
    const args = ["merge-tree", "--write-tree", "--no-messages", "-z", ours, theirs];
    const [tree, ...rows] = splitFields(await this.git(args, { tolerate: [1] }));
    const conflicted = new Map<string, Stages>();
    for (const row of rows) {
      const [, id, stage, path = ""] = /^\d+ (\w+) (\d)\t(.*)$/s.exec(row) ?? [];
      const stages = conflicted.get(path) ?? [];
      stages[Number(stage) - 1] = id;
      conflicted.set(path, stages);
    }
    const found = await this.findOwn(conflicted, ours, baseId);
    if (!found) return undefined;
    const [path, [base, own, other]] = found;
    // Git moves a file aside, to such a name, if the other side has a folder or a link in its place.
    const name = path.replace(new RegExp(`~(${ours}|${theirs})$`), "");
    const toWhole = (kind: Conflict["kind"]): Conflict => ({ path: name, kind, baseId: undefined, places: [] });
    if (!own || !other) return toWhole(base && name === this.path && name === path ? "deleted" : "moved");
    if (!base) return toWhole("added");
    const merged = (await this.git(["cat-file", "blob", `${tree}:${path}`])).toString("latin1");
    const { text, ranges } = takeOurs(merged, ours, theirs);
    if (ranges.length === 0) return toWhole("whole");
    const resolved = await this.read(["hash-object", "-w", "--stdin"], { input: Buffer.from(text, "latin1") });
    const [toOwn, toBase] = await Promise.all([this.diff(resolved, own), this.diff(own, base)]);
    const places = ranges.map((range) => moveRange(range, toOwn));
    return {
      path,
      kind: "lines",
      baseId: base,
      places: places.map((lines) => ({ lines, baseLines: moveRange(lines, toBase) })),
    };
  }

  /** Empty if a blob is gone. */
  async diff(from: string, to: string): Promise<Hunk[]> {
    const plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--text", "--inter-hunk-context=0"];
    const args = ["diff", "--histogram", "--unified=0", ...plain, from, to, "--"];
    return parseHunks(await this.read(args, { tolerate: [128], env: { GIT_DIFF_OPTS: undefined } }));
  }

  /** After a rename, the conflict is listed under the other name. The file's blob then identifies it. */
  private async findOwn(
    conflicted: Map<string, Stages>,
    ours: string,
    baseId: string | undefined,
  ): Promise<[string, Stages] | undefined> {
    const named = conflicted.get(this.path);
    if (named || conflicted.size === 0) return named && [this.path, named];
    const names = [this.path, ...conflicted.keys()].map((path) => `${ours}:${path}`);
    const [ownId, ...ids] = await readObjectIds(names, (args, input) => this.read(args, { input }));
    return [...conflicted].find(([path, [base, own]], index) => {
      if (this.path.startsWith(`${path.replace(/~\w+$/, "")}/`)) return true;
      // A name that we have too is another file, even if it has the same content.
      return !ids[index] && (ownId ? own === ownId : baseId !== undefined && base === baseId);
    });
  }

  /** Makes the commit that the tree's owner would get from `git add` and `git commit`, in a copy of its index. */
  private snapshot(side: Side, scope: Scope): Promise<string> {
    return this.snapshots.get([side.path, scope], async () => {
      const [original, index] = [join(side.gitDir, "index"), join(this.scratch, nonce())];
      const stats = await tolerate(stat(original), "ENOENT");
      if (stats) {
        await copyFile(original, index);
        // Git trusts the times of only those files that are older than the index.
        await utimes(index, stats.atime, Math.floor(stats.mtimeMs / 1000));
      }
      const run = (args: string[], options: GitOptions = {}): Promise<string> =>
        this.read(args, { ...options, env: { GIT_INDEX_FILE: index } }, side);
      let tree = "";
      if (scope === "file") {
        // Exit code 1 is for an ignored file. An index with unresolved conflicts gives no tree.
        await run(["--literal-pathspecs", "add", "--", this.path], { tolerate: [1] });
        tree = await run(["write-tree"], { tolerate: [128] });
      }
      if (!tree) {
        const input = (await listAddable(side)).map((path) => `${path}\0`).join("");
        await run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { input });
        tree = await run(["write-tree"]);
      }
      const parents = side.parents.flatMap((parent) => ["-p", parent]);
      return run(["commit-tree", "--no-gpg-sign", ...parents, "-m", side.path, tree]);
    });
  }

  private git(args: string[], options: GitOptions = {}, side = this.mine): Promise<Buffer> {
    const env = {
      ...NO_GIT_LOCATION,
      ...IDENTITY,
      GIT_OBJECT_DIRECTORY: join(this.scratch, "objects"),
      ...options.env,
    };
    return git(side.path, [...SETTINGS, ...args], { ...options, env });
  }

  private async read(args: string[], options?: GitOptions, side?: Side): Promise<string> {
    return (await this.git(args, options, side)).toString().replace(/\n$/, "");
  }
}

/** The uncommitted paths, without huge files and nested repositories. */
async function listAddable(side: Side): Promise<string[]> {
  const paths = (await listDirty(side.path)).map(async ({ path, isUnmerged }) => {
    const stats = await lstat(join(side.path, path)).catch(ignore("git records the file as deleted"));
    return isUnmerged || (!path.endsWith("/") && (stats?.size ?? 0) <= MAX_FILE_BYTES) ? [path] : [];
  });
  return (await Promise.all(paths)).flat();
}
