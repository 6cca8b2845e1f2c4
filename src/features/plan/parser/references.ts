/** Finds what one line of a plan says about other steps: in a note such as "(depends on: 1)", or in a sentence. */
import { toOneLine } from "../../../util/text.js";
import { NUMBER, normalizeNumber, PHASE_WORDS } from "./labels.js";

export interface Reference {
  /** `unclear` names steps without saying which comes first. */
  relation: "after" | "before" | "unrelated" | "unclear";
  /** Step numbers, "phase 2", "previous" or "earlier". */
  targets: string[];
  /** Stated in a note, or with the verb "depend". */
  isStated: boolean;
  /** The steps that it is about, if the sentence names them: "Step 3 depends on step 1". */
  subjects?: string[];
  words: string;
}

const pattern = (source: string, flags = "i"): RegExp => new RegExp(source, flags);

const WORD = String.raw`(?:(?:step|task|item|${PHASE_WORDS})s?\s*#?|T-?(?=\d))`;
const ONE = String.raw`(?:${WORD}|#)?${NUMBER}\b`;
const RANGE = String.raw`\s*(?:[-–—]|\.\.|\bto\b|\bthrough\b)\s*`;
const MORE = String.raw`(?:(?:${RANGE}|(?:\s*\([^()\d]*\))?\s*(?:,\s*and\b|[,&+;]|\band\b)\s*)${ONE})*`;
const RELATIVE = `(?:all|both|everything)(?: of)?(?: the)? (?:(?:previous|prior|earlier|preceding)(?: steps| tasks)?|(?:steps |tasks )?above)|(?:the )?(?:previous|preceding|prior) (?:step|task)s?|the (?:step|task)s? above`;
const LIST = `(?:${ONE}${MORE}|${RELATIVE})`;
const STRICT = String.raw`depends?\s+(?:up)?on|dependent\s+on|blocked\s+by`;
const NOTE_WORDS = `${STRICT}|depends|dependenc(?:y|ies)|deps?|prerequisites?|prereqs?|requires|needs|after|blocks`;

