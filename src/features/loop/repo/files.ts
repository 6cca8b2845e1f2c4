import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { asTable } from "../../../project/checks/parsed.js";
import { listAncestors } from "../../../project/checks/paths.js";
import { splitFields } from "../../../project/git.js";
import type { Tree } from "../../../project/tree.js";
import { ignore } from "../../../util/errors.js";

/** Computes each key's value once. */
export function memoize<T>(compute: (key: string) => T): (key: string) => T {
  const values = new Map<string, T>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as T;
  };
}

/** A tree's files, for many small look-ups. */
export class Files {
  private readonly folders = new Map<string, string[]>();
  private batch: { paths: string[]; texts: Promise<Map<string, string>> } | undefined;

  constructor(
    readonly tree: Tree,
    private readonly listing: ReadonlyMap<string, { size: number }>,
  ) {
    for (const path of listing.keys()) this.enter(path);
  }

  private enter(path: string): void {
    const folder = posix.dirname(path);
    const entries = this.folders.get(folder);
    if (entries) entries.push(path);
    else this.folders.set(folder, [path]);
    if (!entries && folder !== ".") this.enter(folder);
  }

  has(path: string): boolean {
    return this.listing.has(path);
  }

  /** The paths of a folder's files and folders. */
  inside(folder: string): readonly string[] {
    return this.folders.get(folder) ?? [];
  }

  matching(pattern: RegExp): string[] {
    return [...this.listing.keys()].filter((path) => pattern.test(path));
  }

  /** Whether the path is outside the repository, or behind a link or a submodule. */
  isOutOfSight(path: string): boolean {
    if (/^(?:\/|\.\.(?:\/|$))/.test(path)) return true;
    return [path, ...listAncestors(path)].some((step) => Number.isNaN(this.listing.get(step)?.size));
  }

  /** Reads that are requested in the same turn of the event loop share one git process. */
  readonly text = memoize(async (path): Promise<string | undefined> => {
    if (!this.has(path)) return undefined;
    if (!this.batch) {
      const paths: string[] = [];
      const texts = nextTurn().then(() => {
        this.batch = undefined;
        return this.tree.read(paths);
      });
      this.batch = { paths, texts };
    }
    this.batch.paths.push(path);
    return (await this.batch.texts).get(path);
  });

  /** JSON, with comments allowed. Undefined if it is absent or broken. */
  readonly json = memoize(async (path): Promise<Record<string, unknown> | undefined> => {
    const text = await this.text(path);
    if (text === undefined) return undefined;
    const { parse } = await import("jsonc-parser");
    const errors: import("jsonc-parser").ParseError[] = [];
    const value: unknown = parse(text, errors, { allowTrailingComma: true });
    return errors.length > 0 ? undefined : asTable(value);
  });

  /** The text files that hold any of these strings. */
  async findContaining(words: readonly string[]): Promise<string[]> {
    const patterns = [...new Set(words)].filter((word) => word && !/[\n\0]/.test(word));
    if (patterns.length === 0) return [];
    const args = ["grep", "-lIFz", "--no-color", "--full-name", "-f", "-", this.tree.id];
    const output = await this.tree.git(args, { input: `${patterns.join("\n")}\n`, tolerate: [1] });
    return splitFields(output).map((field) => field.slice(this.tree.id.length + 1));
  }

  /** Whether git ignores any of these. A path that git will not judge counts as ignored. */
  async ignoresAny(paths: readonly string[]): Promise<boolean> {
    const input = paths.map((path) => `./${path}\0`).join("");
    const asked = this.tree.git(["check-ignore", "--no-index", "--stdin", "-z"], { input, tolerate: [1] });
    return (await asked.catch(ignore("counts as ignored, so no finding rests on it")))?.length !== 0;
  }
}
