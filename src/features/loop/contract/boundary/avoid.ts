import { posix } from "node:path";
import { parse } from "jsonc-parser";
import picomatch from "picomatch";
import type { Tree } from "../../../../project/tree.js";
import { visitPaced } from "../rank/pace.js";
import { listFolders, type NamedPaths } from "./task.js";

export const MANIFEST =
  /(?:^|\/)(?:package\.json|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|requirements[^/]*\.(?:txt|in)|Cargo\.toml|go\.mod|Gemfile|composer\.json|pom\.xml|build\.gradle(?:\.kts)?)$/;
export const LOCK =
  /(?:^|\/)(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|bun\.lockb?|go\.sum|(?:yarn|poetry|uv|pdm|Pipfile|Cargo|Gemfile|composer|deno|flake)\.lock)$/;
const GENERATED_FILE =
  /\.min\.(?:js|css)$|\.(?:js|css)\.map$|\.pb\.(?:go|cc|h)$|_pb2(?:_grpc)?\.pyi?$|\.generated\.\w+$/;
const ALWAYS =
  /^(?:node_modules|bower_components|third[_-]?party|vendored|_vendor|__generated__|__pycache__|\.venv|\.next|\.yarn)$/;
const OUTPUT = /^(?:build|gen|generated|out|target|coverage|dist)$/;
const MIGRATIONS = /(?:^|\/)(?:migrations|db\/migrate|alembic\/versions|db\/migration)$/;
const CI_FOLDERS = [".github/workflows", ".github/actions", ".circleci", ".buildkite"];
const CI_FILE = /^(?:\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|bitbucket-pipelines\.yml|Jenkinsfile)$/;
const ABOUT = {
  dependencies:
    /\b(?:dependenc(?:y|ies)(?! injection)|deps?|lock ?files?|bump|(?:up|down)grade|(?:npm|pnpm|yarn|bun|pip|uv|poetry|cargo|go) (?:add|install|i|get|remove|update|audit)|(?:add|install|remove|update|pin)\b.{0,40}\b(?:package|library|crate)s?|update \S+ to v?\d|update \S+ from v?\d+\.\d+)\b/i,
  migrations:
    /\b(?:migrations?|alembic|(?:database|db|sql) (?:schema|table|index|column)s?|(?:add|drop|rename)\b.{0,60}\bcolumns?\b.{0,40}\btable)\b/i,
  ci: /\b(?:ci|continuous integration|github (?:actions?|workflows?)|actions\/[\w-]+|(?:release|build|tests?|lint|deploy|publish) workflows?|circleci|jenkins|travis|buildkite)\b/i,
};

export interface Zones {
  /** Files and folders to keep out of. */
  closed: { files: Set<string>; folders: Set<string> };
  /** Files and folders that are usually closed, but open because the task is about them. */
  opened: { files: string[]; folders: string[] };
}

export function isAboutDependencies(task: string): boolean {
  return ABOUT.dependencies.test(task);
}

/** What .gitignore, .gitattributes and tsconfig.json mark as build output or as other people's code. */
async function readDeclarations(
  tree: Tree,
  paths: readonly string[],
): Promise<{ output: Set<string>; marked: (path: string) => boolean }> {
  const output = new Set<string>();
  const rules: { matches: (path: string) => boolean; on: boolean }[] = [];
  const settings = paths.filter((path) => /(?:^|\/)(?:\.gitignore|\.gitattributes|tsconfig\.json)$/.test(path));
  await visitPaced(tree.texts(settings), ([path, text]) => {
    const folder = posix.dirname(path);
    if (path.endsWith(".json")) {
      const outDir: unknown = parse(text)?.compilerOptions?.outDir;
      const target = typeof outDir === "string" ? posix.join(folder, outDir, ".").replace(/\/$/, "") : "";
      if (OUTPUT.test(posix.basename(target)) && !target.startsWith("..")) output.add(target);
      return;
    }
    for (const line of text.split("\n")) {
      const [pattern = "", ...attributes] = line.trim().split(/\s+/);
      const name = pattern.replace(/^\/|\/$/g, "");
      if (path.endsWith(".gitignore") && (OUTPUT.test(name) || ALWAYS.test(name))) output.add(posix.join(folder, name));
      const mark = attributes.find((attribute) => /linguist-(?:generated|vendored)/.test(attribute));
      if (!mark || !name || pattern.startsWith("#")) continue;
      const inside = picomatch(pattern.includes("/") ? name : `**/${name}`, { dot: true });
      const prefix = folder === "." ? "" : `${folder}/`;
      rules.push({
        matches: (file) => file.startsWith(prefix) && inside(file.slice(prefix.length)),
        on: !/^[-!]|=false$/.test(mark),
      });
    }
  });
  rules.reverse();
  return { output, marked: (path) => rules.find((rule) => rule.matches(path))?.on ?? false };
}

