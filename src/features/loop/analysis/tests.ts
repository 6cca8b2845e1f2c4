import { posix } from "node:path";
import { isForeign, isJs, isNamedAsTest, isPython, isTestFile } from "../../../project/checks/paths.js";
import type { Change } from "../../../project/tree.js";
import { sharesMostWords } from "../contract/rank/words.js";
import { readTestRequest, type TestRequest } from "../contract/request.js";
import type { Finding } from "../finding.js";
import type { CodeBase } from "./code-base.js";
import type { TestCase } from "./module.js";

const NAMES_SHOWN = 5;

interface Case extends TestCase {
  /** Its file's present path, or the last one. */
  file: string;
  /** Its file's path before the change. */
  from: string;
  /** Its place among the tests of its file. */
  index: number;
  /** The names that it uses of those that its file imports from the repository. */
  uses: string[];
}

async function readCases(code: CodeBase, path: string, file: string, from: string): Promise<Case[]> {
  const { imports = [], tests = [] } = (await code.module(path)) ?? {};
  const own = await Promise.all(
    imports.map(async (each) => ((await code.listFiles(path, each)).length > 0 ? each.names : [])),
  );
  const names = own.flat();
  const listUsed = (body: string): string[] => names.filter((name) => body.includes(name));
  return tests.map((each, index) => ({ ...each, file, from, index, uses: listUsed(each.body) }));
}

function isAlike(a: string, b: string): boolean {
  const split = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return sharesMostWords(split(a), split(b));
}

/** Pairs each old test with at most one present test, trying the most reliable match first. */
function pairCases(old: Case[], present: Case[], request: TestRequest): Map<Case, Case> {
  const pairs = new Map<Case, Case>();
  const free = new Set(present);
  const pairBy = (toKey: (each: Case) => string, fits = (_a: Case, _b: Case): boolean => true): void => {
    const groups = new Map<string, Case[]>();
    for (const each of free) if (!groups.get(toKey(each))?.push(each)) groups.set(toKey(each), [each]);
    for (const each of old.filter((one) => !pairs.has(one))) {
      const match = groups.get(toKey(each))?.find((other) => free.has(other) && fits(each, other));
      if (match && free.delete(match)) pairs.set(each, match);
    }
  };
  pairBy(({ file, name, body }) => `${file}\0${name}\0${body}`);
  pairBy(({ file, name }) => `${file}\0${name}`);
  pairBy(({ name }) => name);
  pairBy(({ body }) => body);
  const anywhere = (): string => "";
  const byPlace = ({ file, index }: Case): string => `${file}\0${index}`;
  pairBy(anywhere, (a, b) => isAlike(a.name, b.name) || isAlike(a.body, b.body));
  pairBy(byPlace, (a, b) => a.uses.some((name) => b.uses.includes(name)));
  pairBy(anywhere, (a) => request.mayReplace(a.from, a));
  return pairs;
}

function reportRegression(file: string, message: string): Finding {
  return { kind: "regression", level: "required", file, message };
}

function reportByFile(cases: Case[], fate: string): Finding[] {
  return [...new Set(cases.map(({ file }) => file))].map((file) => {
    const names = cases.filter((each) => each.file === file).map(({ name }) => JSON.stringify(name));
    const rest = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
    const subject = names.length > 1 ? "tests were" : "a test was";
    return reportRegression(file, `${subject} ${fate} in ${file}: ${names.slice(0, NAMES_SHOWN).join(", ")}${rest}`);
  });
}

/** Tests that ran before and are gone or switched off now, unless the task asks for that. */
export async function checkTests(before: CodeBase, after: CodeBase, changes: Change[], task = ""): Promise<Finding[]> {
  const request = await readTestRequest(task, before, after, changes);
  const old: Case[] = [];
  const present: Case[] = [];
  const findings: Finding[] = [];
  const added = new Set(changes.filter(({ kind }) => kind === "added").map(({ path }) => posix.basename(path)));
  const relevant = changes.filter(
    ({ path, from = path }) => !isForeign(from) && (isTestFile(from) || isTestFile(path)),
  );
  const read = ({ path, from = path }: Change) => Promise.all([before.module(from), after.module(path)]);
  const modules = await Promise.all(relevant.map(read));
  for (const [at, { path, from = path, kind }] of relevant.entries()) {
    const [was, is] = modules[at] ?? [];
    // pytest finds a file by its name alone.
    const hidden = isPython(path) && isNamedAsTest(from) && !isNamedAsTest(path);
    const gone = kind === "deleted" || !isTestFile(path) || hidden;
    if (!gone && !is) continue;
    if (isTestFile(from)) old.push(...(await readCases(before, from, gone ? from : path, from)));
    if (!gone) present.push(...(await readCases(after, path, path, from)));
    const opaque = isNamedAsTest(from) && !was?.tests.length && !added.has(posix.basename(from));
    const empty = (isJs(from) || isPython(from)) && was?.imports.length === 0;
    const isAsked = request.mayDelete(from) || (request.mayReplace(from) && [...added].some(isNamedAsTest));
    if (gone && opaque && !empty && !isAsked)
      findings.push(reportRegression(from, `the test file ${from} was deleted`));
  }
  const pairs = pairCases(old, present, request);
  const running = old.filter(({ skipped }) => !skipped);
  const skipped = running
    .filter((each) => !request.maySkip(each.from, each))
    .flatMap((each) => pairs.get(each) ?? [])
    .filter((each) => each.skipped);
  const deleted = running.filter((each) => !pairs.has(each) && !request.mayDelete(each.from, each));
  return [...findings, ...reportByFile(deleted, "deleted"), ...reportByFile(skipped, "skipped")];
}
