import { type GitOptions, git, splitFields } from "./git.js";

/** A larger file is treated as data, and not read. */
const MAX_TEXT_BYTES = 1024 * 1024;
const BATCH_BYTES = 8 * 1024 * 1024;

export type Git = (args: readonly string[], options?: GitOptions) => Promise<Buffer>;

export interface Change {
  path: string;
  kind: "added" | "modified" | "deleted" | "renamed";
  /** For a rename: the old path. */
  from?: string;
}

export function bindGit(root: string, env: GitOptions["env"] = {}): Git {
  return (args, options) => git(root, args, { ...options, env: { ...env, ...options?.env } });
}

/** The files of a commit, or of a snapshot of the working tree. Paths are from the top of the repository. */
export class Tree {
  private listing: Promise<Map<string, { blob: string; size: number }>> | undefined;

  /** `id` is an object id, never a user's text. */
  constructor(
    readonly git: Git,
    readonly id: string,
  ) {}

  /** A submodule or a link has a size of NaN. */
  files(): Promise<ReadonlyMap<string, { blob: string; size: number }>> {
    this.listing ??= this.git(["ls-tree", "-r", "-l", "-z", "--full-tree", this.id]).then((output) => {
      const rows = splitFields(output).map((row) => {
        const tab = row.indexOf("\t");
        const [mode = "", , blob = "", size] = row.slice(0, tab).split(/ +/);
        return [row.slice(tab + 1), { blob, size: mode.startsWith("100") ? Number(size) : Number.NaN }] as const;
      });
      return new Map(rows);
    });
    return this.listing;
  }

  /** The text of each file, without a byte order mark. Skips missing, binary and large files. */
  async read(paths: Iterable<string>): Promise<Map<string, string>> {
    const texts = new Map<string, string>();
    for await (const [path, text] of this.texts(paths)) texts.set(path, text);
    return texts;
  }

  /** As `read`, with only a few megabytes in memory at a time. */
  async *texts(paths: Iterable<string>): AsyncGenerator<[path: string, text: string]> {
    const files = await this.files();
    const wanted = [...paths].flatMap((path) => {
      const file = files.get(path);
      return file && file.size <= MAX_TEXT_BYTES ? { path, ...file } : [];
    });
    for (let next = 0; next < wanted.length; ) {
      const from = next;
      for (let bytes = 0; next < wanted.length && bytes < BATCH_BYTES; next++) bytes += 100 + (wanted[next]?.size ?? 0);
      const batch = wanted.slice(from, next);
      const output = await this.git(["cat-file", "--batch"], { input: batch.map(({ blob }) => `${blob}\n`).join("") });
      let at = 0;
      for (const { path, size } of batch) {
        const start = output.indexOf(10, at) + 1;
        const bytes = output.subarray(start, start + size);
        at = start + size + 1;
        if (!bytes.includes(0)) yield [path, bytes.toString().replace(/^\ufeff/, "")];
      }
    }
  }

  /** What differs from an earlier tree. */
  async listChanges(before: Tree): Promise<Change[]> {
    const fields = splitFields(await this.git(["diff-tree", "-r", "-z", "--name-status", "-M", before.id, this.id]));
    const changes: Change[] = [];
    for (let at = 0; at < fields.length; ) {
      const [status = "", path = ""] = [fields[at++], fields[at++]];
      if (status.startsWith("R")) changes.push({ path: fields[at++] ?? "", kind: "renamed", from: path });
      else changes.push({ path, kind: status === "A" ? "added" : status === "D" ? "deleted" : "modified" });
    }
    return changes;
  }
}
