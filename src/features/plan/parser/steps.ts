/** Reads the steps out of a plan in Markdown, as a model writes it and a person edits it. */
import { toOneLine } from "../../../util/text.js";
import { parseLabel } from "./labels.js";
import { type Block, buildOutline, type Line } from "./outline.js";
import { type Reference, readReferences } from "./references.js";
import { type Candidate, findLine, selectSteps } from "./selection.js";

export interface Step {
  /** The plan's own number. Text if it is not a whole number, as in "2.1". */
  number: number | string;
  /** The step's first line and its details, without the note on dependencies. */
  text: string;
  needs: (number | string)[];
}

export interface PlanReading {
  steps: Step[];
  /** What the user should know before approval: the parts that were left out or taken for plain text. */
  notes: string[];
}

interface Entry extends Candidate {
  name: string;
  text: string;
  needs: Set<Entry>;
  /** Whether the plan says outright what it depends on. */
  isStated: boolean;
}

const MAX_STEPS = 200;
const NOTE_FORM = 'as in "(depends on: 1, 2)" or "(depends on: none)"';
const ORDER_WORDS = /\b(?:depend|after|before|block|requires|needs|first|then|until|once|wait|follow|preced)/i;
const OPEN_LABEL = /(?:\b(depends on|blocked by)|^\W*(dependencies|prerequisites))[*_:]*$/i;
const ARROW = /\d\]?\s*(?:-+>|=>|→|←|<-+)\s*(?:step|task|[a-z])?\s*\d/i;

/** Steps without numbers are counted. Where each phase counts from 1, its number goes first. */
function createEntries(chosen: Candidate[]): Entry[] {
  if (chosen.length > MAX_STEPS) throw new Error(`it has more than ${MAX_STEPS} steps. Split it`);
  const numbers = chosen.map(({ block }, index) => block.number ?? String(index + 1));
  const restarts = new Set(numbers).size < numbers.length;
  const names = new Set<string>();
  return chosen.map((candidate, index) => {
    const { block, phase } = candidate;
    const name = `${restarts && phase ? `${phase.number}.` : ""}${numbers[index]}`;
    if (names.has(name))
      throw new Error(
        `line ${findLine(block)} is a second step ${name}. Number each step once, under a heading "Steps"`,
      );
    names.add(name);
    return { ...candidate, name, text: "", needs: new Set(), isStated: false };
  });
}

/** A label that ends its line, such as "Depends on:", takes the bullets or the numbers below it. */
function appendBullets(lines: Line[], index: number, text: string): string {
  const [, strict, loose] = OPEN_LABEL.exec(text.trimEnd().slice(-40)) ?? [];
  if (!strict && !loose) return text;
  const rest = lines.slice(index + 1, index + MAX_STEPS).map(({ source }) => source);
  const below = rest.slice(rest.findIndex((source) => source.trim()));
  const bullet = /^\s*[-*+] /.exec(below[0] ?? "")?.[0];
  const end = bullet ? below.findIndex((source) => !source.startsWith(bullet)) : 1;
  const items = below.slice(0, end < 0 ? undefined : end).map((source) => source.slice(bullet?.length).trim());
  if (!/^\W*(?:(?:steps?|tasks?) \d|\d+(?![.)] )|none)/i.test(items[0] ?? "") && !(strict && bullet)) return text;
  return `Depends on: ${items.map((item) => item.replace(/(?<=\d)[*_ ]*(?:[:(—]| [-–] ).*/, "")).join(", ")}`;
}

class StepReader {
  readonly notes: string[] = [];

  constructor(private readonly entries: Entry[]) {}

  private resolve(target: string, from: Entry | undefined, at: number): Entry[] {
    const { entries } = this;
    const earlier = from ? entries.slice(0, entries.indexOf(from)) : [];
    if (target === "earlier") return earlier;
    if (target === "previous") return earlier.slice(-1);
    const found = entries.filter(
      ({ name, block, phase }) => name === target || `phase ${(block.isPhase ? block : phase)?.number}` === target,
    );
    if (found.length > 0) return found;
    const same = entries.filter(({ block }) => block.number === target).map(({ name }) => name);
    if (same.length > 0)
      throw new Error(`line ${at} names step ${target}, but each phase counts from 1. Write ${same.join(" or ")}`);
    const what = target.startsWith("phase") ? target : `step ${target}`;
    throw new Error(
      `${from ? `step ${from.name} depends on` : `line ${at} names`} ${what}, which does not exist. Correct the number`,
    );
  }

