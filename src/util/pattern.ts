import { RE2JS } from "re2js";
import { errorText } from "./errors.js";

const MAX_PATTERN_LENGTH = 256;
/** Matching costs the text's length times this, and counted repeats make a short pattern large. */
const MAX_PROGRAM_SIZE = 2000;

/**
 * Compiles a regular expression. RE2 never backtracks, so it cannot hang the host. For a "name", letter case is
 * ignored. For "lines" it counts, and ^ and $ match at each line.
 */
export function compilePattern(pattern: string, target: "name" | "lines" = "name"): (text: string) => boolean {
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new Error(`the pattern has ${pattern.length} characters. Shorten it to ${MAX_PATTERN_LENGTH}.`);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(pattern, target === "name" ? RE2JS.CASE_INSENSITIVE : RE2JS.MULTILINE);
  } catch (error) {
    // The library quotes the pattern with our flag in front of it.
    const cause = errorText(error)
      .replace("error parsing regexp: ", "")
      .replace(/`\(\?[im]\)/, "`");
    throw new Error(
      `${JSON.stringify(pattern)} is not a usable regular expression (${cause}). Write .* for any text, and use no lookaround or backreference.`,
    );
  }
  if (compiled.programSize() > MAX_PROGRAM_SIZE)
    throw new Error(`${JSON.stringify(pattern)} repeats too much. Use + or * in place of large counts.`);
  return (text) => compiled.test(text);
}
