import { buildAlwaysPattern, createReading, findPaths, type Reading, toSavablePattern } from "./words.js";

const ANY_PIECE = /[^;|&(){}\r\n]+/g;
const PIECE_WITH_STRINGS = /(?:'[^']*'|"[^"]*"|[^;|&(){}\r\n])+/g;
/** What may come before a command: an assignment, a keyword, the dot operator. */
const LEAD = /^(?:[$[][^=]*=\s*|(?:\$\S+\s+in|return|throw|and|or|not|if|else|while|begin|\.)\s+)+/i;

/**
 * Reads PowerShell, fish and other shells that we cannot parse. It splits wherever a command could start, even inside
 * strings, so it may find too many commands.
 */
export function readPieces(script: string): Reading {
  const reading = createReading();
  const unescaped = script.replace(/[`\\]\r?\n/g, " ").replaceAll("`", "");
  const pieces = [script, unescaped].flatMap((text) =>
    [ANY_PIECE, PIECE_WITH_STRINGS].flatMap((piece) => text.match(piece) ?? []),
  );
  for (const piece of pieces.map((one) => one.trim()).filter(Boolean)) {
    const words = piece.replace(LEAD, "").match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [];
    const values = words.map((word) => word.replace(/['"]/g, ""));
    reading.commands.set(piece, toSavablePattern(piece));
    if (words.length > 0) reading.commands.set([values[0], ...words.slice(1)].join(" "), buildAlwaysPattern(words));
    for (const path of findPaths(values)) reading.paths.add(path);
  }
  return reading;
}
