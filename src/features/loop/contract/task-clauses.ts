/** Reads what a task asks for and what it prohibits, by English keywords. */

const NEGATION = "(?:do|must|should|may|shall) not|(?:do|must|should)n['’]?t|not (?:allowed )?to|never|without|avoid";
/** What may stand before the verb: "just" in "do not just delete", and "edit, skip or" in "do not edit, skip or delete". */
const BEFORE_VERB = String.raw`(?:(?:just|simply|ever|try to) )*(?:(?:\w+(?: \w+)?, ){0,5}\w+(?: \w+){0,2},? n?or )?`;
/** A comma ends a prohibition, unless it goes on with a list of paths. */
const PROHIBITION = new RegExp(
  String.raw`\b(?:(?:${NEGATION}|(?:rather than|instead of)(?= (?:delet|remov|drop|skip|disabl))) ${BEFORE_VERB}(?:touch|edit|chang|modif|updat|add|alter|delet|remov|drop|skip|disabl|renam|bump|upgrad)\w*.*?(?=[;\n]|,(?! *(?:(?:and|n?or) )?\S+(?:\/|\.\w))|\.\s|\b(?:but|except|outside|besides|beyond|other than|apart from)\b|$)|leave \S+ (?:alone|untouched|unchanged|as it is))`,
  "gi",
);
const SENTENCE_END = /[;\n]|[.!?](?:\s|$)/;
/** Where the direct object of a verb ends: at a preposition, a subordinate clause or the next verb. */
const OBJECT_END =
  /\s(?:from|in|inside|within|of|on|to|into|with|by|as|that|which|so|because|since|but|except|not|while|until|unless|if|when|after|before)\s|(?:,|\sand|\sthen)\s+(?:keep|leave|fix|update|add|make|change|edit|adjust|adapt|write|rewrite|run|check|ensure|use|move|rename|extend|correct|repair)\s/i;

export interface Clause {
  /** What the verb acts on: "the import" in "remove the import from a.js". */
  object: string;
  /** All from the verb to the end of its sentence. */
  text: string;
}

/** The task without its prohibitions: "do not touch vendor/" must not open vendor/. */
export function readRequest(task: string): string {
  return task.replace(PROHIBITION, " ");
}

/** `verbs` are alternatives of a regular expression. */
export function splitClauses(task: string, verbs: string): Clause[] {
  const verb = new RegExp(`(?<![\\w./-])(?:${verbs}):?(?=\\s)`, "gi");
  return task.split(SENTENCE_END).flatMap((sentence) =>
    Array.from(sentence.matchAll(verb), (match) => {
      const text = sentence.slice(match.index + match[0].length);
      return { object: text.split(OBJECT_END, 1)[0] ?? "", text };
    }),
  );
}

/** The paths that a line says to keep as they are. "Do not change the API of a.js" does not close a.js. */
function findProhibitedOnLine(line: string): string[] {
  const outright = (line.match(PROHIBITION) ?? [])
    .filter((text) => !/.\b(?:unless|if|without|until|before)\b/i.test(text))
    .join("\n")
    .replace(/\b(?:anything|(?:any |the )?files?) (?:in|inside|under) /gi, "");
  return splitClauses(outright, "(?:touch|edit|chang|modif|updat|alter|leave)\\w*")
    .flatMap(({ object }) => object.split(/,|\s(?:and|n?or)\s/))
    .map((item) =>
      item.replace(/\s(?:the|file|folder|directory|alone|untouched|unchanged|at all)(?=\s|$)|[`"]/gi, "").trim(),
    )
    .filter((item) => /^\S+$/.test(item));
}

/** The words that may name a path to keep as it is. A later line that names the path lifts the prohibition. */
export function findProhibited(task: string): string {
  const lines = task.split("\n");
  const isLifted = (item: string, at: number): boolean =>
    readRequest(lines.slice(at + 1).join("\n"))
      .split(/[\s`",]+|\.(?!\w)/)
      .includes(item);
  return lines.flatMap((line, at) => findProhibitedOnLine(line).filter((item) => !isLifted(item, at))).join("\n");
}
