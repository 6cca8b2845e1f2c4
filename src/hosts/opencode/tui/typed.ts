export interface Typed {
  name: string;
  words: string;
}

/** The command of ours that a prompt holds: by its name, or by a prefix that no other command has. */
export function typedCommand(
  prompt: string,
  ours: readonly string[],
  theirs: () => readonly string[] | undefined,
): Typed | undefined {
  const withFile = /^\s*\/plan(:.*)$/is.exec(prompt)?.[1];
  if (withFile && ours.includes("plan")) return { name: "plan", words: withFile };
  const [, head, words = ""] = /^\s*\/([\w-]+)(?:\s+(.*))?$/s.exec(prompt) ?? [];
  const wanted = head?.toLowerCase();
  if (!wanted) return undefined;
  if (ours.includes(wanted)) return { name: wanted, words };
  const [name, second] = ours.filter((known) => known.startsWith(wanted));
  if (!name || second) return undefined;
  const isShared = theirs()?.some((other) => other.toLowerCase().startsWith(wanted) && !ours.includes(other)) ?? true;
  return isShared ? undefined : { name, words };
}

interface Completion {
  prompt: string;
  matches: string[];
}

/** Completes the recipient of a `/peers-send` as far as the names agree. Undefined if the prompt is not at that point. */
export function completeRecipient(prompt: string, names: readonly string[]): Completion | undefined {
  const [, quotedStart, bareStart] = /^\/peers-send +(?:"([^"]*)|([^\s"]*))$/.exec(prompt) ?? [];
  const start = (quotedStart ?? bareStart)?.toLowerCase();
  if (start === undefined) return undefined;
  const matches = [...new Set(names)].filter((name) => name.toLowerCase().startsWith(start));
  const [first] = matches;
  if (first === undefined) return { prompt, matches };
  let common = first;
  while (!matches.every((name) => name.toLowerCase().startsWith(common.toLowerCase()))) common = common.slice(0, -1);
  const quote = common.includes(" ") || quotedStart !== undefined ? '"' : "";
  return { prompt: `/peers-send ${quote}${common}${matches.length === 1 ? `${quote} ` : ""}`, matches };
}
