/** Makes a fresh checkout ready to run: ignored files such as `.env`, submodules, and the user's set-up command. */
import { constants, type Stats } from "node:fs";
import { cp, lstat, readFile } from "node:fs/promises";
import { join } from "node:path";
import { decodeText } from "../../util/encoding.js";
import { errorText, tolerate } from "../../util/errors.js";
import { runProcess } from "../../util/process/run.js";
import { makePrintable } from "../../util/text.js";
import { NO_GIT_LOCATION, readGitFields } from "./repository.js";

const INCLUDE_FILE = ".worktreeinclude";
const UPDATE_SUBMODULES = "GIT_TERMINAL_PROMPT=0 git submodule update --quiet --init --recursive --force";
const COPIES_AT_ONCE = 32;
const SETUP_TIMEOUT_MS = 30 * 60_000;
const KEPT_OUTPUT_BYTES = 16 * 1024;
const TAIL_CHARACTERS = 3000;

export interface ShellRun {
  timeoutMs: number;
  signal: AbortSignal;
  env?: Record<string, string>;
}

/** How a command failed, such as "exited with 1", and the end of its output. */
export interface ShellFailure {
  cause: string;
  output: string;
}

/** Runs a command line in a tree. Only the end of its output is kept, however much it prints. */
export async function runShell(command: string, cwd: string, run: ShellRun): Promise<ShellFailure | undefined> {
  // Under NODE_TEST_CONTEXT, `node --test` runs no file and exits with 0.
  const all = { ...process.env, ...NO_GIT_LOCATION, NODE_TEST_CONTEXT: undefined, PWD: cwd, ...run.env };
  const env = Object.fromEntries(
    Object.entries(all).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  // Build tools share their daemons with the user's own builds.
  const options = { ...run, cwd, env, maxOutputBytes: KEPT_OUTPUT_BYTES, sparesDaemons: true };
  const { exitCode, stopped, stdout } = await runProcess(["sh", "-c", `exec 2>&1\n${command}`], options);
  run.signal.throwIfAborted();
  if (exitCode === 0 && !stopped) return undefined;
  const cause = stopped ? `did not end within ${run.timeoutMs / 1000} s` : `exited with ${exitCode}`;
  return { cause, output: makePrintable(stdout.slice(-TAIL_CHARACTERS).toWellFormed()).trim() };
}

/** The ignored files of `tree` that the `.worktreeinclude` of `source` names. */
export async function listIncluded(source: string, tree = source): Promise<string[]> {
  const file = join(source, INCLUDE_FILE);
  const text = await tolerate(readFile(file).then(decodeText), "ENOENT").catch((cause: unknown) => {
    throw new Error(`${file} cannot be read: ${errorText(cause)}.`, { cause });
  });
  const patterns = text?.split(/\r\n?|\n/) ?? [];
  const rules = patterns
    .filter((line) => line.trim() && !line.startsWith("#"))
    // Git drops trailing spaces in a file of patterns, but not in an argument.
    .map((line) => `--exclude=${line.replace(/(?<!\\)[ \t]+$/, "")}`);
  if (rules.length === 0) return [];
  const named = await readGitFields(tree, ["ls-files", "-z", "--others", "--ignored", ...rules]);
  if (named.length === 0) return [];
  const input = named.map((path) => `./${path}\0`).join("");
  const ignored = await readGitFields(tree, ["check-ignore", "-z", "--stdin"], { input, tolerate: [1] });
  return ignored.map((path) => path.slice(2));
}

/** A copy keeps its original's time, so this tells that neither has changed without reading them. */
export function isUntouchedCopy(copy: Stats, original: Stats): boolean {
  return copy.size === original.size && Math.abs(copy.mtimeMs - original.mtimeMs) < 2;
}

/** Copies by reflink where the file system has it. A file that `tree` tracks, or has an up-to-date copy of, is skipped. */
async function copyIncluded(source: string, tree: string, signal: AbortSignal): Promise<string[]> {
  const included = await listIncluded(source);
  const tracked = new Set(included.length > 0 ? await readGitFields(tree, ["ls-files", "-z"]) : []);
  const paths = included.filter((path) => !tracked.has(path));
  const copy = async (path: string): Promise<void> => {
    const [from, to] = [join(source, path), join(tree, path)];
    const [original, earlier] = await Promise.all([from, to].map((one) => tolerate(lstat(one), "ENOENT")));
    if (!original || !(original.isFile() || original.isSymbolicLink())) return;
    if (earlier && isUntouchedCopy(earlier, original)) return;
    await cp(from, to, { mode: constants.COPYFILE_FICLONE, preserveTimestamps: true, verbatimSymlinks: true });
  };
  for (let at = 0; at < paths.length; at += COPIES_AT_ONCE) {
    signal.throwIfAborted();
    const copies = paths.slice(at, at + COPIES_AT_ONCE).map(copy);
    // After a failure the caller removes the tree, and a copy that still ran would bring it back.
    await Promise.allSettled(copies);
    await Promise.all(copies);
  }
  return paths;
}

/**
 * Fills `tree` from the user's checkout `source`, and runs `command` there if there is one. Returns the copied paths.
 * Rejects with the end of the output of whatever failed.
 */
export async function setUpTree(
  source: string,
  tree: string,
  command: string | undefined,
  run: Omit<ShellRun, "timeoutMs">,
): Promise<string[]> {
  const copied = await copyIncluded(source, tree, run.signal);
  if (await tolerate(lstat(join(tree, ".gitmodules")), "ENOENT")) {
    const failure = await runShell(UPDATE_SUBMODULES, tree, { ...run, timeoutMs: SETUP_TIMEOUT_MS });
    if (failure) throw new Error(`git submodule update ${failure.cause}. Its output ends:\n${failure.output}`);
  }
  const failure = command && (await runShell(command, tree, { ...run, timeoutMs: SETUP_TIMEOUT_MS }));
  if (failure) throw new Error(`the worktreeSetup command ${failure.cause}. Its output ends:\n${failure.output}`);
  return copied;
}
