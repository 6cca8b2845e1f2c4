/** Finds the option, or the value, that the user meant. */
import { distance } from "fastest-levenshtein";
import { findNearestNames } from "../registry/names.js";

/** A value that is further than this many edits from each right one is not a misspelling. */
const MOST_EDITS = 2;

const toLetters = (word: string): string => word.toLowerCase().replace(/[^a-z]/g, "");

/** Letter case does not count. */
export function findOption<Name extends string>(label: string, names: readonly Name[]): Name | undefined {
  return names.find((name) => name.toLowerCase() === label.toLowerCase());
}

/** A name that holds the label, or that the label holds, comes first: "policy" means "inboundPolicy". */
function findNearest(label: string, names: readonly string[]): string {
  const wanted = toLetters(label);
  const related = names.filter((name) => toLetters(name).includes(wanted) || wanted.includes(toLetters(name)));
  const close = names.filter((name) => distance(wanted, toLetters(name)) < MOST_EDITS);
  return findNearestNames(wanted, [close, related].find((some) => some.length > 0) ?? names, 1).join();
}

/** Whether the label is a slip for this name, or holds a word of it. Every label has a nearest name, however far. */
export function resembles(label: string, name: string): boolean {
  const [given, right] = [toLetters(label), toLetters(name)];
  const words = name.split(/(?=[A-Z])/).map(toLetters);
  return distance(given, right) <= MOST_EDITS || words.some((word) => given.includes(word));
}

function quote(path: string): string {
  const [outer, inner] = path.split(".");
  return inner ? `"${inner}" inside "${outer}"` : `"${outer}"`;
}

/** `paths` are the right names. A field of an option is written as "nats.url". */
export function explainUnknownOption(label: string, paths: readonly string[]): string {
  const fields = new Map(paths.map((path) => [path.replace(/.*\./, ""), path]));
  const nearest = findNearest(label, [...paths, ...fields.keys()]);
  return `there is no option ${JSON.stringify(label)}; the nearest is ${quote(fields.get(nearest) ?? nearest)}`;
}

/** Gives the fields of an option their right letter case, and names those that it does not have. */
export function readFields(
  option: string,
  given: unknown,
  names: readonly string[],
): { value: unknown; faults: string[] } {
  if (typeof given !== "object" || given === null || Array.isArray(given)) return { value: given, faults: [] };
  const fields = Object.entries(given).filter(([, value]) => value !== undefined);
  const explain = (label: string): string =>
    `there is no option ${JSON.stringify(label)} inside "${option}"; the nearest is "${findNearest(label, names)}"`;
  return {
    value: Object.fromEntries(fields.map(([label, value]) => [findOption(label, names) ?? label, value])),
    faults: fields.flatMap(([label]) => (findOption(label, names) ? [] : explain(label))),
  };
}

/** Text to add to the error about a word, or a list of words, that must be among `words`. */
export function suggestWords(given: unknown, words: readonly string[]): string {
  const hints = [given].flat().flatMap((word: unknown) => {
    if (typeof word !== "string" || findOption(word.trim(), words)) return [];
    const [nearest] = findNearestNames(word.trim(), words, 1);
    const isClose = nearest && distance(word.trim().toLowerCase(), nearest) <= MOST_EDITS;
    return isClose ? `; the nearest to ${JSON.stringify(word)} is "${nearest}"` : [];
  });
  return hints.join("");
}
