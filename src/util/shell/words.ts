/** What the words of one command mean, whichever shell they came from. */
import { basename } from "node:path";
import { quoteWord } from "./quote.js";

export type Dialect = "bash" | "other";

/** What a text would do, as far as it can be read without running it. */
export interface Reading {
  /** Each command as a rule sees it, with the pattern that the answer "always" saves for it. */
  commands: Map<string, string | undefined>;
  /** The paths that it names, as spelled. */
  paths: Set<string>;
  /** Why the text cannot be judged, such as a syntax error. */
  fault?: string;
  /** A shell would wait for another line. */
  isUnfinished?: boolean;
}

const toSet = (words: string): Set<string> => new Set(words.split(" "));

export const CD_COMMANDS = toSet("cd chdir pushd popd set-location push-location");
const FILE_COMMANDS = toSet(
  "cat chmod chown cp mkdir mv rm touch add-content copy-item get-content move-item new-item remove-item rename-item set-content",
);
const WITHOUT_SUBCOMMANDS = toSet("cat cp echo grep head ls mkdir mv printf pwd rm sleep tail touch wc which");
const BASH_LIKE = toSet("sh bash rbash dash ash ksh mksh zsh");
const OTHER_SHELLS = toSet("pwsh powershell fish csh tcsh nu");
const LAUNCHERS = toSet("builtin busybox command doas env exec nice nohup setsid stdbuf sudo time timeout xargs");

export const createReading = (): Reading => ({ commands: new Map(), paths: new Set() });

export function merge(into: Reading, { commands, paths }: Reading): void {
  for (const [command, always] of commands) into.commands.set(command, always);
  for (const path of paths) into.paths.add(path);
}

export function quoteWords(argv: readonly string[]): string[] {
  return argv.map((word) => quoteWord(word, /^[\w@%+=:,./-]+$/));
}

/** Rules have no way to escape a wildcard, so text that holds one is never saved. */
export const toSavablePattern = (text: string): string | undefined => (/[*?]/.test(text) || !text ? undefined : text);

/** The pattern that "always" saves. OpenCode keeps one to three words, so keeping three never allows more. */
export function buildAlwaysPattern(words: readonly string[]): string | undefined {
  const start = toSavablePattern(words.slice(0, WITHOUT_SUBCOMMANDS.has(words[0] ?? "") ? 1 : 3).join(" "));
  return start && `${start} *`;
}

/** The arguments of a command that changes folder or handles files. A glob counts up to its first wildcard. */
export function findPaths(words: readonly string[]): string[] {
  const start = words.findIndex((word) => word !== "builtin" && word !== "command" && !word.startsWith("-"));
  const [name = "", ...args] = words.slice(start);
  if (!CD_COMMANDS.has(name.toLowerCase()) && !FILE_COMMANDS.has(name.toLowerCase())) return [];
  return args.map((arg) => arg.replace(/[*?[].*/s, "")).filter((arg) => arg && !arg.startsWith("-"));
}

/** The shell that a command starts, itself or through a launcher, and the script that it gives it with -c. */
export function findShell(words: readonly string[]): { dialect: Dialect; script?: string } | undefined {
  const names = words.map((word) => basename(word));
  const at = names.findIndex((name) => BASH_LIKE.has(name) || OTHER_SHELLS.has(name));
  if (at < 0 || (at > 0 && !LAUNCHERS.has(names[0] ?? ""))) return undefined;
  const args = words.slice(at + 1);
  if (OTHER_SHELLS.has(names[at] ?? "")) {
    const flag = args.findIndex((arg) => /^--?(c|com\w*)$/i.test(arg));
    return { dialect: "other", script: flag < 0 ? undefined : args.slice(flag + 1).join(" ") };
  }
  const takesValue = (arg = ""): boolean => /^([-+][a-zA-Z]*[oO][a-zA-Z]*|--rcfile|--init-file)$/.test(arg);
  const isOptionsEnd = (arg?: string): boolean => arg === "--" || arg === "-";
  const operand = args.findIndex(
    (arg, index) => isOptionsEnd(args[index - 1]) || (!/^[-+]/.test(arg) && !takesValue(args[index - 1])),
  );
  const isGiven = operand > 0 && args.slice(0, operand).some((arg) => /^[-+][a-zA-Z]*c/.test(arg));
  return { dialect: "bash", script: isGiven ? args[operand] : undefined };
}
