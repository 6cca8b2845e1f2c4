import { posix } from "node:path";
import { parse as parseYaml } from "yaml";
import { asTable, collectStrings, parseOrEmpty } from "../../../project/checks/parsed.js";
import { isForeign, PACKAGE_JSON } from "../../../project/checks/paths.js";
import type { Change } from "../../../project/tree.js";
import type { Finding } from "../finding.js";
import type { CodeBase } from "./code-base.js";

const CI = /(?:^|\/)(?:\.(?:github|circleci|buildkite)\/.*|\.gitlab-ci|\.travis|(?:azure|bitbucket)-pipelines)\.ya?ml$/;
const SHELL = /\.(?:ba|z)?sh$|(?:^|\/)(?:Makefile|\.husky\/[^/]+)$/;
const CI_COMMANDS = /^(?:run|commands?|(?:before_|after_)?script)$/;
const RUN =
  /^[\s@]*(?:(?:\w+=\S*|then|do|else|if|exec|time|cross-env)\s+)*(npm|pnpm|yarn|bun)\s+(?:(?:-s|--silent)\s+)?(run(?:-script)?\s+)?(?:(?:-s|--silent)\s+)?(\w[\w:.-]*)(?:\s|$)/;
const ELSEWHERE = /\s(?:--(?:if-present|prefix|workspaces?|filter|cwd|dir|recursive)|-[wCrF]|-ws)\b/;
/** yarn, bun and a bare pnpm also run files and dependencies' programs, so only these are surely meant as scripts. */
const SCRIPT_LIKE = /^(?:\w[\w-]*:[\w:-]+|build|lint|test|typecheck|format|dev|e2e|coverage)$/;

/** The package scripts that a text runs. It may be a Makefile or a CI template, which a shell parser would reject. */
function listScriptsRun(shell: string): string[] {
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

function listCiCommands(value: unknown): string[] {
  return Object.entries(asTable(value)).flatMap(([key, inner]) =>
    CI_COMMANDS.test(key) ? collectStrings(inner) : listCiCommands(inner),
  );
}

async function readShellTexts(code: CodeBase, path: string): Promise<string[]> {
  if (PACKAGE_JSON.test(path)) return collectStrings((await code.files.json(path))?.scripts);
  const text = CI.test(path) || SHELL.test(path) ? await code.files.text(path) : undefined;
  if (!text || !/\b(?:p?npm|yarn|bun)\b/.test(text)) return [];
  if (SHELL.test(path)) return [text];
  const read = (yaml: string) => ({ commands: listCiCommands(parseYaml(yaml, { logLevel: "error" })) });
  return parseOrEmpty<{ commands: string[] }>(read, text).commands ?? [];
}

async function findMissingScripts(before: CodeBase, after: CodeBase, { path, from = path }: Change): Promise<string[]> {
  const [old, shells] = await Promise.all([readShellTexts(before, from), readShellTexts(after, path)]);
  const known = new Set(old.flatMap(listScriptsRun));
  const missing: string[] = [];
  for (const shell of shells) {
    const names = listScriptsRun(shell).filter((name) => !known.has(name));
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

async function readEntryPoints(code: CodeBase, path: string): Promise<string[]> {
  const text = await code.files.text(path);
  if (!text) return [];
  const { parse } = await import("smol-toml");
  const { project, tool } = parseOrEmpty<Record<string, Record<string, unknown>>>(parse, text);
  return collectStrings([project?.scripts, project?.["gui-scripts"], asTable(tool?.poetry).scripts]);
}

async function findMissingEntryPoints(before: CodeBase, after: CodeBase, change: Change): Promise<string[]> {
  const { path, from = path } = change;
  const [old, entries] = await Promise.all([readEntryPoints(before, from), readEntryPoints(after, path)]);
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

/** Finds new calls of package scripts, and new Python entry points, whose target does not exist. */
export async function checkScripts(before: CodeBase, after: CodeBase, changes: Change[]): Promise<Finding[]> {
  const findings = changes.map(async (change): Promise<Finding[]> => {
    const file = change.path;
    if (isForeign(file)) return [];
    const check = posix.basename(file) === "pyproject.toml" ? findMissingEntryPoints : findMissingScripts;
    const problems = await check(before, after, change);
    return problems.map((text) => ({ kind: "hallucination", level: "forbidden", file, message: `${file} ${text}` }));
  });
  return (await Promise.all(findings)).flat();
}
