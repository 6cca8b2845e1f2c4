/** What the first line of a section or item says about it: its number, its checkbox, and what its title announces. */

export type Label = ReturnType<typeof parseLabel>;

/** `steps` holds the steps, `work` probably does, and an `aside` does not. */
export type Role = "steps" | "work" | "aside";

export const PHASE_WORDS = "phase|stage|milestone|part|wave";
export const NUMBER = String.raw`\d{1,4}(?:\.\d{1,3})*[a-z]?`;

const MARKERS = /^\s*(?:#{1,6}\s+|[-*+•]\s+)?(?:\[([ xX])\]\s+)?/;
const NUMBERED = new RegExp(
  String.raw`^(?:\p{Extended_Pictographic}\ufe0f?\s*)*(\*\*|__|~~)?(?:(step|task|${PHASE_WORDS})\s*#?|(T)-?|\()?(${NUMBER})\b` +
    String.raw`(\*\*|__)?([.):](?!\d)|\s+[-–—](?=\s))?(\*\*|__)?\s*(.*)$`,
  "isu",
);

const STEPS =
  /^(?:(?:implementation|detailed|proposed|execution|development|migration) )?(?:steps|tasks|task (?:list|breakdown)|to ?dos?|to do list|work items|action items|step by step(?: plan)?)$/;
const WORK = /\b(?:plan|implementation|approach|changes|work|checklist|steps|tasks|roadmap|phases)$/;
const ASIDE =
  /^(?:(?:open|key|known|main|design|technical|non|other|remaining|clarifying) )*(?:questions?|assumptions?|risks?|goals?|objectives?|notes?|background|context|overview|summary|problem|requirements|constraints|decisions|alternatives|options|references|issues|considerations|prerequisites|dependencies|verification|scope|out of scope|future work|follow ups?|(?:acceptance|success) criteria|definition of done|(?:table of )?contents|current (?:state|behaviou?r)|steps to reproduce|rollback(?: plan| steps)?|test(?:ing)? (?:plan|strategy)|(?:affected )?files)(?: (?:and|for|to|considered)\b.*)?$/;

export function classifyTitle(title: string): Role | undefined {
  const words = title
    .toLowerCase()
    .replace(/\([^()]*\)/g, "")
    .replace(/[&/,]/g, " and ")
    .replace(/[^\p{L}]+/gu, " ")
    .trim();
  if (STEPS.test(words)) return "steps";
  if (ASIDE.test(words)) return "aside";
  return WORK.test(words) ? "work" : undefined;
}

export function parseLabel(line: string, isHeading: boolean) {
  const [markers = "", tick] = MARKERS.exec(line) ?? [];
  const text = line.slice(markers.length).trim();
  const [, opens = "", word, letter, number, closesEarly, separator, closes, rest = ""] = NUMBERED.exec(text) ?? [];
  const isClosed = Boolean(closesEarly ?? closes);
  // Without punctuation after it, a number may begin a sentence: "Step 2 needs care", "3 tables change".
  const isSetOff = word
    ? isHeading || isClosed || /^(?:$|[([])/.test(rest)
    : number?.includes(".") && /^\P{Ll}/u.test(rest);
  const isNumbered = number !== undefined && (separator || isSetOff || (letter && !/^(?:depends|and)\b/i.test(rest)));
  const [box = "", laterTick] = (isNumbered && /^\[([ xX])\]\s+/.exec(rest)) || [];
  const title = isNumbered ? `${isClosed ? "" : opens}${rest.slice(box.length)}` : text;
  const mark = tick ?? laterTick;
  return {
    // `number` is as the plan writes it: "2", "2.1" or "2a". `word` comes before it, in lower case, such as "task".
    ...(isNumbered && { number: normalizeNumber(number), word: letter ? "task" : word?.toLowerCase() }),
    /** A phase groups steps, if it has any. */
    isPhase: Boolean(isNumbered && word && !/step|task/i.test(word)),
    hasCheckbox: mark !== undefined,
    /** Ticked or struck through. */
    isDone:
      mark?.toLowerCase() === "x" ||
      /^~~[^~]+~~\s*(?:\(.*\))?$|\((?:done|completed)\)$|^status: (?:done|completed?)$/im.test(title),
    /** The line without its markers and number. */
    title,
  };
}

/** "T007" and "step 7" are the same step. */
export function normalizeNumber(number: string): string {
  return number.toLowerCase().replace(/^0+(?=\d)/, "");
}
