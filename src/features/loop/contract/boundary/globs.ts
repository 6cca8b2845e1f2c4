import { posix } from "node:path";
import { escapeGlob } from "../../../../util/escape.js";
import type { TaskType } from "../../traces/trace.js";
import { isAboutDependencies, LOCK, MANIFEST, type Zones } from "./avoid.js";
import { listFolders, type NamedPaths } from "./task.js";

const TESTS = [
  "**/{test,tests,__tests__,spec}/**",
  "**/*.{test,spec}.*",
  "**/test_*.py",
  "**/*_test.*",
  "**/conftest.py",
];
const DOCS = ["README*", "docs/**"];
const CHANGELOG_NAMES = "changelog changes history news releases release-notes release_notes"
  .split(" ")
  .flatMap((name) => [name, name.toUpperCase(), name.replace(/^./, (first) => first.toUpperCase())]);
/** In any package of the repository. The extensions keep out source files such as history.js. */
const CHANGELOGS = [
  "CHANGELOG*",
  `**/{${CHANGELOG_NAMES.join(",")},ChangeLog,ReleaseNotes,RELEASENOTES}{,.md,.markdown,.rst,.txt,.adoc}`,
  "**/{.changeset,.changes,changelog.d,newsfragments,releasenotes}/**",
  "{,doc/,docs/}{changelog,changelogs,changes,news,release-notes}/**/*.{md,rst,txt}",
];
const SOURCE = /\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|c|cc|cpp|h|cs|php|sh|swift)$/;
/** A rename or a removal may have to reach this many users of a name. */
const MAX_MENTIONS = 200;

/** A glob that matches only this path. It also escapes `$` and `^`, and puts a backslash in brackets. */
function escapePath(path: string): string {
  return escapeGlob(path).replace(/\\\\|[$^]/g, (found) => (found.length > 1 ? `[${found}]` : `\\${found}`));
}

export function toGlobs({ files, folders }: { files: Iterable<string>; folders: Iterable<string> }): string[] {
  return [...Array.from(folders, (folder) => `${escapePath(folder)}/**`), ...Array.from(files, escapePath)];
}

function guessTaskType(task: string): TaskType {
  if (/\b(?:refactor|rename|extract|move|split|inline|simplify)\b/i.test(task)) return "refactor";
  return /\b(?:fix|bug|crash|regression|broken|fails?|wrong)/i.test(task) ? "bugfix" : "feature";
}

/** Allows new files next to this one. At the top, only those with its extension, to keep out the project's settings. */
function allowSiblings(path: string): string[] {
  if (path.includes("/")) return [`${escapePath(posix.dirname(path))}/*`];
  return SOURCE.test(path) ? [`*${posix.extname(path)}`] : [];
}

export function isAvoided({ closed }: Zones, path: string): boolean {
  return closed.files.has(path) || listFolders(path).some((folder) => closed.folders.has(folder));
}

interface BoundaryInput {
  task: string;
  type: TaskType;
  paths: readonly string[];
  mustInspect: readonly string[];
  mentions: Iterable<string>;
  named: NamedPaths;
  zones: Zones;
}

export function buildAllowedGlobs({ task, type, paths, mustInspect, mentions, named, zones }: BoundaryInput): string[] {
  // If no file is related to the task, any boundary would be a guess that blocks valid work.
  if (paths.length === 0 || mustInspect.length + named.fresh.length + named.folders.length === 0) return ["**"];
  const kind = type === "auto" ? guessTaskType(task) : type;
  const isOpen = (path: string): boolean => !isAvoided(zones, path);
  const dependencies = isAboutDependencies(task) || named.files.some((path) => LOCK.test(path));
  const files = [...mustInspect, ...named.files, ...named.fresh];
  const isRemoval = /\b(?:delete|remove|drop)\b/i.test(task);
  const users = kind === "refactor" || isRemoval ? [...mentions].filter(isOpen).slice(0, MAX_MENTIONS) : [];
  const manifests = dependencies ? paths.filter((path) => MANIFEST.test(path) && isOpen(path)) : [];
  const globs = [
    ...toGlobs({ files: [...files, ...users, ...manifests], folders: named.folders }),
    ...toGlobs(zones.opened),
    ...files.flatMap(allowSiblings),
    ...TESTS,
    ...(kind === "feature" ? DOCS : []),
    ...CHANGELOGS,
  ];
  return [...new Set(globs)];
}