  private link({ relation, targets, subjects, isStated }: Reference, owners: Entry[], at: number): void {
    for (const entry of subjects?.flatMap((subject) => this.resolve(subject, undefined, at)) ?? owners) {
      entry.isStated ||= isStated;
      for (const other of targets.flatMap((target) => this.resolve(target, subjects ? entry : owners[0], at))) {
        if (relation === "before") other.needs.add(entry);
        else entry.needs.add(other);
      }
    }
  }

  private noteAsText(at: number, words: string): void {
    this.notes.push(`Line ${at} is read as text, not as a dependency: "${toOneLine(words, 70)}"`);
  }

  /** Returns the mentions that are left in doubt. */
  readStep(entry: Entry): [Reference, number][] {
    const { block } = entry;
    const doubts: [Reference, number][] = [];
    const texts = block.lines.map((line, index) => {
      const source = index === 0 ? block.title : line.source;
      if (line.kind === "code" && index > 0) return source;
      const inner = parseLabel(source, line.kind === "heading");
      const isSubstep = index > 0 && inner.number !== undefined && /\p{L}/u.test(inner.title);
      const scanned =
        isSubstep && !/^\W*depends/i.test(inner.title) ? inner.title : appendBullets(block.lines, index, source);
      // A table's row is several lines of text.
      const readings = scanned.split("\n").map((part) => readReferences(part, line.at));
      for (const { references, vague, fault } of readings) {
        if (fault) throw new Error(fault);
        if (vague) doubts.push([{ relation: "unclear", targets: [], isStated: false, words: vague }, line.at]);
        for (const reference of references) {
          const { relation, targets, words, isStated, subjects } = reference;
          if (relation === "unrelated") continue;
          const isInner =
            block.word === "task" && /^step/i.test(words) && block.children.some(({ word }) => word === "step");
          const isOwnPart = targets.length > 0 && targets.every((target) => target.startsWith(`${entry.name}.`));
          if (isInner || isOwnPart) continue;
          if (isSubstep && targets.length > 0 && isStated && !/^(?:task|phase)/i.test(words))
            throw new Error(
              `line ${line.at} gives a dependency to a part of step ${entry.name}. Move it to the step's first line, or make the part a step`,
            );
          if (isStated || subjects || (!isSubstep && this.isPlausible(reference, entry)))
            this.link(reference, [entry], line.at);
          else doubts.push([reference, line.at]);
        }
      }
      return scanned === source ? readings.map(({ text }) => text).join("\n") : source;
    });
    if (/^\W*(?:then|after that|afterwards)\b/i.test(block.title) && !entry.isStated)
      this.link({ relation: "after", targets: ["previous"], isStated: false, words: "" }, [entry], findLine(block));
    entry.text = texts
      .join("\n")
      .replace(/\n\s*-{3,}\s*$/, "")
      .trim();
    if (entry.text === "") throw new Error(`step ${entry.name} is empty. Say what is to be done`);
    return doubts;
  }

  /** "After step 5" in step 2 more often tells what will happen later than what to wait for. */
  private isPlausible({ relation, targets }: Reference, entry: Entry): boolean {
    const own = this.entries.indexOf(entry);
    return targets.every((target) => {
      if (!/\d/.test(target)) return relation === "after";
      const index = this.entries.findIndex(
        ({ name, block, phase }) => name === target || `phase ${(phase ?? block).number}` === target,
      );
      return relation === "after" ? index >= 0 && index < own : relation === "before" && index > own;
    });
  }

  /** A step that states its dependencies has answered the question. Any other has to. */
  settleDoubt(entry: Entry, { targets, words }: Reference, at: number): void {
    const known = [entry, ...entry.needs].map(({ name }) => name);
    if (targets.length > 0 && targets.every((target) => known.includes(target))) return;
    if (targets.length > 0 && !entry.isStated)
      throw new Error(
        `line ${at} mentions "${toOneLine(words, 40)}", and it is unclear whether step ${entry.name} waits for it. Say so, ${NOTE_FORM}`,
      );
    if (targets.length > 0 || !entry.isStated) this.noteAsText(at, words);
  }

