/**
 * Reads the fenced blocks of a guide. The words after the opening fence say what a block is:
 *
 *   console [TERMINAL]     "$ " starts a shell command, and the lines below it are its whole output.
 *   text TERMINAL          a program that stays open. "$ " starts it, "> " is typed and sent with Enter,
 *                          "(press KEY)" is one key, and every other line has to appear on the screen.
 *   LANGUAGE file=PATH     a file that the reader saves.
 *   LANGUAGE not-run=KIND  one of NOT_RUN.
 */
import { readFileSync } from "node:fs";
import { marked } from "marked";
import { ROOT } from "../support/cli.js";

/** The kinds of block that no guide's test runs, and why. */
const NOT_RUN = {
  download: "It downloads packages. test/hosts/cli/{package,global-install}.test.ts install them in the same way.",
  config: "It is a part of a config file, and no command that the reader runs.",
  server: "It needs a public host name and its certificate. test/mesh/nats/permissions.test.ts runs it on loopback.",
};

export type Step = { terminal: string } & (
  | { kind: "shell"; text: string; output: string[] }
  | { kind: "save"; text: string; path: string }
  | { kind: "start" | "type" | "press" | "see"; text: string }
);

function readShellBlock(terminal: string, block: string): Step[] {
  const [before, ...commands] = block.split(/^\$ /m);
  if (before) throw new Error(`A console block starts with "$ ", and this one does not:\n${block}`);
  return commands.map((command) => {
    const [text, ...output] = command.trimEnd().split("\n");
    return { kind: "shell", terminal, text, output };
  });
}

function readScreenLine(terminal: string, line: string): Step {
  const key = /^\(press (\S+)\)$/.exec(line)?.[1];
  if (key) return { kind: "press", terminal, text: key };
  if (/^[$>] /.test(line)) return { kind: line[0] === "$" ? "start" : "type", terminal, text: line.slice(2) };
  return { kind: "see", terminal, text: line };
}

function readBlock(info: string, block: string): Step[] {
  const [language, label] = info.split(" ");
  const [key, value] = label?.split("=") ?? [];
  if (key === "not-run" && Object.hasOwn(NOT_RUN, value)) return [];
  if (key === "file" && value) return [{ kind: "save", terminal: "shell", path: value, text: `${block}\n` }];
  if (language === "console" && !value) return readShellBlock(label ?? "shell", block);
  if (language === "text" && label && !value)
    return block.split("\n").flatMap((line) => (line.trim() ? readScreenLine(label, line) : []));
  throw new Error(`No test runs this block. Give it one of the kinds in test/docs/guide-blocks.ts:\n${block}`);
}

export function parseSteps(markdown: string): Step[] {
  const steps: Step[] = [];
  marked.walkTokens(marked.lexer(markdown), (token) => {
    if (token.type === "code") steps.push(...readBlock(token.lang ?? "", token.text));
  });
  return steps;
}

export const readSteps = (guide: string) => parseSteps(readFileSync(`${ROOT}docs/guides/${guide}`, "utf8"));

/** What differs from run to run: ids, the random ends of names, hashes, times and durations. */
const VARYING = [
  /(?<=\b(?:msg|session)-)[0-9a-z]{12}\b/,
  /(?<=(?:peermesh\/|worktrees\/\w+-)\w+-)[0-9a-z]{4}\b/,
  /\b[0-9a-f]{7}\b/,
  /\b\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\b/,
  /(?:<1|\b\d+)m\b/,
];
const ANY_VARYING = new RegExp(VARYING.map(({ source }) => `(${source})`).join("|"), "g");

/** The source of a pattern for `text`, in which `gap` stands for each run of spaces. */
export function toPattern(text: string, gap: string) {
  const literal = (part: string) => part.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&").replace(/ +/g, gap);
  let [pattern, from] = ["", 0];
  for (const match of text.matchAll(ANY_VARYING)) {
    pattern += literal(text.slice(from, match.index)) + VARYING[match.slice(1).findIndex(Boolean)].source;
    from = match.index + match[0].length;
  }
  return pattern + literal(text.slice(from));
}
