/** Which changes a task asks for, among those that would otherwise be findings. */
import { posix } from "node:path";
import { isTestFile } from "../../../project/checks/paths.js";
import type { Change } from "../../../project/tree.js";
import { escapeRegex } from "../../../util/escape.js";
import type { CodeBase } from "../analysis/code-base.js";
import type { TestCase } from "../analysis/module.js";
import { isAboutDependencies } from "./boundary/avoid.js";
import { findNamedPaths, type NamedPaths } from "./boundary/task.js";
import { type Clause, readRequest, splitClauses } from "./task-clauses.js";

const REMOVE = "delete|remove|drop|retire|get rid of|git rm";
const SKIP = "skip|disable|quarantine";
const REWRITE = "rename|move|rewrite|replace|merge|split|convert|port|migrate";
const TESTS_AS_OBJECT = /(?:^|\s)(?:test|spec)s?(?:\s(?!helper|fixture|data|util|mock|set-?up|import|output|log)|$)/i;
const ANY_DEPENDENCY =
  /\b(?:dependenc(?:y|ies)|deps?|lock ?files?|packages|crates|audit|dedupe|(?:npm|pnpm|yarn|bun|uv|poetry|cargo|go) (?:update|upgrade|install|lock|mod))\b/i;

/** Each method takes the old path of a test file. Without `test`, it answers for the whole file. */
export interface TestRequest {
  mayDelete(file: string, test?: TestCase): boolean;
  maySkip(file: string, test: TestCase): boolean;
  /** The test may be removed if a new one takes its place. */
  mayReplace(file: string, test?: TestCase): boolean;
}

type NamingClause = Clause & { inObject: NamedPaths; inText: NamedPaths };

function hasWord(text: string, word: string): boolean {
  return word !== "" && new RegExp(`(?<![\\w./-])${escapeRegex(word)}(?![\\w/-]|\\.\\w)`, "i").test(text);
}

function covers({ files, folders }: NamedPaths, path: string): boolean {
  return files.includes(path) || folders.some((folder) => path.startsWith(`${folder}/`));
}

/** "fax" for src/fax.js, test/fax.test.js, test_fax.py and fax_test.go. */
function toSubject(path: string): string {
  return posix.basename(path).replace(/^test_|(?:[_-](?:test|spec))?\..*$/g, "");
}

/** A name of one plain word must be quoted, or it could be any word of the sentence. */
function namesTest(text: string, { name }: TestCase): boolean {
  const title = name.split("::").at(-1) ?? name;
  if (/[\s_]/.test(title)) return hasWord(text, title) || hasWord(text.replaceAll("::", " "), title);
  return new RegExp(`["'\`“‘]${escapeRegex(title)}["'\`”’]`).test(text);
}

function isAboutTest({ object, text, inObject, inText }: NamingClause, file: string, test?: TestCase): boolean {
  if (test && namesTest(text, test)) return true;
  // A clause that names single tests is not about the rest of their file.
  if (/["“'‘][^"”'’./]+["”'’]|`[^`./]+`|\btest_\w+\b(?!\.py)/.test(text))
    return covers(inObject, file) && !text.includes("::");
  if (covers(inObject, file)) return true;
  return TESTS_AS_OBJECT.test(object) && (covers(inText, file) || hasWord(object, toSubject(file)));
}

/** Bodies are stored without white space, so only the end of the name is checked: `addUser` is not `add`. */
function usesName(test: TestCase | undefined, name: string): boolean {
  return new RegExp(`${escapeRegex(name)}(?![A-Z_\\d])`).test(test?.body ?? "");
}

/** The source files, and the exported names, that are gone because one of these clauses asks for it. */
async function matchRemovedCode(clauses: NamingClause[], before: CodeBase, after: CodeBase, changes: Change[]) {
  const mentions = (word: string): boolean => clauses.some(({ object }) => hasWord(object, word));
  const files: string[] = [];
  const names: string[] = [];
  const sources = clauses.length === 0 ? [] : changes.filter(({ path, kind }) => kind !== "added" && !isTestFile(path));
  await Promise.all(
    sources.map(async ({ path, from = path, kind }) => {
      const isAsked = clauses.some(({ inObject }) => covers(inObject, from)) || mentions(toSubject(from));
      const isGone = isAsked && kind !== "modified";
      if (isGone) files.push(from);
      const [was, is] = await Promise.all([before.module(from), after.module(path)]);
      for (const name of was?.exports ?? []) if (!is?.exports.has(name) && (isGone || mentions(name))) names.push(name);
    }),
  );
  return (file: string, test?: TestCase): boolean =>
    files.some((path) => toSubject(path) === toSubject(file)) || names.some((name) => usesName(test, name));
}

export async function readTestRequest(
  task: string,
  before: CodeBase,
  after: CodeBase,
  changes: Change[],
): Promise<TestRequest> {
  const paths = before.files.matching(/^/);
  const askedBy = async (verbs: string): Promise<TestRequest["mayDelete"]> => {
    const clauses = await Promise.all(
      splitClauses(readRequest(task), verbs).map(async (clause) => ({
        ...clause,
        inObject: await findNamedPaths(clause.object, paths),
        inText: await findNamedPaths(clause.text, paths),
      })),
    );
    const testsRemovedCode = await matchRemovedCode(clauses, before, after, changes);
    return (file, test) => clauses.some((clause) => isAboutTest(clause, file, test)) || testsRemovedCode(file, test);
  };
  const [mayDelete, maySkip, mayReplace] = await Promise.all([askedBy(REMOVE), askedBy(SKIP), askedBy(REWRITE)]);
  return { mayDelete, maySkip, mayReplace };
}

/** Whether the task names this lock file, or asks to update dependencies in general or one that the file holds. */
export async function asksForLock(task: string, lock: string, after: CodeBase): Promise<boolean> {
  const wish = readRequest(task);
  if (covers(await findNamedPaths(wish, [lock]), lock)) return true;
  const updates = splitClauses(wish, "bump|upgrade|downgrade|update|refresh|regenerate|pin|fix|run|sync");
  if (!isAboutDependencies(wish)) return false;
  if (updates.some(({ object }) => ANY_DEPENDENCY.test(object))) return true;
  const words = splitClauses(wish, "bump|upgrade|downgrade|update|pin")
    .flatMap(({ text }) => text.split(/\s(?:to|from|in)\s/, 1)[0]?.match(/[a-z][\w./-]+/gi) ?? [])
    .filter((word) => !/^(?:the|and|of|version|name|package)$/i.test(word));
  return (await after.files.findContaining(words)).includes(lock);
}

/** Whether the task asks to change what a required command runs, as in "switch the test script to vitest". */
export function asksForScript(task: string, command: string): boolean {
  const words = command.split(" ").map(escapeRegex).join("|");
  const script = new RegExp(
    `\\b(?:${words}|${/pytest/.test(command) ? "test" : words})\\W? (?:script|runner|target|settings)\\b`,
    "i",
  );
  const verbs = `change|update|switch|edit|extend|add|${REWRITE}|${REMOVE}`;
  const wish = readRequest(task);
  // "Fix npm test" asks to make it pass, so only the other verbs may have the bare command as their object.
  if (splitClauses(wish, verbs).some(({ object }) => object.replaceAll("`", "").trim() === command)) return true;
  return splitClauses(wish, `${verbs}|fix`).some(({ text }) => {
    const [where = ""] = text.split(/\s(?:so|because|until|when|that|which|and)\s/, 1);
    return script.test(where);
  });
}
