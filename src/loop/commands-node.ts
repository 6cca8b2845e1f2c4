import { posix } from "node:path";
import picomatch from "picomatch";
import type { RequiredCommand } from "./commands.js";

/** Each row is one check, under the names that it goes by. */
const CHECKS = [["test", "test:run", "test:ci", "test:unit"], ["typecheck", "type-check", "check-types"], ["lint"]];
const LOCKS = {
  "pnpm-lock.yaml": "pnpm",
  "pnpm-workspace.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "bun.lockb": "bun",
};
const FOLDER_FLAGS: Record<string, string> = { npm: "--prefix", pnpm: "--dir", yarn: "--cwd", bun: "--cwd" };
const NEVER_ENDS =
  /--watch(?:All)?(?![\w-]|[= ]false)|\bnodemon\b|\bvitest (?:watch|dev)\b|\bcypress open\b|--ui(?!\S| \w)|\b(?:tsc|mocha|vitest|ava)\b[^&|;]* -w\b/;
/** A check that rewrites files would cancel its own pass. */
const REWRITES = /--(?:fix|write)(?![\w-])/;
const RUNNER = /\b(?:npm|pnpm|yarn|bun|run-s|run-p|npm-run-all|concurrently|turbo)\b[^&|;]*/g;

interface Manifest {
  scripts: Map<string, string>;
  packageManager: string | undefined;
}

export function manifestOf(path: string, text: string): Manifest {
  let json: { scripts?: object; packageManager?: unknown } | null;
  try {
    json = JSON.parse(text);
  } catch {
    // The package manager will say what is wrong, and `test` cannot pass until that is mended.
    return { scripts: new Map([["test", `${path} is not valid JSON`]]), packageManager: undefined };
  }
  const scripts = Object.entries(json?.scripts ?? {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string",
  );
  return {
    scripts: new Map(scripts),
    packageManager: /^(?:npm|pnpm|yarn|bun)\b/.exec(String(json?.packageManager))?.[0],
  };
}

/** The names of the scripts that a shell command runs. */
export function scriptsCalled(command: string, { scripts }: Manifest): string[] {
  const words = (command.match(RUNNER) ?? []).flatMap((call) => call.split(/[\s"'()]+/).slice(1));
  return words.flatMap((word) => {
    const name = word.replace(/^(?:npm|pnpm|yarn|bun):/, "");
    return name.includes("*")
      ? [...scripts.keys()].filter((key) => picomatch.isMatch(key, name))
      : scripts.has(name)
        ? name
        : [];
  });
}

/** These scripts, their pre and post scripts and all that they call, a line each. */
export function scriptLines(names: readonly string[], manifest: Manifest): string[] {
  const reached = new Set(names);
  for (const name of reached) {
    const body = manifest.scripts.get(name);
    if (body !== undefined)
      for (const next of [`pre${name}`, `post${name}`, ...scriptsCalled(body, manifest)]) reached.add(next);
  }
  return [...reached]
    .filter((name) => manifest.scripts.has(name))
    .map((name) => `${name}: ${manifest.scripts.get(name)}`);
}

/** `folder` is "." or needs no quoting. */
export function nodeCommands(folder: string, manifest: Manifest, has: (path: string) => boolean): RequiredCommand[] {
  const locked = Object.entries(LOCKS).find(([name]) => has(posix.join(folder, name)))?.[1];
  const manager = manifest.packageManager ?? locked ?? "npm";
  const place = folder === "." ? "" : ` ${FOLDER_FLAGS[manager]} ${folder}`;
  return CHECKS.flatMap((names) => {
    for (const name of names) {
      const body = manifest.scripts.get(name);
      if (!body?.trim() || /^echo\b[^&|;]*(?:&& exit \d)?$/.test(body.trim())) continue;
      const definition = scriptLines([name], manifest).join("\n");
      if (NEVER_ENDS.test(definition) || (name === "lint" && REWRITES.test(definition))) continue;
      // `bun test` is Bun's own runner, not the script.
      const run =
        manager === "bun" ? `bun run${place} ${name}` : `${manager}${place} ${name === "test" ? name : `run ${name}`}`;
      // These watch unless told otherwise.
      const once = /\bvitest(?!.*\brun\b)[^&|;]*$/.test(body)
        ? "--run"
        : /\b(?:react-scripts|craco) test(?!.*watchAll)[^&|;]*$/.test(body)
          ? "--watchAll=false"
          : /\bng test(?!.*watch)[^&|;]*$/.test(body)
            ? "--watch=false"
            : "";
      return { command: once ? `${run}${manager === "npm" ? " --" : ""} ${once}` : run, definition };
    }
    return [];
  });
}
