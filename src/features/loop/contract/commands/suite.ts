/** What the readers of each language's test layout have in common. */
import { posix } from "node:path";

/** Manifests in these folders are test data or other people's code. */
const FOREIGN = /(?:^|\/)(?:node_modules|vendor|third_party|site-packages|_*fixtures?_*|testdata|\.?venv|\.yarn)\//;
/** Projects in these folders usually need a set-up of their own. */
const SAMPLE = /(?:^|\/)(examples?|samples?|demos?|docs?|templates?|fuzz|benches|benchmarks?|tests?)\//;

export interface RequiredCommand {
  /** Runs as written from the top of the repository. */
  command: string;
  /** Changes when the script behind the command does. */
  definition: string;
  /** The folder of the project that it belongs to. Paths in the definition start there. */
  folder?: string;
}

export type Language = "js" | "python" | "go" | "rust";

/** The tests of one package, module or crate: the command that runs them, or why none does and what would help. */
export type Suite = { language: Language; folder: string } & (
  | { check: RequiredCommand; gap?: undefined }
  | { check?: undefined; gap: string }
);

export interface Layout {
  paths: ReadonlySet<string>;
  /** The manifests and settings files. */
  texts: ReadonlyMap<string, string>;
}

export function isOwn(path: string): boolean {
  return !FOREIGN.test(path);
}

/** The folders that hold a file of one of these names, outer ones first. The top is ".". */
export function foldersWith({ paths }: Layout, ...names: string[]): string[] {
  const folders = [...paths].filter((path) => names.includes(posix.basename(path))).map((path) => posix.dirname(path));
  return [...new Set(folders)].sort((a, b) => ancestors(a).length - ancestors(b).length);
}

/** The folders above a path, the nearest first. */
export function ancestors(path: string): string[] {
  return path === "." ? [] : [posix.dirname(path), ...ancestors(posix.dirname(path))];
}

export function nearest(folders: readonly string[], path: string): string | undefined {
  return ancestors(path).find((folder) => folders.includes(folder));
}

export function quote(word: string): string {
  const plain = word.replace(/^-/, "./-");
  return /^[\w@./+-]+$/.test(plain) ? plain : `'${plain.replaceAll("'", `'"'"'`)}'`;
}

export function inFolder(folder: string, command: string): string {
  return folder === "." ? command : `cd ${quote(folder)} && ${command}`;
}

export function isSample(folder: string): boolean {
  return SAMPLE.test(`${folder}/`);
}

/** A suite with a command of its own, which is not required if the project is only a sample. */
export function createSuite(language: Language, folder: string, check: RequiredCommand): Suite {
  const sample = SAMPLE.exec(`${folder}/`)?.[1];
  if (!sample) return { language, folder, check };
  const gap = `a separate project under ${sample}/ is not tested by default. Run \`${check.command}\` yourself.`;
  return { language, folder, gap };
}

export function stringsIn(value: unknown): string[] {
  return [value].flat().filter((one) => typeof one === "string");
}

/** Reads a manifest with `parse`. A broken one counts as empty, because its runner will fail and say why. */
export function parseOrEmpty<T extends object>(parse: (text: string) => unknown, text = ""): Partial<T> {
  try {
    return parse(text) ?? {};
  } catch {
    return {};
  }
}
