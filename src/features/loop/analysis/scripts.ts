import { posix } from "node:path";
import type { Finding } from "../finding.js";
import type { Change } from "../tree.js";
import type { CodeBase } from "./code-base.js";
import { asTable, stringsIn } from "./files.js";
import { isForeign } from "./module.js";

const PACKAGE_JSON = /(?:^|\/)package\.json$/;
const CI = /(?:^|\/)(?:\.(?:github|circleci|buildkite)\/.*|\.gitlab-ci|\.travis|(?:azure|bitbucket)-pipelines)\.ya?ml$/;
const SHELL = /\.(?:ba|z)?sh$|(?:^|\/)(?:Makefile|\.husky\/[^/]+)$/;
const CI_COMMANDS = /^(?:run|commands?|(?:before_|after_)?script)$/;
const RUN =
  /^[\s@]*(?:(?:\w+=\S*|then|do|else|if|exec|time|cross-env)\s+)*(npm|pnpm|yarn|bun)\s+(?:(?:-s|--silent)\s+)?(run(?:-script)?\s+)?(?:(?:-s|--silent)\s+)?(\w[\w:.-]*)(?:\s|$)/;
const ELSEWHERE = /\s(?:--(?:if-present|prefix|workspaces?|filter|cwd|dir|recursive)|-[wCrF]|-ws)\b/;
/** yarn, bun and a bare pnpm also run files and dependencies' programs, so only these are surely meant as scripts. */
const SCRIPT_LIKE = /^(?:\w[\w-]*:[\w:-]+|build|lint|test|typecheck|format|dev|e2e|coverage)$/;

/** The scripts that a piece of shell runs. */
function scriptsRun(shell: string): string[] {
  const bare = shell
    .replace(/<<-?\s*["']?(\w+)["']?[^\n]*\n[\s\S]*?\n\s*\1\b/g, "")
    .replace(/\\\n/g, " ")
    .replace(/"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|[ \t])#.*/gm, (match) => (/^["']/.test(match) ? '""' : ""));
  return bare.split(/[\n;&|()]/).flatMap((command) => {
    const [, tool, run, name = ""] = RUN.exec(command) ?? [];
    if (!tool || ELSEWHERE.test(command.split(" -- ")[0] ?? "")) return [];
    if (run && tool.endsWith("npm")) return /^(?:env|start|restart)$/.test(name) ? [] : name;
    const builtIn = !run && (tool === "npm" || (tool === "bun" && !name.includes(":")));
    return !builtIn && SCRIPT_LIKE.test(name) ? name : [];
  });
}

function commandsOfCi(value: unknown): string[] {
  return Object.entries(asTable(value)).flatMap(([key, inner]) =>
    CI_COMMANDS.test(key) ? stringsIn(inner) : commandsOfCi(inner),
  );
}

async function shellIn(code: CodeBase, path: string): Promise<string[]> {
  if (PACKAGE_JSON.test(path)) return stringsIn((await code.files.json(path))?.scripts);
  const text = CI.test(path) || SHELL.test(path) ? await code.files.text(path) : undefined;
  if (!text || !/\b(?:p?npm|yarn|bun)\b/.test(text)) return [];
  if (SHELL.test(path)) return [text];
  const { parse } = await import("yaml");
  try {
    return commandsOfCi(parse(text, { logLevel: "error" }));
  } catch {
    return [];
  }
}

async function missingScripts(before: CodeBase, after: CodeBase, { path, from = path }: Change): Promise<string[]> {
  const [old, shells] = await Promise.all([shellIn(before, from), shellIn(after, path)]);
  const known = new Set(old.flatMap(scriptsRun));
  const missing: string[] = [];
  for (const shell of shells) {
    const names = scriptsRun(shell).filter((name) => !known.has(name));
    if (names.length === 0 || /\bgit clone\b|\brepository:/.test(shell + (await after.files.text(path)))) continue;
    // Only a package's own script has a known folder, and yarn finds a script with a colon in any workspace.
    const own = PACKAGE_JSON.test(path) && !/\b(?:cd|pushd|yarn)\s/.test(shell);
    const manifests = await Promise.all((own ? [path] : after.files.matching(PACKAGE_JSON)).map(after.files.json));
    if (manifests.length === 0 || manifests.includes(undefined)) continue;
    const absent = names.filter((name) => !manifests.some((each) => Object.hasOwn(asTable(each?.scripts), name)));
    missing.push(...absent.map((name) => `runs the package script "${name}", which does not exist`));
  }
  return missing;
}

async function entryPoints(code: CodeBase, path: string): Promise<string[]> {
  const text = await code.files.text(path);
  if (!text) return [];
  const { parse } = await import("smol-toml");
  try {
    const { project, tool } = parse(text);
    return stringsIn([
      asTable(project).scripts,
      asTable(project)["gui-scripts"],
      asTable(asTable(tool).poetry).scripts,
    ]);
  } catch {
    return [];
  }
}

async function missingEntryPoints(before: CodeBase, after: CodeBase, { path, from = path }: Change): Promise<string[]> {
  const [old, entries] = await Promise.all([entryPoints(before, from), entryPoints(after, path)]);
  const missing: string[] = [];
  for (const entry of entries.filter((each) => !old.includes(each))) {
    const [, source, name = ""] = /^([\w.]+):(\w+)/.exec(entry) ?? [];
    const target = source ? await after.resolve(`${path}.py`, source) : undefined;
    const noFile = target?.kind === "missing" && !(await after.files.ignoresAny(target.candidates));
    const noName = target?.kind === "file" && !target.opaque && (await after.lacks(target.path, name));
    if (noFile || noName) missing.push(`has a script for "${entry}", which does not exist`);
  }
  return missing;
}

/** New calls of package scripts, and new Python entry points, that lead nowhere. */
export async function scriptFindings(before: CodeBase, after: CodeBase, changes: Change[]): Promise<Finding[]> {
  const findings = changes
    .filter(({ path }) => !isForeign(path))
    .map(async (change) => {
      const { path } = change;
      const check = posix.basename(path) === "pyproject.toml" ? missingEntryPoints : missingScripts;
      const messages = await check(before, after, change);
      return messages.map(
        (message): Finding => ({
          kind: "hallucination",
          level: "forbidden",
          file: path,
          message: `${path} ${message}`,
        }),
      );
    });
  return (await Promise.all(findings)).flat();
}
