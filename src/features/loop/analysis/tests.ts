import { posix } from "node:path";
import type { TestRequest } from "../contract/request.js";
import type { Finding } from "../finding.js";
import type { Change } from "../tree.js";
import type { CodeBase } from "./code-base.js";
import { isNamedAsTest, isTestFile } from "./imports.js";
import { isForeign, isJs, isPython, type TestCase } from "./module.js";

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

async function casesOf(code: CodeBase, path: string, file: string, from: string): Promise<Case[]> {
  const { imports = [], tests = [] } = (await code.module(path)) ?? {};
  const own = await Promise.all(
    imports.map(async (each) => ((await code.listFiles(path, each)).length > 0 ? each.names : [])),
  );
  const names = own.flat();
  return tests.map((each, index) => ({
    ...each,
    file,
    from,
    index,
    uses: names.filter((name) => each.body.includes(name)),
  }));
}

/** More than half of all their words are shared. */
function alike(a: string, b: string): boolean {
  const wordsOf = (text: string): Set<string> => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
  const [ours, theirs] = [wordsOf(a), wordsOf(b)];
  const shared = [...ours].filter((word) => theirs.has(word)).length;
  return shared * 2 > ours.size + theirs.size - shared;
}

/** Pairs each old case with a present one, by the surest sign first. A present case stands for one old case only. */
function successors(old: Case[], present: Case[], request: TestRequest): Map<Case, Case> {
  const pairs = new Map<Case, Case>();
  const free = new Set(present);
  const pairBy = (keyOf: (each: Case) => string, fits = (_a: Case, _b: Case): boolean => true): void => {
    const groups = new Map<string, Case[]>();
    for (const each of free) if (!groups.get(keyOf(each))?.push(each)) groups.set(keyOf(each), [each]);
    for (const each of old.filter((one) => !pairs.has(one))) {
      const match = groups.get(keyOf(each))?.find((other) => free.has(other) && fits(each, other));
      if (match && free.delete(match)) pairs.set(each, match);
    }
  };
  pairBy(({ file, name, body }) => `${file}\0${name}\0${body}`);
  pairBy(({ file, name }) => `${file}\0${name}`);
  pairBy(({ name }) => name);
  pairBy(({ body }) => body);
  pairBy(
    () => "",
    (a, b) => alike(a.name, b.name) || alike(a.body, b.body),
  );
  pairBy(
    ({ file, index }) => `${file}\0${index}`,
    (a, b) => a.uses.some((name) => b.uses.includes(name)),
  );
  pairBy(
    () => "",
    (a) => request.mayReplace(a.from, a),
  );
  return pairs;
}

function regression(file: string, message: string): Finding {
  return { kind: "regression", level: "required", file, message };
}

function byFile(cases: Case[], fate: string): Finding[] {
  return [...new Set(cases.map(({ file }) => file))].map((file) => {
    const names = cases.filter((each) => each.file === file).map(({ name }) => JSON.stringify(name));
    const rest = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
    const subject = names.length > 1 ? "tests were" : "a test was";
    return regression(file, `${subject} ${fate} in ${file}: ${names.slice(0, NAMES_SHOWN).join(", ")}${rest}`);
  });
}

/** Tests that ran before and are gone or switched off now, unless the task asks for that. */
export async function testFindings(
  before: CodeBase,
  after: CodeBase,
  changes: Change[],
  request: TestRequest,
): Promise<Finding[]> {
  const old: Case[] = [];
  const present: Case[] = [];
  const findings: Finding[] = [];
  const added = new Set(changes.filter(({ kind }) => kind === "added").map(({ path }) => posix.basename(path)));
  const relevant = changes.filter(
    ({ path, from = path }) => !isForeign(from) && (isTestFile(from) || isTestFile(path)),
  );
  const read = relevant.map(({ path, from = path }) => Promise.all([before.module(from), after.module(path)]));
  const modules = await Promise.all(read);
  for (const [at, { path, from = path, kind }] of relevant.entries()) {
    const [was, is] = modules[at] ?? [];
    // pytest finds a file by its name alone.
    const hidden = isPython(path) && isNamedAsTest(from) && !isNamedAsTest(path);
    const gone = kind === "deleted" || !isTestFile(path) || hidden;
    if (!gone && !is) continue;
    if (isTestFile(from)) old.push(...(await casesOf(before, from, gone ? from : path, from)));
    if (!gone) present.push(...(await casesOf(after, path, path, from)));
    const opaque = isNamedAsTest(from) && !was?.tests.length && !added.has(posix.basename(from));
    const empty = (isJs(from) || isPython(from)) && was?.imports.length === 0;
    const isAsked = request.mayDelete(from) || (request.mayReplace(from) && [...added].some(isNamedAsTest));
    if (gone && opaque && !empty && !isAsked) findings.push(regression(from, `the test file ${from} was deleted`));
  }
  const pairs = successors(old, present, request);
  const running = old.filter(({ skipped }) => !skipped);
  const skipped = running
    .filter((each) => !request.maySkip(each.from, each))
    .flatMap((each) => pairs.get(each) ?? [])
    .filter((each) => each.skipped);
  return [
    ...findings,
    ...byFile(
      running.filter((each) => !pairs.has(each) && !request.mayDelete(each.from, each)),
      "deleted",
    ),
    ...byFile(skipped, "skipped"),
  ];
}
