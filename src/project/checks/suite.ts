/** What the readers of each language's test layout have in common. */

import { posix } from "node:path";
import { quoteWord } from "../../util/shell/quote.js";
import { listAncestors } from "./paths.js";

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
export function findFolders({ paths }: Layout, ...names: string[]): string[] {
  const folders = [...paths].filter((path) => names.includes(posix.basename(path))).map((path) => posix.dirname(path));
  return [...new Set(folders)].sort((a, b) => listAncestors(a).length - listAncestors(b).length);
}

export function findNearest(folders: readonly string[], path: string): string | undefined {
  return listAncestors(path).find((folder) => folders.includes(folder));
}

export function quotePath(word: string): string {
  // No backslash before an apostrophe: a command with a backslash is not recognised as evidence.
  return quoteWord(word.replace(/^-/, "./-"), /^[\w@./+-]+$/, `'"'"'`);
}

export function inFolder(folder: string, command: string): string {
  return folder === "." ? command : `cd ${quotePath(folder)} && ${command}`;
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
