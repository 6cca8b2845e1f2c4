/** Reads the words of /plan and the planner's answer, and words what the user is told. */
import { errorText } from "../../util/errors.js";
import { pluralize } from "../../util/text.js";
import type { PlanFile } from "./file.js";
import { describeReading, type PlanReading, readPlan } from "./parser/steps.js";
import type { PlannerRequest } from "./store.js";

export const USAGE = "Use /plan <requirement>, or /plan:FILE <requirement>.";

/** `:FILE` may lead the words, in quotes if it has spaces. */
export function splitFileName(words: string): { name?: string; rest: string } {
  if (!words.startsWith(":")) return { rest: words };
  const [, inQuotes, bare, rest = ""] = /^:(?:"([^"]+)"|([^\s"]+))(?:\s+(.*))?$/s.exec(words) ?? [];
  const name = inQuotes ?? bare;
  if (!name) throw new Error(`a file name has to follow the colon, in quotes if it has spaces. ${USAGE}`);
  return { name, rest };
}

export function readApprovablePlan({ name }: PlanFile, text: string): PlanReading {
  try {
    return readPlan(text);
  } catch (cause) {
    throw new Error(`${name} cannot be approved: ${errorText(cause)}, or use /plan revise <changes>.`, { cause });
  }
}

export function summarize(file: PlanFile, text: string): string {
  try {
    const reading = readApprovablePlan(file, text);
    return `The plan is in ${file.name}: ${pluralize(reading.steps.length, "step")}.\n${describeReading(reading)}`;
  } catch (error) {
    return errorText(error);
  }
}

/** Models like to wrap a whole document in a code fence. */
export function stripFence(answer: string): string {
  return /^(`{3,})(?:markdown|md)\n(.*)\n\1$/s.exec(answer.trim())?.[2] ?? answer.trim();
}

export function describeInterruption({ file }: PlannerRequest): string {
  return `a restart interrupted the planner's work on ${file}. Use /plan resume to ask it again, or /plan quit.`;
}
