import { quoteLines } from "../../../util/text.js";
import type { Guidance } from "../verdict/guidance.js";
import type { CommandRun } from "../verify.js";

const MAX_ITEMS = 60;
const OUTPUT_CHARACTERS = 4000;

function formatSection(heading: string, items: readonly string[]): string[] {
  if (items.length === 0) return [];
  const more = items.length > MAX_ITEMS ? [`and ${items.length - MAX_ITEMS} more`] : [];
  return [[heading, ...[...items.slice(0, MAX_ITEMS), ...more].map((item) => `- ${item}`)].join("\n")];
}

export function buildFirstPrompt(task: string, guidance: Guidance): string {
  return [
    task,
    "When you end your turn, your changes are checked against the terms below. Only the files and exit codes count.",
    ...formatSection("Read first:", guidance.mustInspect),
    ...formatSection("Change only files that match:", guidance.allowedEditGlobs),
    ...formatSection("Never change files that match:", guidance.avoidEditGlobs),
    ...formatSection(
      "These must pass, with no test removed or skipped and no script changed:",
      guidance.requiredCommands,
    ),
  ].join("\n\n");
}

export function buildRepairPrompt(
  actions: readonly string[],
  files: readonly string[],
  runs: readonly CommandRun[],
): string {
  const failures = runs
    .filter(({ passed }) => !passed)
    .map(({ command, exitCode, stopped, stdout, stderr }) => {
      const output = [stdout, stderr].map((text) => text.trim().slice(-OUTPUT_CHARACTERS).toWellFormed());
      const end = stopped ? "took too long and was stopped" : `exited with ${exitCode}`;
      return `\`${command}\` ${end}. The end of its output:\n${quoteLines(output.filter(Boolean).join("\n"))}`;
    });
  return [
    ...formatSection("The task is not done yet. Required actions:", actions),
    ...formatSection("Files to look at:", files),
    ...failures,
  ].join("\n\n");
}
