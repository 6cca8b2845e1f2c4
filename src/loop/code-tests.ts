import { posix } from "node:path";
import type { CodeBase } from "./code-base.js";
import { isNamedAsTest, isTestFile } from "./code-imports.js";
import { isForeign, isJs, isPython, type TestCase } from "./code-module.js";
import type { Finding } from "./finding.js";
import type { Change } from "./tree.js";

const NAMES_SHOWN = 5;

interface Case extends TestCase {
  /** Its file's present path, or the last one. */
  file: string;
}

/** More than half of all their words are shared. */
function alike(a: string, b: string): boolean {
  const wordsOf = (text: string): Set<string> => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
  const [ours, theirs] = [wordsOf(a), wordsOf(b)];
  const shared = [...ours].filter((word) => theirs.has(word)).length;
  return shared * 2 > ours.size + theirs.size - shared;
}

/** Pairs each old case with a present one, by the surest sign first. A present case stands for one old case only. */
function successors(old: Case[], present: Case[]): Map<Case, Case> {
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

/** Tests that ran before and are gone or switched off now. */
export async function testFindings(before: CodeBase, after: CodeBase, changes: Change[]): Promise<Finding[]> {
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
    if (isTestFile(from)) old.push(...(was?.tests ?? []).map((each) => ({ ...each, file: gone ? from : path })));
    if (!gone) present.push(...(is?.tests ?? []).map((each) => ({ ...each, file: path })));
    const opaque = isNamedAsTest(from) && !was?.tests.length && !added.has(posix.basename(from));
    const empty = (isJs(from) || isPython(from)) && was?.imports.length === 0;
    if (gone && opaque && !empty) findings.push(regression(from, `the test file ${from} was deleted`));
  }
  const pairs = successors(old, present);
  const running = old.filter(({ skipped }) => !skipped);
  const skipped = running.flatMap((each) => pairs.get(each) ?? []).filter((each) => each.skipped);
  return [
    ...findings,
    ...byFile(
      running.filter((each) => !pairs.has(each)),
      "deleted",
    ),
    ...byFile(skipped, "skipped"),
  ];
}
