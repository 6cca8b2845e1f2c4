import { posix } from "node:path";
import type { Tree } from "../tree.js";
import { findGoSuites } from "./go.js";
import { readTarget } from "./make.js";
import { listCalledScripts, listScriptLines, readManifest } from "./node.js";
import { findNodeSuites, NODE_FILES } from "./packages.js";
import { findPythonSuites, PYTHON_FILES } from "./python.js";
import { findRustSuites } from "./rust.js";
import { isOwn, type RequiredCommand, type Suite } from "./suite.js";
import { findWrapper, isOpaque, MAKEFILES, readFirst, replaces, WRAPPER_FILES } from "./wrappers.js";

const MANIFESTS = new Set([...NODE_FILES, ...PYTHON_FILES, "Cargo.toml", "go.work"]);
const SHELL_SCRIPT = /[\w./-]+\.(?:sh|bash)\b/g;
const RUNS_OTHER_PACKAGES =
  /--workspaces?\b|\bnpm\b.* -ws?\b|\bpnpm\b.* (?:-r|-F|-C|--recursive)\b|--(?:filter|prefix|cwd|dir)\b|\b(?:cd|turbo|lerna|nx|workspaces?) /;
const PROJECT_FOLDER = /(?:^cd| --(?:prefix|dir|cwd|manifest-path)) (?:'([^']+)'(?!\S)|([^\s']+))/;

export interface TestPlan {
  commands: RequiredCommand[];
  suites: Suite[];
  /** The command of make, just or Task, and whether it hides what it runs. */
  wrapper?: { command: string; isOpaque: boolean };
}

/** The repository's own checks: the tests of every project in it, and the type checks and linters at the top. */
export async function findRequiredCommands(tree: Tree): Promise<RequiredCommand[]> {
  return (await buildTestPlan(tree)).commands;
}

/** The commands of projects whose folder was removed or renamed. They can never pass again. */
export async function findOrphanedCommands(known: RequiredCommand[], now: Tree): Promise<RequiredCommand[]> {
  const paths = [...(await now.files()).keys()];
  return known.filter(({ command }) => {
    const [, quoted, plain] = PROJECT_FOLDER.exec(command) ?? [];
    const folder = (quoted ?? plain)?.replace(/\/Cargo\.toml$/, "");
    return folder !== undefined && !paths.some((path) => path.startsWith(posix.join(folder, "/")));
  });
}

/** Adds the commands of new projects and drops those of removed ones. Known commands keep their definition. */
export async function updateCommands(known: RequiredCommand[], now: Tree): Promise<RequiredCommand[]> {
  const present = await findRequiredCommands(now);
  const orphaned = await findOrphanedCommands(known, now);
  const kept = known.filter((one) => !orphaned.includes(one));
  return [...kept, ...present.filter(({ command }) => !known.some((one) => one.command === command))];
}

export async function buildTestPlan(tree: Tree): Promise<TestPlan> {
  const files = await tree.files();
  const paths = [...files.keys()].filter(isOwn);
  const packages = paths.filter((path) => posix.basename(path) === "package.json");
  const texts = await tree.read([...paths.filter((path) => MANIFESTS.has(posix.basename(path))), ...WRAPPER_FILES]);
  const layout = { paths: new Set(paths), texts };
  const manifest = (path: string) => readManifest(path, texts.get(path) ?? "{}");
  const makefile = readFirst(layout, MAKEFILES);

  /** Adds what a definition leads to in other files: workspaces' scripts, make's targets, shell scripts. */
  async function expandDefinition({ command, definition, folder = "." }: RequiredCommand): Promise<RequiredCommand> {
    const parts = [definition];
    const top = /^(?:make|just|task) /.test(command) ? ["package.json"] : [];
    for (const path of RUNS_OTHER_PACKAGES.test(definition) ? packages : top) {
      const own = manifest(path);
      parts.push(...listScriptLines(listCalledScripts(definition, own), own).map((line) => `${path} ${line}`));
    }
    for (const [, targets = ""] of definition.matchAll(/\bmake ([^&|;\n]+)/g)) {
      parts.push(...targets.split(/\s+/).flatMap((target) => readTarget(makefile, target) ?? []));
    }
    const scriptsIn = (text: string): string[] =>
      (text.match(SHELL_SCRIPT) ?? []).map((path) => posix.join(folder, path));
    const scripts = new Set(scriptsIn(parts.join("\n")));
    for (const script of scripts) {
      const text = (await tree.read([script])).get(script);
      if (text === undefined) continue;
      parts.push(`${script}: ${files.get(script)?.blob}`);
      for (const next of scriptsIn(text)) scripts.add(next);
    }
    return { command, definition: parts.join("\n") };
  }

  const node = findNodeSuites(layout);
  const python = await findPythonSuites(tree, layout);
  const found = [...node.suites, ...python, ...findRustSuites(layout), ...findGoSuites(layout)];
  const target = findWrapper(layout);
  const wrapper = target && (await expandDefinition(target));
  // A wrapper knows how this project wants its runner called, and the same tests need not run twice.
  const wrapped = found.filter((suite) => wrapper && replaces(wrapper, suite));
  const replaced = new Map(wrapped.flatMap(({ check }) => (check ? [[check.command, check.definition]] : [])));
  const own = [...found.flatMap(({ check }) => check ?? []), ...node.others];
  const commands: RequiredCommand[] = [];
  for (const check of new Map(own.map((one) => [one.command, one])).values())
    if (!replaced.has(check.command)) commands.push(await expandDefinition(check));
  if (!wrapper) return { commands, suites: found };

  const caller = commands.find(({ definition }) => definition.includes(wrapper.command));
  const check = caller ?? { ...wrapper, definition: [wrapper.definition, ...replaced.values()].join("\n") };
  const suites = found.map((suite): Suite => {
    const isWrapped = suite.check ? replaced.has(suite.check.command) : wrapped.includes(suite);
    return isWrapped ? { language: suite.language, folder: suite.folder, check } : suite;
  });
  return {
    commands: caller ? commands : [...commands, check],
    suites,
    wrapper: { command: check.command, isOpaque: isOpaque(wrapper) },
  };
}