  /** The lines around the steps can order them too: a phase's heading, a table, or a section on dependencies. */
  readSurroundings(root: Block): void {
    const inSteps = new Set(this.entries.flatMap(({ block }) => block.lines));
    const unread: Line[] = [];
    for (const line of root.lines.filter((one) => !inSteps.has(one))) {
      if (ARROW.test(line.source) && /step|task|^[\W\d]*$|^\s*[a-z]\d/i.test(line.source)) unread.push(line);
      if (line.kind === "code") continue;
      const label = parseLabel(line.asItem ?? line.source, line.kind === "heading");
      const inPhase = this.entries.filter(({ phase }) => phase?.lines.includes(line));
      const isAboutStep = line.kind === "row" || (label.word !== undefined && !label.isPhase);
      const owners = isAboutStep ? this.entries.filter(({ name }) => name === label.number) : inPhase;
      if (owners.length === 0 && !/\d|order|sequen/i.test(label.title)) continue;
      const { references, vague, fault } = readReferences(
        label.number ? label.title.replaceAll("\n", ". ") : line.source,
        line.at,
      );
      if (fault && owners.length > 0) throw new Error(fault);
      if (vague && !this.entries.every(({ isStated }) => isStated)) this.noteAsText(line.at, vague);
      for (const reference of references) {
        const isOwned = owners.length > 0 && reference.relation === "after";
        // "Step 3: steps 1, 2" gives an order without any word for it.
        const mayOrder = ORDER_WORDS.test(line.source) || (isAboutStep && owners.length > 0);
        if (reference.subjects || isOwned) this.link(reference, owners, line.at);
        else if (reference.relation !== "unrelated" && reference.targets.length > 0 && mayOrder) unread.push(line);
      }
    }
    for (const { at, source } of new Set(unread)) {
      if (!this.entries.every(({ isStated }, index) => isStated || index === 0))
        throw new Error(
          `line ${at} orders steps in a form that cannot be read. Give each step its dependencies, ${NOTE_FORM}`,
        );
      this.noteAsText(at, source);
    }
  }
}

function checkOrder(entries: readonly Entry[]): void {
  const sound = new Set<Entry>();
  const visit = (entry: Entry, path: Entry[]): void => {
    if (sound.has(entry)) return;
    if (path.includes(entry)) {
      const ring = [...path.slice(path.indexOf(entry)), entry].map(({ name }) => name).join(" → ");
      throw new Error(`its steps wait for each other in a cycle (${ring}). Remove one of these dependencies`);
    }
    for (const need of entry.needs) visit(need, [...path, entry]);
    sound.add(entry);
  };
  for (const entry of entries) visit(entry, []);
}

function toStepNumber({ name }: Entry): Step["number"] {
  return /^\d+$/.test(name) ? Number(name) : name;
}

/** Throws, with the cause and the fix, unless the steps are clear and can all be done in some order. */
export function readPlan(plan: string): PlanReading {
  const root = buildOutline(plan);
  const { chosen, notes } = selectSteps(root);
  const entries = createEntries(chosen);
  const reader = new StepReader(entries);
  const doubts = entries.map((entry) => ({ entry, mentions: reader.readStep(entry) }));
  reader.readSurroundings(root);
  for (const { entry, mentions } of doubts)
    for (const [mention, at] of mentions) reader.settleDoubt(entry, mention, at);
  checkOrder(entries);

  const isOpen = ({ block }: Entry): boolean => !block.isDone;
  const steps = entries.filter(isOpen).map((entry) => ({
    number: toStepNumber(entry),
    text: entry.text,
    needs: [...entry.needs].filter(isOpen).map(toStepNumber),
  }));
  if (steps.length === 0) throw new Error("all its steps are marked as done. Remove the mark from those that are not");
  const done = entries.filter((entry) => !isOpen(entry)).map(({ name }) => name);
  if (done.length > 0) notes.push(`Marked as done, and left off the board: ${done.join(", ")}.`);
  if (
    entries.some(({ phase, isStated, needs }) => phase && phase !== entries[0]?.phase && !isStated && needs.size === 0)
  )
    notes.push('A phase does not wait for the one before it, unless its heading says "(after phase 1)".');
  else if (steps.length > 1 && entries.every(({ isStated, needs }) => !isStated && needs.size === 0))
    notes.push("No step names a dependency, so all can start at once.");
  return { steps, notes: [...notes, ...reader.notes] };
}

/** What approval would put on the board, one step a line. */
export function describeReading({ steps, notes }: PlanReading): string {
  const lines = steps.map(({ number, text, needs }) => {
    const title = toOneLine(text.split("\n", 1)[0]?.replaceAll("**", "") ?? "", 80);
    return `${number}. ${title} (depends on: ${needs.join(", ") || "none"})`;
  });
  return [...lines, ...notes].join("\n");
}
