/** Finds the required commands that a shell line really ran. A line that is not understood counts for none. */
import { resolve } from "node:path";
import { tryRealpath } from "../../../storage/paths.js";
import { parseChain } from "../../../util/shell/parse.js";

/** A word with no variable, substitution or backslash in it. */
const PLAIN_WORD = /^(?:'[^']*'|"[^"$`\\]*"|[^\s'"\\$`;&|<>(){}#])+$/;
const WRITES_NOTHING = /^(?:\d?>&\d|(?:[&\d]?>>?|<)[ \t]*\/dev\/null)$/;
const WRITES_FILE = /^[&\d]?>>?[ \t]*/;
/** Redirections with no space between them, as in `2>&1>file`, are not accepted. */
const JOINED_REDIRECTS = /(?:>&\d|\/dev\/null)&?[<>]/;
const MAX_LINE = 20_000;
/** These end the shell, or change what the words after them mean. */
const UNSAFE_BUILTINS = new Set(
  `exit return logout exec eval source . export unset set alias hash trap pushd popd builtin command declare typeset
  readonly enable shopt time ! cd`.split(/\s+/),
);
const HARMLESS_VARIABLE = /^(CI|NO_COLOR|FORCE_COLOR|PYTHONDONTWRITEBYTECODE|PYTHONUNBUFFERED)=/;

export interface Reading {
  /** The required commands that have passed if the line exits with 0. */
  commands: string[];
  /** The line runs only required commands, so they made any change that happened while it ran. */
  isPure: boolean;
  /** The required commands that ran after the line's other commands, and so saw the final tree. */
  late: string[];
}

/** The commands of an `&&` chain. Undefined unless every word is plain and no input comes from a file. */
function readChain(line: string): { words: string[]; writesFile: boolean }[] | undefined {
  if (line.length > MAX_LINE || JOINED_REDIRECTS.test(line)) return undefined;
  const links = [];
  for (const parts of parseChain(line.trim().replace(/;$/, "")) ?? [[]]) {
    const words = parts.filter(({ isRedirect }) => !isRedirect).map(({ text }) => text);
    const writes = parts.filter(({ text, isRedirect }) => isRedirect && !WRITES_NOTHING.test(text));
    const targets = writes.map(({ text }) => text.replace(WRITES_FILE, ""));
    if (words.length === 0 || ![...words, ...targets].every((word) => PLAIN_WORD.test(word))) return undefined;
    const unquoted = words.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
    links.push({ words: unquoted, writesFile: writes.length > 0 });
  }
  return links;
}

/** Gives equal commands one form, such as `npm t` and `npm run test`. `bun test` is not `bun run test`. */
function normalizeCommand(given: string[]): string[] {
  const first = given.findIndex((word) => !HARMLESS_VARIABLE.test(word));
  const [program = "", ...args] = given.slice(Math.max(first, 0));
  if (/^python3?$/.test(program) && args[0] === "-m") return args[1] === "pytest" ? args.slice(1) : ["python", ...args];
  if (!["npm", "pnpm", "yarn"].includes(program)) return [program, ...args];
  const rest = args.filter((word) => word !== "--silent" && word !== "-s");
  if (rest[0] === "run" || rest[0] === "run-script") return [program, "run", ...rest.slice(1)];
  if (rest[0] === "test" || rest[0] === "t") return [program, "run", "test", ...rest.slice(1)];
  const isScript = program !== "npm" && /^(lint|build|typecheck|type-check)$/.test(rest[0] ?? "");
  return isScript ? [program, "run", ...rest] : [program, ...args];
}

/** A key for each command and its folder. `isWhole`: all was understood. `isPlain`: also, no redirect writes a file. */
async function followChain(line: string, cwd: string): Promise<{ keys: string[]; isPlain: boolean; isWhole: boolean }> {
  const links = readChain(line);
  const keys: string[] = [];
  let folder = cwd;
  for (const { words, writesFile } of links ?? []) {
    const [program = "", target = ""] = words;
    if (program === "cd" && words.length === 2 && !/^[-~]/.test(target)) folder = resolve(folder, target);
    else if (/^(source|\.)$/.test(program) && words.length === 2 && target.endsWith("/bin/activate")) continue;
    else if (program === "echo" && !writesFile) continue;
    else if (UNSAFE_BUILTINS.has(program) || words.every((word) => /^\w+=/.test(word)))
      return { keys, isPlain: false, isWhole: false };
    else keys.push(JSON.stringify([await tryRealpath(folder), ...normalizeCommand(words)]));
  }
  return { keys, isPlain: Boolean(links?.every(({ writesFile }) => !writesFile)), isWhole: Boolean(links) };
}

export async function readLine(line: string, cwd: string, root: string, required: string[]): Promise<Reading> {
  if (required.includes(line.trim()) && (await tryRealpath(cwd)) === root)
    return { commands: [line.trim()], isPure: true, late: [] };
  const ran = await followChain(line, cwd);
  const reading: Reading = { commands: [], isPure: false, late: [] };
  // With `exit 0` or `trap` in the line, the exit code proves nothing about any of its commands.
  if (!ran.isWhole) return reading;
  const found = new Map<string, string[]>();
  for (const command of required) {
    const { keys, isWhole } = await followChain(command, root);
    if (!isWhole || keys.length === 0 || !keys.every((key) => ran.keys.includes(key))) continue;
    found.set(command, keys);
  }
  const known = new Set([...found.values()].flat());
  const isOther = ran.keys.map((key) => !known.has(key));
  for (const [command, keys] of found) {
    const at = ran.keys.lastIndexOf(keys.at(-1) ?? "");
    const isLate = isOther.slice(0, at).includes(true);
    // Between `git stash` and `git stash pop`, it ran on a tree that we never saw.
    if (isLate && isOther.slice(at).includes(true)) continue;
    reading.commands.push(command);
    if (isLate) reading.late.push(command);
  }
  return { ...reading, isPure: ran.isPlain && !isOther.includes(true) };
}
