import { posix } from "node:path";
import picomatch from "picomatch";
import { listAncestors } from "./paths.js";
import { type Layout, quotePath, type RequiredCommand } from "./suite.js";

/** Each list holds the usual script names of one check. */
const TEST = ["test", "test:run", "test:ci", "test:unit"];
const OTHER_CHECKS = [["typecheck", "type-check", "check-types"], ["lint"]];
const LOCKS = {
  "pnpm-lock.yaml": "pnpm",
  "pnpm-workspace.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "bun.lockb": "bun",
  "package-lock.json": "npm",
};
const FOLDER_FLAGS: Record<string, string> = { npm: "--prefix", pnpm: "--dir", yarn: "--cwd", bun: "--cwd" };
const NEVER_ENDS =
  /--watch(?:All)?(?![\w-]|[= ]false)|\bnodemon\b|\bvitest (?:watch|dev)\b|\bcypress open\b|--ui(?!\S| \w)|\b(?:tsc|mocha|vitest|ava)\b[^&|;]* -w\b/;
/** A check that rewrites files would cancel its own pass. */
const REWRITES = /--(?:fix|write)(?![\w-])/;
/** These runners watch for changes unless they get this flag. */
const RUN_ONCE_FLAGS: [runner: RegExp, flag: string][] = [
  [/\bvitest(?!.*\brun\b)[^&|;]*$/, "--run"],
  [/\b(?:react-scripts|craco) test(?!.*watchAll)[^&|;]*$/, "--watchAll=false"],
  [/\bng test(?!.*watch)[^&|;]*$/, "--watch=false"],
];
const RUNNER = /\b(?:npm|pnpm|yarn|bun|run-s|run-p|npm-run-all|concurrently|turbo)\b[^&|;]*/g;

export interface ScriptCommand extends RequiredCommand {
  script: string;
}

export interface Manifest {
  workspaces?: unknown;
  scripts: Map<string, string>;
  packageManager: string | undefined;
}

export function readManifest(path: string, text: string): Manifest {
  let json: { scripts?: object; packageManager?: unknown; workspaces?: { packages?: unknown } } | null;
  try {
    json = JSON.parse(text);
  } catch {
    // The package manager will report the error, and `test` cannot pass until it is fixed.
    return { scripts: new Map([["test", `${path} is not valid JSON`]]), packageManager: undefined };
  }
  const scripts = Object.entries(json?.scripts ?? {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string",
  );
  return {
    scripts: new Map(scripts),
    workspaces: json?.workspaces?.packages ?? json?.workspaces,
    packageManager: /^(?:npm|pnpm|yarn|bun)\b/.exec(String(json?.packageManager))?.[0],
  };
}

/** The scripts that a command may run. It also looks inside quotes, as in `concurrently "npm:lint"`. */
export function listCalledScripts(command: string, { scripts }: Manifest): string[] {
  const words = (command.match(RUNNER) ?? []).flatMap((call) => call.split(/[\s"'()]+/).slice(1));
  return words.flatMap((word) => {
    const name = word.replace(/^(?:npm|pnpm|yarn|bun):/, "");
    return [...scripts.keys()].filter((key) => (name.includes("*") ? picomatch.isMatch(key, name) : key === name));
  });
}

/** These scripts, their pre and post scripts and all that they call, a line each. */
export function listScriptLines(names: readonly string[], manifest: Manifest): string[] {
  const reached = new Set(names);
  for (const name of reached) {
    const body = manifest.scripts.get(name);
    if (body !== undefined)
      for (const next of [`pre${name}`, `post${name}`, ...listCalledScripts(body, manifest)]) reached.add(next);
  }
  return [...reached]
    .filter((name) => manifest.scripts.has(name))
    .map((name) => `${name}: ${manifest.scripts.get(name)}`);
}

/** A member uses the package manager of its workspace. */
export function findManager({ paths, texts }: Layout, folder: string): string {
  for (const place of [folder, ...listAncestors(folder)]) {
    const path = posix.join(place, "package.json");
    const locked = Object.entries(LOCKS).find(([name]) => paths.has(posix.join(place, name)))?.[1];
    const manager = readManifest(path, texts.get(path) ?? "{}").packageManager ?? locked;
    if (manager) return manager;
  }
  return "npm";
}

export function findScriptCommands(
  folder: string,
  manifest: Manifest,
  manager: string,
): { test?: ScriptCommand; others: ScriptCommand[] } {
  const place = folder === "." ? "" : ` ${FOLDER_FLAGS[manager]} ${quotePath(folder)}`;
  function findFirst(names: string[]): ScriptCommand | undefined {
    for (const name of names) {
      const body = manifest.scripts.get(name);
      if (!body?.trim() || /^echo\b[^&|;]*(?:&& exit \d)?$/.test(body.trim())) continue;
      const definition = listScriptLines([name], manifest).join("\n");
      if (NEVER_ENDS.test(definition) || (name === "lint" && REWRITES.test(definition))) continue;
      // `bun test` is Bun's own runner, not the script.
      const run =
        manager === "bun" ? `bun run${place} ${name}` : `${manager}${place} ${name === "test" ? name : `run ${name}`}`;
      const once = RUN_ONCE_FLAGS.find(([runner]) => runner.test(body))?.[1];
      const command = once ? `${run}${manager === "npm" ? " --" : ""} ${once}` : run;
      return { command, definition, script: name, folder };
    }
    return undefined;
  }
  return { test: findFirst(TEST), others: OTHER_CHECKS.flatMap((names) => findFirst(names) ?? []) };
}
