/** Finds the commands in a script, in a program's arguments and in a line of input. */
import { parseScript, type SimpleCommand } from "./parse.js";
import { readPieces } from "./pieces.js";
import {
  buildAlwaysPattern,
  CD_COMMANDS,
  createReading,
  type Dialect,
  findPaths,
  findShell,
  merge,
  quoteWords,
  type Reading,
} from "./words.js";

const MAX_SHELLS_DEEP = 8;
const MAX_OPEN = 32;

/** Adds the paths that a command names, and the script that it passes to `eval` or to another shell. */
function addPathsAndScript(reading: Reading, words: readonly string[], depth: number): void {
  for (const path of findPaths(words)) reading.paths.add(path);
  const shell = words[0] === "eval" ? { dialect: "bash" as const, script: words.slice(1).join(" ") } : findShell(words);
  if (shell?.script === undefined) return;
  if (depth >= MAX_SHELLS_DEEP) {
    reading.fault ??= `it nests more than ${MAX_SHELLS_DEEP} shells`;
    return;
  }
  const inner = readScript(shell.script, shell.dialect, depth + 1);
  merge(reading, inner);
  reading.fault ??= inner.fault;
}

function addCommand(reading: Reading, command: SimpleCommand, depth: number): void {
  const { text, values, words, hereDocs, outerRedirects } = command;
  const bare = words.join(" ");
  // A plain `cd` is judged by the folder that it leads to, not as a command.
  const isPlainMove = CD_COMMANDS.has(values[0] ?? "") && text === bare && findPaths(values).length > 0;
  if (words.length === 0) reading.commands.set(text, undefined);
  else if (!isPlainMove || /[$`*?[{]|~[^/]/.test(bare)) {
    const whole = text + hereDocs;
    for (const form of [whole, whole + outerRedirects, bare]) reading.commands.set(form, buildAlwaysPattern(words));
  }
  addPathsAndScript(reading, values, depth);
}

function readBash(script: string, depth: number): Reading {
  const { commands, error, isUnfinished } = parseScript(script);
  const reading: Reading = { ...createReading(), isUnfinished };
  for (const [at, command] of commands.entries()) {
    if (at === error?.commandsBefore) reading.fault ??= error.message;
    addCommand(reading, command, depth);
  }
  reading.fault ??= error?.message;
  return reading;
}

export function readScript(script: string, dialect: Dialect, depth = 0): Reading {
  // A shell drops a NUL from its input, and so would run other words than were judged.
  if (script.includes("\0"))
    return { ...readScript(script.replaceAll("\0", ""), dialect, depth), fault: "it holds a NUL character" };
  try {
    return dialect === "bash" ? readBash(script, depth) : readPieces(script);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { ...createReading(), fault: "it nests too deeply" };
  }
}

export function readProgram(argv: readonly string[]): Reading {
  const reading = createReading();
  const words = quoteWords(argv);
  reading.commands.set(words.join(" "), buildAlwaysPattern(words));
  // The quotes are ours, so a rule must also meet the words without them.
  if (words.some((word, index) => word !== argv[index])) reading.commands.set(argv.join(" "), buildAlwaysPattern(argv));
  addPathsAndScript(reading, argv, 0);
  return reading;
}

function extendOpen(open: string[], next: string): string[] {
  return [next, ...open.map((start) => `${start}\n${next}`)];
}

/** Cache, keyed by a job's growing list of typed lines: how many were read, and which commands are unfinished. */
const openSoFar = new WeakMap<readonly string[], { count: number; open: string[] }>();

/** The unfinished commands that a new line may continue. Outside bash, only a final ` or \ continues a line. */
function listOpenStarts(earlier: readonly string[], dialect: Dialect, isShell: boolean): string[] {
  const goesOn = (text: string): boolean =>
    isShell && dialect === "bash" ? Boolean(readScript(text, dialect).isUnfinished) : /[`\\]$/.test(text);
  const known = openSoFar.get(earlier) ?? { count: 0, open: [] };
  const open = earlier.slice(known.count).reduce((starts, next) => extendOpen(starts, next).filter(goesOn), known.open);
  openSoFar.set(earlier, { count: earlier.length, open });
  return open;
}

/**
 * An earlier line may have gone to the shell or to a program that it started. So `line` is read alone, and as the
 * continuation of every unfinished command. It has a fault only if all of those readings have one.
 */
export function readInput(line: string, earlier: readonly string[], dialect: Dialect, isShell = true): Reading {
  const open = listOpenStarts(earlier, dialect, isShell);
  if (isShell && open.length > MAX_OPEN)
    return {
      ...readScript(line, dialect),
      fault: "too many earlier lines have left a command open. Start a new shell",
    };
  const readings = extendOpen(open, line).map((text) => readScript(text, dialect));
  const all = createReading();
  for (const [at, reading] of readings.entries()) {
    // A command that spans lines and is still open cannot run yet. The line that closes it is judged with all of it.
    if (at > 0 && reading.isUnfinished && !line.includes("\n"))
      for (const text of reading.commands.keys()) if (text.includes("\n")) reading.commands.delete(text);
    merge(all, reading);
  }
  // A shell runs the whole lines that stand before or after a broken one.
  if (readings.some(({ fault }) => fault)) for (const part of line.split("\n")) merge(all, readScript(part, dialect));
  if (readings.every(({ fault, isUnfinished }) => fault && !isUnfinished)) all.fault = readings[0]?.fault;
  if (line.includes("\0")) all.fault = readings[0]?.fault;
  return all;
}
