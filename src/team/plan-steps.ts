/** Reads the steps out of a plan in Markdown, as a model writes it and a person edits it. */
import { oneLine } from "../mesh/plain-text.js";

export interface Step {
  number: number;
  /** The step's first line and its details, without the note on dependencies. */
  text: string;
  needs: number[];
}

const MAX_STEPS = 200;
const HEADING = /^ {0,3}(#{1,6})\s+(.*)$/;
const STEPS_TITLE = /^[\W\d_]*(?:implementation\s+)?steps[\W_]*$/i;
const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const START = /^(\s*)(?:(#{1,6})\s+)?(\*\*)?(?:step\s+)?(\d{1,4})[.):](\*\*)?(?:\s+|(?=\p{L}))(.*)$/iu;
const IN_BRACKETS = /[*_]*[([][*_]*(?:depends\s+on|dependencies)\b([^)\]]*)[)\]][*_]*/gi;
const TO_LINE_END = /(?:^\s*(?:[-*+]\s+)?[*_]*depends\s+on\b|[*_]*\b(?:depends\s+on|dependencies)[*_]*\s*:)(.*)$/gi;

interface Line {
  text: string;
  at: number;
  isCode: boolean;
}

function linesOf(plan: string): Line[] {
  let fence: string | undefined;
  return plan.split(/\r\n?|\n/).map((text, index) => {
    const mark = FENCE.exec(text)?.[1];
    const isCode = Boolean(fence ?? mark);
    if (!fence) fence = mark;
    else if (mark?.startsWith(fence)) fence = undefined;
    return { text, at: index + 1, isCode };
  });
}

function levelOf({ text, isCode }: Line): number {
  return (!isCode && HEADING.exec(text)?.[1]?.length) || Number.POSITIVE_INFINITY;
}

/** Under a heading "Steps", other numbered lists of the plan are not steps. */
function sectionOf(lines: Line[]): Line[] {
  const title = lines.find(({ text, isCode }) => !isCode && STEPS_TITLE.test(HEADING.exec(text)?.[2] ?? ""));
  if (!title) return lines;
  const rest = lines.slice(title.at);
  const end = rest.findIndex((line) => levelOf(line) <= levelOf(title) && !START.test(line.text));
  return end < 0 ? rest : rest.slice(0, end);
}

function numbersIn(note: string, at: number): number[] {
  const list = note.replace(/\b(?:steps?|and)\b|[*_`#:.,;&]/gi, " ").trim();
  if (/^(?:none|nothing|n\/a|[-–—]|)$/i.test(list)) return [];
  return list
    .replace(/\s*[-–]\s*/g, "-")
    .split(/\s+/)
    .flatMap((word) => {
      const [, first, last = first] = /^(\d{1,4})(?:-(\d{1,4}))?$/.exec(word) ?? [];
      const length = Number(last) - Number(first) + 1;
      if (length > 0) return Array.from({ length }, (_, offset) => Number(first) + offset);
      throw new Error(`line ${at} depends on "${oneLine(list, 40)}". Give step numbers, as in "(depends on: 1, 2)"`);
    });
}

function checkOrder(steps: readonly Step[]): void {
  const byNumber = new Map(steps.map((step) => [step.number, step]));
  const sound = new Set<number>();
  const visit = ({ number, needs }: Step, path: number[]): void => {
    if (sound.has(number)) return;
    if (path.includes(number)) {
      const ring = [...path.slice(path.indexOf(number)), number].join(" → ");
      throw new Error(`its steps wait for each other in a cycle (${ring}). Remove one of these dependencies`);
    }
    for (const need of needs) {
      const needed = byNumber.get(need);
      if (!needed) throw new Error(`step ${number} depends on step ${need}, which does not exist. Correct the number`);
      visit(needed, [...path, number]);
    }
    sound.add(number);
  };
  for (const step of steps) visit(step, []);
}

/** Throws, with the cause and the way out, unless the steps can all be done in some order. */
export function stepsOf(plan: string): Step[] {
  const steps: Step[] = [];
  let form: { indent: number; level: number } | undefined;
  let step: Step | undefined;
  for (const line of sectionOf(linesOf(plan))) {
    const start = line.isCode ? null : START.exec(line.text);
    const [, spaces = "", , opens, digits, closes, rest = ""] = start ?? [];
    const indent = spaces.replaceAll("\t", "    ").length;
    const level = levelOf(line);
    let { text } = line;
    if (start) form ??= { indent, level };
    // A list inside a step is part of that step.
    if (start && form && level === form.level && indent < form.indent + 2) {
      const number = Number(digits);
      if (steps.some((known) => known.number === number))
        throw new Error(`line ${line.at} is a second step ${number}. Number each step once, under a heading "Steps"`);
      step = { number, text: "", needs: [] };
      if (steps.push(step) > MAX_STEPS) throw new Error(`it has more than ${MAX_STEPS} steps. Split it`);
      text = opens && !closes ? `**${rest}` : rest;
    } else if (Number.isFinite(level) && level <= (form?.level ?? 0)) step = undefined;
    if (!step) continue;
    const { needs } = step;
    const take = (_: string, note: string): string => {
      needs.push(...numbersIn(note, line.at));
      return "";
    };
    step.text += `${line.isCode ? text : text.replace(IN_BRACKETS, take).replace(TO_LINE_END, take).trimEnd()}\n`;
  }
  if (steps.length === 0) throw new Error(`it has no numbered steps. Write them as "1. Do this (depends on: none)"`);
  const empty = steps.find(({ text }) => text.trim() === "");
  if (empty) throw new Error(`step ${empty.number} is empty. Say what is to be done`);
  checkOrder(steps);
  return steps.map(({ number, text, needs }) => ({ number, text: text.trim(), needs: [...new Set(needs)] }));
}
