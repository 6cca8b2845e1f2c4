import assert from "node:assert/strict";
import { test } from "node:test";
import { readSummary, simulation } from "./command.js";

const MUST_OCCUR = [
  ["kill", "power cut", "handover", "clock ahead", "clock back", "undo"],
  ["failed write", "opening failed", "compaction", "parcel dropped", "parcel recalled", "unsynced name lost"],
  ["kept", "lost", "torn", "holed"].map((fate) => `unsynced write ${fate}`),
  ["power cut with reserved room"],
  ["frame lost", "frame doubled", "frame reordered", "line broken", "dial unanswered"],
  ["host failed", "look found it", "look found nothing", "user accepted", "user dropped", "notice"],
  ["conversation compacted", "mail restored", "request failed", "status seen"],
  ["wake", "wake lost", "mail held back", "turn extended", "prompt"],
  ["delivered", "queued", "held", "refused", "full", "duplicate", "error"].map((status) => `send ${status}`),
  ["delivered", "refused", "dropped", "expired", "unknown"].map((final) => `final ${final}`),
].flat();

test("over 1,000 seeds of every fault, mail arrives once and in order, and no status is untrue", async () => {
  const { seeds, counts, failures } = await readSummary(["--seeds=1000"]);
  assert.deepEqual(failures, [], "replay one with: npm run simulate -- --seed N");
  assert.equal(seeds, 1000);
  assert.deepEqual(
    MUST_OCCUR.filter((what) => !counts[what]),
    [],
    "these never happened",
  );
});

test("a seed replays to the same trace, and another seed to another", async () => {
  const [first, again, other] = await Promise.all([7, 7, 8].map((seed) => simulation([`--seed=${seed}`])));
  assert.match(first.output, / stores m\d+\n/);
  assert.equal(again.output, first.output);
  assert.notEqual(other.output.replace(/seed \d+/, ""), first.output.replace(/seed \d+/, ""));
});

test("a seed does not depend on those that ran before it in its process", async () => {
  const [whole, split] = await Promise.all(
    [1, 2].map((workers) => readSummary(["--seeds=10", `--workers=${workers}`])),
  );
  assert.deepEqual(split, whole);
});

test("a refused send does not report the outcome of a later one with its id", async () => {
  const { output } = await simulation(["--seed=57641"]);
  assert.match(output, /seed 57641: passed/);
});