const NOTE = pattern(
  String.raw`[*_]{0,3}[([][*_]{0,3}(${NOTE_WORDS})\b((?:[^()[\]]|\([^()]*\))*)[)\]][*_]{0,3}` +
    String.raw`|(?:^\s*(?:[-*+]\s+)?)?[*_]{0,3}(?<![a-z])(${NOTE_WORDS})[*_]{0,3}\s*:(.*)$`,
  "gi",
);
const NOTE_LIST = pattern(
  String.raw`^(?:(none|nothing|n/a|[-–—]|)|(${LIST}|\d+(?: \d+)+))\s*(?:[.;]?$|((?:[.;] |[(|]|(?:[—–]|- )(?! ?\d)).*))`,
);
const MENTION = pattern(
  String.raw`\b(?:${WORD}${NUMBER}\b${MORE}|${RELATIVE})|(?<=(?:${STRICT}) )${ONE}${MORE}(?= ?(?:[.;)(]|$))|(?<=(?:after|requires|needs) )#\d+${MORE}`,
  "gi",
);
const SUBJECT = pattern(
  String.raw`(?:^[\s>*+-]*(?:\d+[.)] )?|[.;] )(${ONE}${MORE})(?: \([^()]*\))?:? (?:both |all |each |also )?(?:${STRICT}|requires?|needs?|(?:comes?|runs?) after|waits? for):? (${ONE}${MORE})(?= ?(?:[.;(]|$))`,
  "gi",
);
const UNRELATED =
  /(?:(?:not|n't) (?:depend on|need|require|wait for)|independent(?:ly)? of|no dependency on|parallel (?:with|to)|alongside) $/i;
const AFTER = pattern(
  String.raw`\b(?:${STRICT}|after(?: completing| finishing)?|once|requires?|needs?|following|builds? on|waits? (?:for|on|until)|(?:completion|result|output) of) (?:both )?$`,
);
const BEFORE = /\b(?:before|blocks|(?:required|needed) (?:by|for)|prerequisite (?:for|of)) $/i;
const DOUBT = /\b(?:not|never|no|if|unless|may|might|either)\b|n't\b/i;
const VAGUE = pattern(
  String.raw`\b(?:${STRICT}|in (?:this |that )?order(?! to)|sequential(?:ly)?|(?:after|once|when) [^.;]{1,60} (?:is|are) (?:done|complete|finished|merged|ready|in place))\b|\b(?:after|requires|needs) \d+(?= ?(?:[.,;]|and|$))|\((?:after|requires|needs) |, after |: \d+\)|^\W*(?:finally|lastly|next,|after |once )`,
);

/** Removes emphasis, paths, links and inline code, whose words are not the plan's own. */
function stripMarkup(text: string): string {
  return text
    .replace(/`([^`]*)`/g, (_, code: string) => (/^(?:T|#|step |task )?\d+$/i.test(code) ? code : "…"))
    .replace(/\[([^[\]]*)\]\([^()]*\)/g, "$1")
    .replace(/\S+/g, (word) => (/\/[a-z]{2}/i.test(word) ? "…" : word.replace(/\*|\b_{1,3}|_{1,3}\b/g, "")))
    .replace(/\s+/g, " ");
}

function parseTargets(list: string, at: number): string[] {
  if (!/\d/.test(list)) return [/^(?:all|both|every)|(?:step|task)s/i.test(list) ? "earlier" : "previous"];
  let prefix = "";
  const parts = list
    .replace(/\([^()]*\)/g, "")
    .matchAll(pattern(`(${WORD})?(${NUMBER})(?:${RANGE}(?:${WORD}|#)?(${NUMBER}))?`, "gi"));
  return [...parts].flatMap(([range, word, first = "", last]) => {
    if (word) prefix = pattern(PHASE_WORDS).test(word) ? "phase " : "";
    if (last === undefined) return prefix + normalizeNumber(first);
    const [, stem = "", from, to] = /^((?:\d+\.)*)(\d+) \1(\d+)$/.exec(`${first} ${last}`) ?? [];
    const length = Number(to) - Number(from) + 1;
    if (!(length > 0))
      throw new Error(`line ${at} has the range "${range}". List the steps, as in "(depends on: 1, 2)"`);
    return Array.from({ length }, (_, offset) => `${prefix}${stem}${Number(from) + offset}`);
  });
}

function findReferencesInProse(text: string, at: number): Reference[] {
  const references: Reference[] = [];
  const rest = text.replace(SUBJECT, (words, subjects: string, list: string) => {
    const targets = parseTargets(list, at);
    references.push({ relation: "after", targets, isStated: true, subjects: parseTargets(subjects, at), words });
    return "";
  });
  for (const { 0: words, index } of rest.matchAll(MENTION)) {
    const lead = rest.slice(Math.max(0, index - 200), index).replace(/^.*[.;!?] /, "");
    const isSure = !DOUBT.test(lead) && !/^,? or\b/i.test(rest.slice(index + words.length));
    let relation: Reference["relation"] = "unclear";
    if (UNRELATED.test(lead)) relation = "unrelated";
    else if (isSure && AFTER.test(lead)) relation = "after";
    else if (isSure && BEFORE.test(lead)) relation = "before";
    const isStated = relation === "after" && pattern(`(?:${STRICT}) $`).test(lead);
    references.push({ relation, targets: parseTargets(words, at), isStated, words });
  }
  // "Depends on step 1 for this and step 2 for that" has not been understood in full.
  const isPartial = references.some(({ relation }) => relation === "unclear");
  return isPartial ? references.map((one) => ({ ...one, isStated: false })) : references;
}

/** The result's `text` is the line without the notes that say nothing more than their numbers. */
export function readReferences(line: string, at: number) {
  const references: Reference[] = [];
  let unread = "";
  /** Words that speak of an order but name no step. */
  let vague: string | undefined;
  /** Why a note on dependencies cannot be read. */
  let fault: string | undefined;
  const text = line.replace(
    NOTE,
    (whole, inBrackets?: string, bracketed?: string, label?: string, labelled?: string, offset = 0) => {
      const isInCode = line.slice(0, offset).split("`").length % 2 === 0;
      if (isInCode) return whole;
      const word = inBrackets ?? label ?? "";
      const list = stripMarkup(bracketed ?? labelled ?? "")
        .replace(/^[\s:]+/, "")
        .trim();
      const [words, , numbers, comment] = NOTE_LIST.exec(list) ?? [];
      const isStrict = pattern(STRICT).test(word);
      // "Install the dependencies:" is an instruction, and only a label of its own is a note.
      const isLabel = inBrackets !== undefined || /(?:^|[.;|,—–-])\s*$/.test(line.slice(0, offset));
      if (
        words === undefined ||
        (list === "" && !isStrict) ||
        (!isStrict && !isLabel && !(numbers && /^dep/i.test(word)))
      ) {
        if (isStrict || (isLabel && /^#?\d+\b(?! ?[a-z.])/i.test(list)))
          fault = `line ${at} depends on "${toOneLine(list, 40)}". Give step numbers, as in "(depends on: 1, 2)"`;
        if (isLabel && /^(?:dep|pre)/i.test(word)) vague = whole;
        return whole;
      }
      const relation = /^blocks/i.test(word) ? "before" : "after";
      references.push({
        relation,
        targets: numbers ? parseTargets(numbers, at) : [],
        isStated: relation === "after",
        words,
      });
      if (comment === undefined) return "";
      if (/^\([^()]*\)[^.;]*\d|^\W*(?:also|and|or|plus) #?\d/i.test(comment))
        fault = `line ${at} depends on "${toOneLine(list, 40)}". Give only step numbers, as in "(depends on: 1, 2)"`;
      unread = whole;
      references.push(...findReferencesInProse(comment, at));
      return whole;
    },
  );
  const rest = stripMarkup(text.replace(unread, ""));
  references.push(...findReferencesInProse(rest, at));
  if (references.length === 0 && VAGUE.test(rest)) vague ??= line;
  return { text: text.trimEnd(), references, vague, fault };
}
