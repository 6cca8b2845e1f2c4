/** Compares the warning with a real `git merge`. PEERMESH_TEST_PAIRS and PEERMESH_TEST_SEED set a longer run. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { type Random, seeded } from "../../proof/random.js";
import { createTeam, type Files } from "./conflict-setup.js";

const PAIRS = Number(process.env.PEERMESH_TEST_PAIRS ?? 25);
const SEED = Number(process.env.PEERMESH_TEST_SEED ?? 1);
/** The pairs of one round are separate files of one merge. */
const PER_ROUND = 25;

/** Few distinct lines make diffs ambiguous, which is where diff algorithms disagree. */
function makeLines(random: Random, file: string, count: number, words: number) {
  return Array.from({ length: count }, () => `${file} ${random(words)}`);
}

function makeEdit(random: Random, file: string, base: string[], words: number) {
  const edited = [...base];
  for (let left = random(4); left > 0; left--) {
    const removed = edited.splice(random(edited.length + 1), random(3));
    const added = random(5) === 0 ? removed : makeLines(random, file, random(3), words + 2);
    edited.splice(random(edited.length + 1), 0, ...added);
  }
  return edited;
}

function makePair(random: Random, file: string) {
  const words = [3, 8, 1000][random(3)];
  const [end, start] = [random(8) === 0 ? "\r\n" : "\n", random(20) === 0 ? "\0" : ""];
  const toText = (rows: string[]) => start + rows.join(end) + (random(15) === 0 ? "" : end);
  const rows = makeLines(random, file, 5 + random(35), words);
  const shared = random(5) === 0 ? makeEdit(random, file, rows, words) : rows;
  const isNew = random(12) === 0;
  const makeSide = (side: string): Files => {
    const text = toText(makeEdit(random, file, shared, words));
    const kind = isNew ? undefined : random(14);
    if (kind === 0) return { [file]: null };
    return kind === 1 ? { [file]: null, [`${file}-${side}`]: text } : { [file]: text };
  };
  return { file, base: isNew ? {} : { [file]: toText(rows) }, ours: makeSide("ours"), theirs: makeSide("theirs") };
}

test(`the warning agrees with git merge on ${PAIRS} pairs of edits, seed ${SEED}`, async (t) => {
  const random = seeded(SEED);
  const misses: string[] = [];
  const falseAlarms: string[] = [];
  let conflicts = 0;
  for (let first = 0; first < PAIRS; first += PER_ROUND) {
    const pairs = Array.from({ length: Math.min(PER_ROUND, PAIRS - first) }, (_, n) =>
      makePair(random, `f${first + n}`),
    );
    const { user, addWorker } = createTeam(t, Object.assign({}, ...pairs.map(({ base }) => base)));
    const worker = addWorker("worker");
    const [mine, other] = random(2) ? [user, worker] : [worker, user];
    for (const [one, side] of [
      [mine, "ours"],
      [other, "theirs"],
    ] as const) {
      const committed = pairs.filter(() => random(3) === 0);
      one.commit(Object.assign({}, ...committed.map((pair) => pair[side])));
      for (const pair of pairs) if (!committed.includes(pair)) one.write(pair[side]);
    }
    const warned = new Set<string>();
    for (const { file, ours } of pairs) if (await mine.warn(...Object.keys(ours))) warned.add(file);

    mine.commit();
    other.commit();
    try {
      mine.git("merge", "--no-edit", other === user ? "main" : "worker");
    } catch (error) {
      assert.match(error.stdout, /CONFLICT/);
    }
    const unmerged = new Set(mine.git("diff", "--name-only", "--diff-filter=U").match(/^f\d+/gm));
    conflicts += unmerged.size;
    misses.push(...[...unmerged].filter((file) => !warned.has(file)));
    falseAlarms.push(...[...warned].filter((file) => !unmerged.has(file)));
  }
  t.diagnostic(`${PAIRS} pairs, ${conflicts} conflicts, ${misses.length} misses, ${falseAlarms.length} false alarms`);
  assert.deepEqual({ misses, falseAlarms }, { misses: [], falseAlarms: [] });
  assert.ok(conflicts > 0 && conflicts < PAIRS, "the pairs must include clean and conflicting ones");
});
