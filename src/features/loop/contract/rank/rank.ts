import { posix } from "node:path";
import { importedFiles, isTestFile } from "../../analysis/imports.js";
import type { Tree } from "../../tree.js";
import type { Commit } from "./history.js";
import { paced } from "./pace.js";
import type { Survey } from "./scan.js";
import { createCounter } from "./words.js";

const MAX_FILES = 14;
/** The best matches, whose imports, tests and companions in history are drawn in. */
const SEEDS = 6;
const PARSED = 40;
const WEIGHT = {
  path: 1.5,
  symbols: 0.5,
  mention: 0.3,
  imports: 0.15,
  test: 0.4,
  coChange: 0.3,
  subject: 0.2,
  activity: 0.2,
};

type Scores = Map<string, number>;

interface RankInput {
  tree: Tree;
  survey: Survey;
  history: readonly Commit[];
  /** Files that the task names. They come first. */
  named: readonly string[];
  eligible: (path: string) => boolean;
}

function add(scores: Scores, path: string, amount: number): void {
  if (amount > 0) scores.set(path, (scores.get(path) ?? 0) + amount);
}

function best(scores: Scores, count: number): [string, number][] {
  return [...scores].sort((a, b) => b[1] - a[1]).slice(0, count);
}

/** The same scores, with the highest at 1. */
function scaled(scores: Scores): Scores {
  let top = 0;
  for (const score of scores.values()) top = Math.max(top, score);
  for (const [path, score] of scores) scores.set(path, score / top);
  return scores;
}

/** BM25 over the text, with more for a word in the path or in a declared name. */
async function wordScores({ tree, survey, eligible }: RankInput): Promise<Scores> {
  const files = await tree.files();
  const sizeOf = (path: string): number => files.get(path)?.size || 1;
  const spread = { text: new Map<string, number>(), path: new Map<string, number>() };
  let bytes = 0;
  await paced(survey.hits, ([path, hits]) => {
    bytes += Math.min(sizeOf(path), 100_000);
    for (const stem of hits.text?.keys() ?? []) add(spread.text, stem, 1);
    for (const stem of hits.path.keys()) add(spread.path, stem, 1);
  });
  const rarity = (among: Scores, stem: string): number => Math.log(1 + files.size / (among.get(stem) ?? 1));
  const scores: Scores = new Map();
  await paced(survey.hits, ([path, hits]) => {
    if (!eligible(path)) return;
    const damping = 1.2 * (0.6 + (0.4 * sizeOf(path) * survey.hits.size) / bytes);
    for (const [stem, n] of hits.text ?? []) add(scores, path, (rarity(spread.text, stem) * 2.2 * n) / (n + damping));
    for (const stem of hits.symbols?.keys() ?? []) add(scores, path, WEIGHT.symbols * rarity(spread.text, stem));
    for (const stem of hits.path.keys()) add(scores, path, WEIGHT.path * rarity(spread.path, stem));
  });
  return scaled(scores);
}

/** What a file and its test have in common: "login" for login.ts, login.test.ts, test_login.py and LoginTest.java. */
function subjectOf(path: string): string {
  return posix
    .basename(path)
    .replace(/(?<=.)\..*/, "")
    .replace(/^test_|_(?:test|spec)$|Tests?$/, "");
}

function sharedFolders(a: string, b: string): number {
  const folders = new Set(a.split("/").slice(0, -1));
  return b.split("/").filter((name) => folders.has(name)).length;
}

/** For each seed, the nearest test of its name; for a test, the nearest such source. */
async function counterparts({ tree, eligible }: RankInput, seeds: Scores): Promise<Map<string, string>> {
  const subjects = [...seeds.keys()].map((seed) => ({ seed, subject: subjectOf(seed) }));
  const found = new Map<string, string>();
  await paced((await tree.files()).keys(), (path) => {
    const own = subjectOf(path);
    for (const { seed, subject } of subjects) {
      if (own !== subject || isTestFile(path) === isTestFile(seed) || !eligible(path)) continue;
      const rival = found.get(seed);
      if (!rival || sharedFolders(seed, path) > sharedFolders(seed, rival)) found.set(seed, path);
    }
  });
  return found;
}

function historyScores(
  { history, survey }: RankInput,
  seeds: Scores,
): Record<"coChange" | "subject" | "activity", Scores> {
  const [coChange, subject, activity]: [Scores, Scores, Scores] = [new Map(), new Map(), new Map()];
  const count = createCounter(survey.stems);
  for (const [age, commit] of history.entries()) {
    const share = 1 / Math.sqrt(commit.paths.length);
    const words = count(commit.subject).size;
    const pull = commit.paths.reduce((sum, path) => sum + (seeds.get(path) ?? 0), 0);
    for (const path of commit.paths) {
      add(activity, path, share / Math.sqrt(1 + age));
      add(subject, path, share * words ** 2);
      // The oldest commit brings in everything at once, related or not.
      if (age < history.length - 1) add(coChange, path, (pull - (seeds.get(path) ?? 0)) / commit.paths.length);
    }
  }
  return { coChange: scaled(coChange), subject: scaled(subject), activity: scaled(activity) };
}

/** The files to read for a task, best first. A file with no tie to the task is left out, however short the list. */
export async function rankFiles(input: RankInput): Promise<string[]> {
  const { tree, survey, named, eligible } = input;
  const scores = await wordScores(input);
  for (const path of survey.mentions) if (eligible(path)) add(scores, path, WEIGHT.mention);
  for (const path of named) add(scores, path, 1);
  const seeds = new Map(best(scaled(scores), SEEDS));
  const tests = await counterparts(input, seeds);
  const parsed = new Set([...best(scores, PARSED).map(([path]) => path), ...tests.values()]);
  const linked: Scores = new Map();
  for (const [path, imports] of await importedFiles(tree, [...parsed])) {
    for (const target of imports) {
      add(linked, target, seeds.get(path) ?? 0);
      add(linked, path, seeds.get(target) ?? 0);
    }
  }
  for (const [path, score] of scaled(linked)) add(scores, path, WEIGHT.imports * score);
  for (const [seed, path] of tests) add(scores, path, WEIGHT.test * (seeds.get(seed) ?? 0));
  const { coChange, subject, activity } = historyScores(input, seeds);
  for (const [path, score] of coChange) add(scores, path, WEIGHT.coChange * score);
  for (const [path, score] of subject) if (scores.has(path)) add(scores, path, WEIGHT.subject * score);
  for (const [path, score] of activity) if (scores.has(path)) add(scores, path, WEIGHT.activity * score);
  await paced(scores.keys(), (path) => eligible(path) || scores.delete(path));
  const ranked = best(scores, MAX_FILES).map(([path]) => path);
  const ownTests = ranked.slice(0, 2).flatMap((path) => [path, tests.get(path) ?? path]);
  return [...new Set([...named, ...ownTests, ...ranked])].slice(0, MAX_FILES);
}
