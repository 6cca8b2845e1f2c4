/** Makes a POSIX shell read `word` as one plain word. Words that match `plain` need no quotes. */
export function quoteWord(word: string, plain = /^[\w@%+:,./-]+$/, apostrophe = "'\\''"): string {
  return plain.test(word) ? word : `'${word.replaceAll("'", apostrophe)}'`;
}
