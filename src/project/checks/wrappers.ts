/** make, just and Task: the project's own way to run its tests. */
import { parse } from "yaml";
import { listDecisiveCalls } from "./calls.js";
import { readTarget } from "./make.js";
import { parseOrEmpty } from "./parsed.js";
import type { Language, Layout, RequiredCommand, Suite } from "./suite.js";

/** Each in the order in which its program looks for them. */
export const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES = ["justfile", "Justfile", ".justfile"];
const TASKFILES = ["Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml"];
export const WRAPPER_FILES = [...MAKEFILES, ...JUSTFILES, ...TASKFILES];

const RUNNERS: Record<Language, RegExp> = {
  js: /\b(?:node|npx|npm|pnpm|yarn|bun|deno|jest|vitest|mocha)\b/,
  python: /\b(?:pytest|unittest|tox|nox|manage\.py test)\b/i,
  go: /\bgo\b.*test|\bgotestsum\b/i,
  rust: /\bcargo\b(?!-).*test/i,
};

export function readFirst({ texts }: Layout, names: string[]): string {
  return texts.get(names.find((name) => texts.has(name)) ?? "") ?? "";
}

/** The text of `start` and of every other entry that it names, directly or not. */
function collectReachable(start: string, entries: ReadonlyMap<string, string>): string | undefined {
  if (!entries.has(start)) return undefined;
  const reached = new Set([start]);
  for (const name of reached) {
    const text = entries.get(name) ?? "";
    const references = [text.split("\n")[0], ...(text.match(/\{\{.*?\}\}|\b(?:just|task) .*|\$\w+/g) ?? [])];
    for (const word of references.join(" ").match(/[\w-]+(?::[\w-]+)*/g) ?? []) reached.add(word);
  }
  return [...reached].flatMap((name) => entries.get(name) ?? []).join("\n");
}

/** Recipes and variables by name. */
function parseJustfile(justfile: string): Map<string, string> {
  const blocks = justfile.replace(/\\\r?\n\s*/g, " ").match(/^[@\w].*(?:\r?\n(?:[ \t].*|(?=\r?\n)))*/gm) ?? [];
  const entries = new Map<string, string>();
  for (const block of blocks) {
    const name = /^(?:(?:export|alias)\s+|@)?([\w-]+)/.exec(block)?.[1] ?? "";
    entries.set(name, `${entries.get(name) ?? ""}${block.trim()}\n`);
  }
  return entries;
}

/** Tasks and variables by name, written like the recipes of a justfile. */
function parseTaskfile(taskfile: string): Map<string, string> {
  type Step = string | { cmd?: string; task?: string; ignore_error?: boolean } | null;
  type Task = { cmds?: Step[]; cmd?: string; dir?: string; ignore_error?: boolean };
  const { tasks, vars } = parseOrEmpty<{ tasks: Record<string, Task | Step[] | Step>; vars: object }>(parse, taskfile);
  const entries = new Map(Object.entries(vars ?? {}).map(([name, value]) => [name, JSON.stringify(value)]));
  for (const [name, given] of Object.entries(tasks ?? {})) {
    const task: Task = typeof given === "string" || Array.isArray(given) ? { cmds: [given].flat() } : (given ?? {});
    const { cmds = task.cmd ?? [], ...settings } = { ...task, cmd: undefined, desc: undefined, summary: undefined };
    const lines = [cmds].flat().map((step) => {
      const { cmd, task: other, ignore_error } = typeof step === "string" ? { cmd: step } : (step ?? {});
      const place = task.dir ? `cd ${task.dir} && ` : "";
      return `${ignore_error || task.ignore_error ? "-" : ""}${place}${cmd ?? `task ${other}`}`;
    });
    entries.set(name, [`# ${JSON.stringify(settings)}`, ...lines].join("\n"));
  }
  return entries;
}

/** The first `test` target of any wrapper, or else the first of the other usual names. */
export function findWrapper(layout: Layout): RequiredCommand | undefined {
  const recipes = parseJustfile(readFirst(layout, JUSTFILES));
  const tasks = parseTaskfile(readFirst(layout, TASKFILES));
  for (const target of ["test", "tests", "check"]) {
    const definitions = {
      make: readTarget(readFirst(layout, MAKEFILES), target),
      just: collectReachable(target, recipes),
      task: collectReachable(target, tasks),
    };
    for (const [program, definition] of Object.entries(definitions))
      if (definition !== undefined) return { command: `${program} ${target}`, definition };
  }
  return undefined;
}

/** Whether the wrapper surely runs all that the suite's own command would. If in doubt, both are required. */
export function replaces({ definition }: RequiredCommand, { language, folder, check }: Suite): boolean {
  if (check && language === "js") return false;
  // A run in one member does not stand for the command of its whole workspace.
  if (check?.folder && check.folder !== folder) return false;
  return listDecisiveCalls(definition).some((call) => {
    if (call.folder !== folder || !RUNNERS[language].test(call.text)) return false;
    // A variable may hold the arguments, and its value is elsewhere in the definition.
    const text = /\$|\{\{/.test(call.text) ? definition : call.text;
    if (language === "go") return /[\s=]\.\/\.\.\./.test(text) && !/\s-run\b/.test(text);
    if (language !== "rust") return true;
    if (!check || /\s(?:-p|--package|--exclude|--lib|--doc|--bins?|--test|--no-run)(?![\w-])/.test(text)) return false;
    return !check.command.includes("--workspace") || /--(?:workspace|all)(?![\w-])/.test(text);
  });
}

/** Whether the wrapper calls none of the runners that we know, and so may test anything. */
export function isOpaque({ definition }: RequiredCommand): boolean {
  return !Object.values(RUNNERS).some((runner) => runner.test(definition));
}
