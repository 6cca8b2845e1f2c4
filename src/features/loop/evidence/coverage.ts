/** Changes that no required command tests. They rule out a full success. */
import { posix } from "node:path";
import { buildTestPlan, findOrphanedCommands, type TestPlan } from "../../../project/checks/required.js";
import { findNearest, isOwn, type RequiredCommand } from "../../../project/checks/suite.js";
import type { Tree } from "../../../project/tree.js";
import type { Finding } from "../finding.js";

const SOURCE = /\.(?:[cm]?[jt]sx?|vue|svelte|py|go|rs|java|kt|scala|rb|php|cs|swift|exs?|dart)$/;
const LANGUAGES: [RegExp, string][] = [
  [/\.(?:[cm]?[jt]sx?|vue|svelte)$/, "js"],
  [/\.py$/, "python"],
  [/\.rs$/, "rust"],
  [/\.exs?$/, "elixir"],
];
const TEST = /(?:^|[/._-])(?:tests?|spec)[/._-]|Tests?[/.]/;
const ADD_TARGET = "Add a `test` script to package.json or a `test` target to a Makefile, and call start_loop again.";

function detectLanguage(path: string): string {
  return LANGUAGES.find(([pattern]) => pattern.test(path))?.[1] ?? posix.extname(path).slice(1);
}

function reportUntested(message: string, file?: string): Finding {
  return { kind: "evidence", level: "risk", ...(file && { file }), message };
}

/** Why no required command tests a source file. `tested` are the languages that have test files. */
function explainGap(path: string, plan: TestPlan, required: Set<string>, tested: Set<string>): string | undefined {
  const language = detectLanguage(path);
  const ofLanguage = plan.suites.filter((suite) => suite.language === language);
  const folders = ofLanguage.map(({ folder }) => folder);
  const folder = findNearest(folders, path);
  const suites = ofLanguage.filter((suite) => suite.folder === folder);
  const added = suites.find(({ check }) => check && !required.has(check.command))?.check;
  if (added)
    return `\`${added.command}\` is new since the loop began. Call start_loop again with the same task, which then requires it.`;
  const hiding = suites.find(({ check }) =>
    /^test\S*: .*(?:\|\||;)\s*(?:true|:|exit 0)\s*$/m.test(check?.definition ?? ""),
  )?.check;
  if (hiding)
    return `the script behind \`${hiding.command}\` hides a failure. Ask the user to remove its \`|| true\` or the like.`;
  if (plan.wrapper?.isOpaque && (folder ?? ".") === ".") return undefined;
  if (folder !== undefined) return suites.find(({ gap }) => gap)?.gap;
  return tested.has(language)
    ? `no runner is known for the ${posix.extname(path)} tests here. ${ADD_TARGET}`
    : undefined;
}

export async function checkCoverage(commands: RequiredCommand[], now: Tree, changed: string[]): Promise<Finding[]> {
  const [orphaned] = await findOrphanedCommands(commands, now);
  if (orphaned) {
    const message = `The folder of \`${orphaned.command}\` is gone. If the task removes or moves it, call start_loop again with the same task.`;
    return [{ kind: "evidence", level: "required", message }];
  }
  const plan = await buildTestPlan(now);
  const required = new Set(commands.map(({ command }) => command));
  const files = await now.files();
  const isSource = (path: string) => SOURCE.test(path) && isOwn(path) && files.has(path);
  const tested = new Set([...files.keys()].filter((path) => isSource(path) && TEST.test(path)).map(detectLanguage));
  const gaps = new Map<string, string>();
  for (const path of changed.filter(isSource)) {
    const gap = explainGap(path, plan, required, tested);
    if (gap && !gaps.has(gap)) gaps.set(gap, path);
  }
  if (gaps.size > 0)
    return [...gaps].map(([gap, path]) => reportUntested(`No required command tests ${path}: ${gap}`, path));
  const tests = [plan.wrapper?.command, ...plan.suites.map(({ check }) => check?.command)];
  if (tests.some((command) => command && required.has(command))) return [];
  return [reportUntested(`No test was run, because the loop knows no test command here. ${ADD_TARGET}`)];
}
