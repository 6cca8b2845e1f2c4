const STOP_WORDS = new Set(
  `a about add after all also an and any are as at be been before but by can do does each fix for from give has have how
  if in into is it its keep let make more must no not of on once one only or our please should so than that the their
  them then there these they this to up use was we what when where which while who why will with without`.split(/\s+/),
);
const MAX_TERMS = 48;

/** The words of a text in lower case, with camelCase and snake_case taken apart. */
function splitWords(text: string): string[] {
  const spaced = text.replace(/([\p{Ll}\d])(\p{Lu})/gu, "$1 $2").replace(/(\p{Lu})(\p{Lu}\p{Ll}{2})/gu, "$1 $2");
  return spaced.toLowerCase().match(/[\p{L}\p{M}\d]+/gu) ?? [];
}

/** A beginning that the forms of an English word share: "reserv" for reserves, reserving and reservation. */
export function toStem(word: string): string {
  const stem = word.replace(/(?:ations?|ings?|ions?|ies|ied|es|ed|(?<!s)s|e|y)$/, "");
  if (stem.length < 4) return word.length > 3 ? word.replace(/(?<!s)s$/, "") : word;
  return stem === word ? stem : stem.replace(/([gmnpt])\1$/, "$1");
}

/** The words of a task that are worth a search. */
export function extractKeywords(task: string): string[] {
  return [...new Set(splitWords(task))].filter((word) => word.length > 1 && !STOP_WORDS.has(word)).slice(0, MAX_TERMS);
}

/** Whether more than half of all the distinct words are in both lists. */
export function sharesMostWords(a: readonly string[], b: readonly string[]): boolean {
  const all = new Set([...a, ...b]).size;
  return (new Set(a).size + new Set(b).size - all) * 2 > all;
}

/** The words of a task that can only be names in code, such as `parseDate` and `max_age`. */
export function extractIdentifiers(task: string): string[] {
  const words = task.match(/\w+/g) ?? [];
  const quoted = task.match(/(?<=`)\w{3,}(?=`|\()/g) ?? [];
  return [...new Set([...words.filter((word) => /[a-z][A-Z]|[^_]_[^_]/.test(word)), ...quoted])].slice(0, MAX_TERMS);
}

/** Counts how often each stem begins a word, or a part of a camelCase name. */
export function createCounter(stems: readonly string[]): (text: string) => Map<string, number> {
  const pattern = new RegExp([...stems].sort((a, b) => b.length - a.length).join("|") || "(?!)", "gi");
  const isLower = (code: number): boolean => code >= 97 && code <= 122;
  const isLetter = (code: number): boolean => isLower(code | 32);
  return (text) => {
    const counts = new Map<string, number>();
    for (const { 0: found, index } of text.matchAll(pattern)) {
      if (isLetter(text.charCodeAt(index - 1)) && isLower(text.charCodeAt(index))) continue;
      // A short stem begins too many unrelated words: "log" is not in "login".
      const end = index + found.length;
      const isPrefix = found.length < 4 && isLower(text.charCodeAt(end));
      if (isPrefix && !/^(?:s|.?ed|.?ing)(?![a-z])/.test(text.slice(end, end + 5))) continue;
      const stem = found.toLowerCase();
      counts.set(stem, (counts.get(stem) ?? 0) + 1);
    }
    return counts;
  };
}
