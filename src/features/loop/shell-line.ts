/** Which required commands a line of shell really ran. Whatever is not understood counts for nothing. */
import { resolve } from "node:path";
import { realOrGiven } from "../../storage/paths.js";

const TOKEN =
  /[ \t]*(?:(&&)\s*|(\d?>&\d|(?:&|\d)?>>?[ \t]*\/dev\/null|<[ \t]*\/dev\/null)(?=\s|&&|$)|((?:&|\d)?>>?)|((?:'[^']*'|"[^"$`\\]*"|[^\s'"\\$`;&|<>(){}#])+))/y;
const MAX_LINE = 20_000;
/** These end the shell, or change what the words after them mean. */
const MEDDLERS = new Set(
  "exit return logout exec eval source . export unset set alias hash trap pushd popd builtin command declare typeset readonly enable shopt time ! cd".split(
    " ",
  ),
);
const HARMLESS_VARIABLE = /^(CI|NO_COLOR|FORCE_COLOR|PYTHONDONTWRITEBYTECODE|PYTHONUNBUFFERED)=/;

interface Link {
  words: string[];
  writesFile: boolean;
}

export interface Reading {
  /** The required commands that an exit code of 0 vouches for. */
  commands: string[];
  /** The line runs nothing but required commands, so what changed meanwhile is their doing. */
  isPure: boolean;
  /** Those that came after other work in the line, and so saw the tree as it is at its end. */
  late: string[];
}

/** The links of an `&&` chain of simple commands. */
function chainOf(line: string): Link[] | undefined {
  if (line.length > MAX_LINE) return undefined;
  const text = line.trim().replace(/;$/, "").trimEnd();
  let link: Link = { words: [], writesFile: false };
  const links = [link];
  let isTarget = false;
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < text.length; ) {
    const token = TOKEN.exec(text);
    if (!token) return undefined;
    const [, and, , redirect, word] = token;
    if (and) {
      link = { words: [], writesFile: false };
      links.push(link);
    } else if (redirect) link.writesFile = true;
    else if (word && !isTarget) link.words.push(word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
    isTarget = Boolean(redirect);
  }
  return links.every(({ words }) => words.length > 0) ? links : undefined;
}

/** One spelling for the ways to write a command. `bun test` is not `bun run test`. */
function spelling(given: string[]): string[] {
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

/** Each command with its folder, as a key, up to the first link that cannot be followed. */
async function follow(line: string, cwd: string): Promise<{ keys: string[]; isPlain: boolean; isWhole: boolean }> {
  const links = chainOf(line);
  const keys: string[] = [];
  let folder = cwd;
  for (const { words, writesFile } of links ?? []) {
    const [program = "", target = ""] = words;
    if (program === "cd" && words.length === 2 && !/^[-~]/.test(target)) folder = resolve(folder, target);
    else if (/^(source|\.)$/.test(program) && words.length === 2 && target.endsWith("/bin/activate")) continue;
    else if (program === "echo" && !writesFile) continue;
    else if (MEDDLERS.has(program) || words.every((word) => /^\w+=/.test(word)))
      return { keys, isPlain: false, isWhole: false };
    else keys.push(JSON.stringify([await realOrGiven(folder), ...spelling(words)]));
  }
  return { keys, isPlain: Boolean(links?.every(({ writesFile }) => !writesFile)), isWhole: Boolean(links) };
}

export async function readLine(line: string, cwd: string, root: string, required: string[]): Promise<Reading> {
  if (required.includes(line.trim()) && (await realOrGiven(cwd)) === root)
    return { commands: [line.trim()], isPure: true, late: [] };
  const ran = await follow(line, cwd);
  const reading: Reading = { commands: [], isPure: false, late: [] };
  // After `exit 0` or `trap`, the exit code says nothing of the links before it either.
  if (!ran.isWhole) return reading;
  const found = new Map<string, string[]>();
  for (const command of required) {
    const { keys, isWhole } = await follow(command, root);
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
