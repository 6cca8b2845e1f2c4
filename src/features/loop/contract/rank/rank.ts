import { posix } from "node:path";
import { isTestFile } from "../../../../project/checks/paths.js";
import type { Tree } from "../../../../project/tree.js";
import { listImportedFiles } from "../../analysis/code-base.js";
import type { Commit } from "./history.js";
import { visitPaced } from "./pace.js";
import type { Survey } from "./scan.js";
import { createCounter } from "./words.js";

const MAX_FILES = 14;
/** How many of the best matches also bring in their imports, their tests, and the files committed with them. */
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

function takeBest(scores: Scores, count: number): [string, number][] {
  return [...scores].sort((a, b) => b[1] - a[1]).slice(0, count);
}

/** The same scores, with the highest at 1. */
function scale(scores: Scores): Scores {
  let top = 0;
  for (const score of scores.values()) top = Math.max(top, score);
  for (const [path, score] of scores) scores.set(path, score / top);
  return scores;
}

/** BM25 over the text, with more for a word in the path or in a declared name. */
async function scoreWords({ tree, survey, eligible }: RankInput): Promise<Scores> {
  const files = await tree.files();
  const getSize = (path: string): number => files.get(path)?.size || 1;
  const spread = { text: new Map<string, number>(), path: new Map<string, number>() };
  let bytes = 0;
  await visitPaced(survey.hits, ([path, hits]) => {
    bytes += Math.min(getSize(path), 100_000);
    for (const stem of hits.text?.keys() ?? []) add(spread.text, stem, 1);
    for (const stem of hits.path.keys()) add(spread.path, stem, 1);
  });
  const rarity = (among: Scores, stem: string): number => Math.log(1 + files.size / (among.get(stem) ?? 1));
  const scores: Scores = new Map();
  await visitPaced(survey.hits, ([path, hits]) => {
    if (!eligible(path)) return;
    const damping = 1.2 * (0.6 + (0.4 * getSize(path) * survey.hits.size) / bytes);
    for (const [stem, n] of hits.text ?? []) add(scores, path, (rarity(spread.text, stem) * 2.2 * n) / (n + damping));
    for (const stem of hits.symbols?.keys() ?? []) add(scores, path, WEIGHT.symbols * rarity(spread.text, stem));
    for (const stem of hits.path.keys()) add(scores, path, WEIGHT.path * rarity(spread.path, stem));
  });
  return scale(scores);
}

/** What a file and its test have in common: "login" for login.ts, login.test.ts, test_login.py and LoginTest.java. */
function toSubject(path: string): string {
  return posix
    .basename(path)
    .replace(/(?<=.)\..*/, "")
    .replace(/^test_|_(?:test|spec)$|Tests?$/, "");
}

function countSharedFolders(a: string, b: string): number {
  const folders = new Set(a.split("/").slice(0, -1));
  return b.split("/").filter((name) => folders.has(name)).length;
}

/** For each seed, the nearest test of its name; for a test, the nearest such source. */
async function findCounterparts({ tree, eligible }: RankInput, seeds: Scores): Promise<Map<string, string>> {
  const subjects = [...seeds.keys()].map((seed) => ({ seed, subject: toSubject(seed) }));
  const found = new Map<string, string>();
  await visitPaced((await tree.files()).keys(), (path) => {
    const own = toSubject(path);
    for (const { seed, subject } of subjects) {
      if (own !== subject || isTestFile(path) === isTestFile(seed) || !eligible(path)) continue;
      const previous = found.get(seed);
      if (!previous || countSharedFolders(seed, path) > countSharedFolders(seed, previous)) found.set(seed, path);
    }
  });
  return found;
}

function scoreHistory({ history, survey }: RankInput, seeds: Scores) {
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
  return { coChange: scale(coChange), subject: scale(subject), activity: scale(activity) };
}

/** The files to read for a task, best first. A file with no tie to the task is left out, however short the list. */
export async function rankFiles(input: RankInput): Promise<string[]> {
  const { tree, survey, named, eligible } = input;
  const scores = await scoreWords(input);
  for (const path of survey.mentions) if (eligible(path)) add(scores, path, WEIGHT.mention);
  for (const path of named) add(scores, path, 1);
  const seeds = new Map(takeBest(scale(scores), SEEDS));
  const tests = await findCounterparts(input, seeds);
  const parsed = new Set([...takeBest(scores, PARSED).map(([path]) => path), ...tests.values()]);
  const linked: Scores = new Map();
  for (const [path, imports] of await listImportedFiles(tree, [...parsed])) {
    for (const target of imports) {
      add(linked, target, seeds.get(path) ?? 0);
      add(linked, path, seeds.get(target) ?? 0);
    }
  }
  for (const [path, score] of scale(linked)) add(scores, path, WEIGHT.imports * score);
  for (const [seed, path] of tests) add(scores, path, WEIGHT.test * (seeds.get(seed) ?? 0));
  const { coChange, subject, activity } = scoreHistory(input, seeds);
  for (const [path, score] of coChange) add(scores, path, WEIGHT.coChange * score);
  for (const [path, score] of subject) if (scores.has(path)) add(scores, path, WEIGHT.subject * score);
  for (const [path, score] of activity) if (scores.has(path)) add(scores, path, WEIGHT.activity * score);
  await visitPaced(scores.keys(), (path) => eligible(path) || scores.delete(path));
  const ranked = takeBest(scores, MAX_FILES).map(([path]) => path);
  const ownTests = ranked.slice(0, 2).flatMap((path) => [path, tests.get(path) ?? path]);
  return [...new Set([...named, ...ownTests, ...ranked])].slice(0, MAX_FILES);
}
