/** Decides which of a plan's lists, headings and tables hold its steps. */
import { toOneLine } from "../../../util/text.js";
import { classifyTitle } from "./labels.js";
import type { Block } from "./outline.js";

/** How clearly the plan says that something is a step. Only the clearest are taken. */
const CLARITY = { aside: 0, unknown: 1, work: 2, steps: 3 };
const FIX = 'Put all steps, and nothing else, in one numbered list under a heading "Steps"';

export interface Candidate {
  block: Block;
  /** The nearest heading or caption above it. */
  section: Block;
  phase?: Block | undefined;
  clarity: number;
}

export function findLine(block: Block): number {
  return block.lines[0]?.at ?? 1;
}

function isListed({ number, hasCheckbox, kind }: Block): boolean {
  return number !== undefined || hasCheckbox || kind === "row";
}

function holds(block: Block, wanted: (inner: Block) => boolean): boolean {
  return block.children.some(
    (child) => classifyTitle(child.title) !== "aside" && (wanted(child) || holds(child, wanted)),
  );
}

/** "1. Goal", "2. Design", "3. Steps" are chapters. */
function hasChapters({ children }: Block): boolean {
  const roles = children
    .filter(({ kind, number, word }) => kind === "heading" && number && !word)
    .map(({ title }) => classifyTitle(title));
  return roles[0] === "aside" || roles.includes("steps");
}

/** "Steps" below "Verification" or "Bug" usually tell how to check or reproduce something. */
function isProcedure(block: Block, { kind, depth, word, title }: Block): boolean {
  const isAboutChecks = /\b(?:tests?|testing|verif\w+|validation|qa|bug|repro\w*|problem|rollback)\b/i.test(title);
  const startsList = /^\W*steps\W*$/i.test(block.title) && block.children[0]?.number === "1";
  return kind === "heading" && depth > 1 && !word && isAboutChecks && startsList;
}

function findCandidates(parent: Block, place: Omit<Candidate, "block">): Candidate[] {
  const areChapters = place.clarity !== CLARITY.steps && hasChapters(parent);
  const stepLevels = new Set(
    parent.children.filter(({ kind, word }) => kind === "heading" && word).map(({ depth }) => depth),
  );
  return parent.children.flatMap((block): Candidate[] => {
    const { kind, number, word, title } = block;
    const isAside = place.clarity === CLARITY.aside;
    // Writers forget to end "Open questions" before "### Task 1".
    const named = !isAside || kind === "heading" ? CLARITY.steps : kind === "caption" ? CLARITY.work : CLARITY.aside;
    const isTitle = block.depth === 1 && kind === "heading" && parent.children[0] === block;
    // "# Task 123: Login" names the whole plan.
    if (isTitle && number && parent.children.length === 1 && holds(block, isListed))
      return findCandidates(block, { ...place, section: block });
    const isGroup = block.isPhase ? holds(block, isListed) : !word && holds(block, (inner) => inner.word === "task");
    if (block.isPhase && isGroup) return findCandidates(block, { section: block, phase: block, clarity: named });
    if (kind === "item" || kind === "row" || (number && !isGroup && !(areChapters && !word)))
      return [{ ...place, block, clarity: word ? named : place.clarity }];
    const role = classifyTitle(title);
    if (kind === "heading" && role !== "aside" && role !== "steps" && !holds(block, isListed)) {
      const isBesideSteps = stepLevels.has(block.depth);
      if (place.clarity === CLARITY.steps || (isBesideSteps && /\b(?:step|task)\b/i.test(title)))
        return [{ ...place, block, clarity: CLARITY.steps }];
      if (isBesideSteps) return [{ ...place, block, clarity: CLARITY.aside }];
    }
    const isInherited = (isAside && (kind === "heading" || !role)) || place.clarity === CLARITY.steps;
    let clarity = isInherited ? place.clarity : CLARITY[role === "work" ? role : "unknown"];
    if (role === "steps" ? !isAside || kind === "caption" : role === "aside" && !isTitle)
      clarity = CLARITY[role ?? "unknown"];
    if (isProcedure(block, parent)) clarity = Math.min(clarity, CLARITY.unknown);
    return findCandidates(block, { ...place, section: block, clarity });
  });
}

function locate({ block, section }: Candidate): string {
  const title = toOneLine((block.kind === "heading" ? block : section).title.replace(/[*_]|:\W*$/g, ""), 40);
  return `line ${findLine(block)}${title && ` (${block.kind === "heading" ? "" : "under "}"${title}")`}`;
}

function refuse(first: Candidate, second: Candidate): never {
  throw new Error(`it is unclear whether the steps are at ${locate(first)}, ${locate(second)} or both. ${FIX}`);
}

/** The steps, and a note for each numbered list that was left out. */
export function selectSteps(root: Block): { chosen: Candidate[]; notes: string[] } {
  const all = findCandidates(root, { section: root, clarity: CLARITY.unknown });
  const isQuestion = ({ block }: Candidate): boolean => /\?\W*$/.test(block.title);
  const answered = new Set(all.filter((one) => !isQuestion(one)).map(({ section }) => section));
  const possible = all.filter(({ clarity, section }) => clarity > CLARITY.aside && answered.has(section));
  const usable = possible.filter(({ block, clarity }) => isListed(block) || clarity === CLARITY.steps);
  const best = Math.max(...usable.map(({ clarity }) => clarity));
  const clearest = usable.filter(({ clarity }) => clarity === best);
  const numbered = clearest.filter(({ block }) => block.number);
  const chosen = numbered.length > 0 ? numbered : clearest;
  const [first] = chosen;
  if (!first)
    throw new Error(`it has no numbered steps. Write them under a heading "Steps", as "1. Do this (depends on: none)"`);

  const taken = new Set(chosen);
  const sections = new Set(chosen.map(({ section }) => section));
  const competitor = possible.find((one) => {
    if (taken.has(one)) return false;
    // Bullets that introduce the steps do not compete with them.
    if (sections.has(one.section))
      return (
        (isListed(one.block) && one.clarity === best) ||
        (one.block.kind === "heading" && first.block.kind === "heading")
      );
    if (best < CLARITY.steps) return isListed(one.block) || one.clarity >= best;
    return one.clarity === best
      ? isListed(one.block) || one.section.depth > 0
      : !first.block.number && one.block.number;
  });
  if (competitor) refuse(first, competitor);
  const loose = numbered.length === 0 && chosen.find(({ section, phase }) => section !== first.section && !phase);
  if (loose && !chosen.every(({ block }) => isListed(block))) refuse(first, loose);

  const leftOut = all.filter((one) => !taken.has(one) && (isListed(one.block) || one.block.kind === "heading"));
  const starts = leftOut.filter((one, index) => one.section !== leftOut[index - 1]?.section);
  const following = String(Number(chosen.at(-1)?.block.number) + 1);
  const preceding = String(Number(first.block.number) - 1);
  const sequel =
    starts.find(({ block }) => block.number === following) ?? leftOut.find(({ block }) => block.number === preceding);
  if (sequel) throw new Error(`${locate(sequel)} goes on with the steps' numbers, but is not among them. ${FIX}`);
  return { chosen, notes: starts.map((one) => `The part at ${locate(one)} is not read as steps.`) };
}