/** Opens one path in a closed folder. Globs cannot state an exception, so the rest is closed entry by entry. */
function openPath(closed: Zones["closed"], paths: readonly string[], open: string): void {
  const isInside = (path: string): boolean => path === open || path.startsWith(`${open}/`);
  const parents = listFolders(open);
  const outermost = parents.find((folder) => closed.folders.has(folder));
  for (const folder of parents) closed.folders.delete(folder);
  for (const path of outermost ? paths : []) {
    if (!path.startsWith(`${outermost}/`)) continue;
    const branch = listFolders(path).find((folder) => !parents.includes(folder));
    if (branch) closed.folders.add(branch);
    else closed.files.add(path);
  }
  for (const set of [closed.files, closed.folders]) for (const path of set) if (isInside(path)) set.delete(path);
}

export async function findZones(
  tree: Tree,
  task: string,
  named: NamedPaths,
  prohibited: NamedPaths,
  generated: ReadonlySet<string>,
): Promise<Zones> {
  const paths = [...(await tree.files()).keys()];
  const { output, marked } = await readDeclarations(tree, paths);
  const closed = { files: new Set<string>(), folders: new Set<string>() };
  const opened: Zones["opened"] = { files: [], folders: [] };
  const about = {
    ci: ABOUT.ci.test(task),
    migrations: ABOUT.migrations.test(task),
    dependencies: isAboutDependencies(task),
  };
  const projects = new Set(["."]);
  const written = new Map<string, boolean>();
  await visitPaced(paths, (path) => {
    const made = generated.has(path) || GENERATED_FILE.test(path) || marked(path);
    const [lock, ci] = [LOCK.test(path), CI_FILE.test(path)];
    if ((lock && about.dependencies) || (ci && about.ci)) opened.files.push(path);
    else if (lock || ci || made) closed.files.add(path);
    if (MANIFEST.test(path)) projects.add(posix.dirname(path));
    for (const folder of listFolders(path)) written.set(folder, written.get(folder) || !made || lock);
  });
  for (const folder of CI_FOLDERS) {
    if (about.ci) opened.folders.push(folder);
    else if (written.has(folder) || folder === CI_FOLDERS[0]) closed.folders.add(folder);
  }
  for (const folder of output) closed.folders.add(folder);
  await visitPaced(written, ([folder, byHand]) => {
    const name = posix.basename(folder);
    // Away from the top of a project, "vendor" may be ordinary code about sellers.
    const conventional = /^(?:vendor|dist)$/.test(name) && projects.has(posix.dirname(folder));
    const migrations = MIGRATIONS.test(folder);
    if (migrations && about.migrations) opened.folders.push(folder);
    else if (migrations || conventional || ALWAYS.test(name) || !byHand) closed.folders.add(folder);
  });
  for (const folder of prohibited.folders) closed.folders.add(folder);
  const isCovered = (path: string): boolean => listFolders(path).some((folder) => closed.folders.has(folder));
  opened.files = opened.files.filter((path) => !isCovered(path));
  opened.folders = opened.folders.filter((path) => !isCovered(path));
  // Naming src/ does not open src/generated/: only a folder that is itself closed is opened.
  const folders = named.folders.filter((folder) => isCovered(`${folder}/`));
  for (const open of [...folders, ...named.files, ...named.fresh]) {
    if (closed.files.has(open) || isCovered(`${open}/`)) openPath(closed, paths, open);
  }
  for (const path of prohibited.files) closed.files.add(path);
  for (const set of [closed.files, closed.folders])
    await visitPaced(set, (path) => isCovered(path) && set.delete(path));
  return { closed, opened };
}
