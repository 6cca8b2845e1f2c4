/** Finds the commands in a script, in a program's arguments and in a line of input. */
import { type Command, forEachChild, type ParseError, parse, type Redirection, type SyntaxNode } from "unbash";
import { readPieces } from "./pieces.js";
import {
  buildAlwaysPattern,
  type Dialect,
  emptyReading,
  MOVES,
  merge,
  pathsIn,
  quoted,
  type Reading,
  shellIn,
} from "./words.js";

const MAX_SHELLS_DEEP = 8;
const MAX_OPEN = 32;

/** Adds what follows from a command's words: the paths that it names and the script that it hands on. */
function follow(reading: Reading, words: readonly string[], depth: number): void {
  for (const path of pathsIn(words)) reading.paths.add(path);
  const shell = words[0] === "eval" ? { dialect: "bash" as const, script: words.slice(1).join(" ") } : shellIn(words);
  if (shell?.script === undefined) return;
  if (depth >= MAX_SHELLS_DEEP) {
    reading.fault ??= `it nests more than ${MAX_SHELLS_DEEP} shells`;
    return;
  }
  const inner = readScript(shell.script, shell.dialect, depth + 1);
  merge(reading, inner);
  reading.fault ??= inner.fault;
}

/** A rule may be about the text of a here-document, which lies outside its command. */
function documentsOf(redirects: readonly Redirection[]): string {
  return redirects
    .map((one) => (one.type === "HereDoc" ? `\n${one.body.text}${one.delimiter?.value ?? ""}` : ""))
    .join("");
}

/** `around` is the redirections of the groups and loops that hold the command. */
function addCommand(reading: Reading, command: Command, source: string, around: string, depth: number): void {
  const { name, args, redirects } = command;
  const written = source.slice(command.pos, command.end).trim();
  if (!name) {
    if (redirects.length > 0) reading.commands.set(written, undefined);
    return;
  }
  const values = [name.value, ...args.map((arg) => (arg.type === "Word" ? arg.value : arg.text))];
  const words = [name.value, ...args.map(({ text }) => text.replaceAll("\\\n", ""))];
  const bare = words.join(" ");
  // A move to a plain path is judged by where it leads.
  const isPlainMove = MOVES.has(name.value) && written === bare && pathsIn(values).length > 0;
  if (!isPlainMove || /[$`*?[{]|~[^/]/.test(bare)) {
    const whole = written + documentsOf(redirects);
    for (const form of [whole, whole + around, bare]) reading.commands.set(form, buildAlwaysPattern(words));
  }
  follow(reading, values, depth);
}

/** Whether more text could mend the error. */
function wantsMore({ message, pos }: ParseError, script: string): boolean {
  if (message.startsWith("unterminated")) return true;
  return message.startsWith("expected") && /^[{(]?(?:\s|#[^\n]*(?:\n|$))*$/.test(script.slice(pos));
}

function readBash(script: string, depth: number): Reading {
  const reading = emptyReading();
  const root = parse(script);
  let isOpen = /(?<!\\)(?:\\\\)*\\$/.test(script);
  const visit = (node: SyntaxNode, outerSource: string, outerAround: string): void => {
    let [source, around] = [outerSource, outerAround];
    if (node.type === "Script") {
      source = node.source ?? source;
      reading.fault ??= node.errors?.[0]?.message;
    } else if (node.type === "Redirected") {
      around = ` ${source.slice(node.command.end, node.end).trim()}${documentsOf(node.redirects)}${around}`;
    } else if (node.type === "Command") addCommand(reading, node, source, around, depth);
    else if (node.type === "HereDoc" && !node.closing) isOpen = true;
    forEachChild(node, (child) => visit(child, source, around));
  };
  visit(root, script, "");
  const { errors = [] } = root;
  reading.isUnfinished = errors.length > 0 ? errors.every((error) => wantsMore(error, script)) : isOpen;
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
    return { ...emptyReading(), fault: "it nests too deeply" };
  }
}

export function readProgram(argv: readonly string[]): Reading {
  const reading = emptyReading();
  const words = quoted(argv);
  reading.commands.set(words.join(" "), buildAlwaysPattern(words));
  // The quotes are ours, so a rule must also meet the words without them.
  if (words.some((word, index) => word !== argv[index])) reading.commands.set(argv.join(" "), buildAlwaysPattern(argv));
  follow(reading, argv, 0);
  return reading;
}

function extended(open: string[], next: string): string[] {
  return [next, ...open.map((start) => `${start}\n${next}`)];
}

/** By a job's list of typed lines, which only grows: how many were read, and what they left open. */
const openSoFar = new WeakMap<readonly string[], { count: number; open: string[] }>();

/** Another program's lines are no shell syntax, so only a mark at the end continues them. */
function openStarts(earlier: readonly string[], dialect: Dialect, isShell: boolean): string[] {
  const goesOn = (text: string): boolean =>
    isShell && dialect === "bash" ? Boolean(readScript(text, dialect).isUnfinished) : /[`\\]$/.test(text);
  const known = openSoFar.get(earlier) ?? { count: 0, open: [] };
  const open = earlier.slice(known.count).reduce((starts, next) => extended(starts, next).filter(goesOn), known.open);
  openSoFar.set(earlier, { count: earlier.length, open });
  return open;
}

/**
 * Nobody can tell whether the shell or one of its programs took an earlier line. So `line` is read by itself and as
 * the rest of every command that may still be open, and it has a fault only if none of those readings can stand.
 */
export function readInput(line: string, earlier: readonly string[], dialect: Dialect, isShell = true): Reading {
  const open = openStarts(earlier, dialect, isShell);
  if (isShell && open.length > MAX_OPEN)
    return {
      ...readScript(line, dialect),
      fault: "too many earlier lines have left a command open. Start a new shell",
    };
  const readings = extended(open, line).map((text) => readScript(text, dialect));
  const all = emptyReading();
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
