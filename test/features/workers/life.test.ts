import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { advance, describeLife, type Life, type LifeEvent, owesReport } from "../../../src/features/workers/life.js";
import { recordEvent, type WorkerTurn } from "../../../src/features/workers/turn.js";

const maybe = <T>(some: fc.Arbitrary<T>) => fc.option(some, { nil: undefined, freq: 2 });
const stop = fc.record({ by: fc.constantFrom("parent", "user", "budget", "deletion", "removal") });
const ending = fc.record({
  stop: maybe(stop),
  failure: maybe(fc.constantFrom("was interrupted", "has failed: 401")),
  refused: maybe(fc.boolean()),
  isWhole: maybe(fc.boolean()),
  hasLastWord: fc.boolean(),
});
const typed = (type: string, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
const wait = maybe(fc.record({ on: fc.constantFrom("job", "todo"), cause: fc.constant("it") }));
const retry = maybe(fc.record({ cause: fc.constant("429"), isLong: fc.boolean() }));
const event = fc.oneof(
  { weight: 3, arbitrary: typed("turnStarted") },
  { weight: 3, arbitrary: typed("settled", { ending, wait, unlanded: maybe(fc.constant("conflict")) }) },
  typed("observed", { prompt: maybe(fc.constant("bash")), retry }),
  typed("stalled", { cause: fc.constant("silence") }),
  typed("waitEnded", { ending: fc.constant({ isWhole: true, hasLastWord: true }) }),
  typed("stopped", { stop }),
  ...["progressed", "queued", "unqueued", "landed", "hostDied"].map((type) => typed(type)),
) as fc.Arbitrary<LifeEvent>;

/** Plays random histories, and shows `check` each step. A `settled` is always about the latest turn. */
function checkHistories(createCheck: () => (before: Life, event: LifeEvent, step: ReturnType<typeof advance>) => void) {
  const property = fc.property(fc.array(event, { maxLength: 40, size: "max" }), (events) => {
    const check = createCheck();
    let life: Life = { turn: "0" };
    for (const [index, given] of events.entries()) {
      const one = { ...given, turn: given.type === "turnStarted" ? `${index + 1}` : life.turn };
      const step = advance(Object.freeze(life), one);
      check(life, one, step);
      life = step.life;
    }
  });
  fc.assert(property, { seed: Number(process.env.PEERMESH_TEST_SEED ?? 1), numRuns: 1000 });
}

const ENDS = ["finished", "failed", "stopped", "cut off"];

test("a task's end is reported exactly once, unless the parent stopped it", () => {
  checkHistories(() => {
    let isAwaited = true;
    return (before, event, { life, report }) => {
      if (event.type === "turnStarted") isAwaited = true;
      const isFinal = ENDS.includes(report?.state);
      if (isFinal) assert.ok(isAwaited || before.isQueued, "a second report");
      const by = event.type === "stopped" ? event.stop.by : event.type === "settled" && event.ending.stop?.by;
      if (by === "parent") assert.equal(report, undefined);
      if (isFinal || (by === "parent" && life.outcome?.state === "stopped")) isAwaited = false;
      assert.equal(owesReport(life), isAwaited);
    };
  });
});

test("a report says the state, and finished only of a whole answer with nothing to wait for", () => {
  checkHistories(() => (_, event, { life, report }) => {
    if (report) assert.equal(report, life.outcome);
    if (!report?.phrase.includes("finished") || event.type !== "settled") return;
    const { stop, isWhole, hasLastWord, failure, refused } = event.ending;
    assert.equal(report.phrase, hasLastWord ? "has finished" : "has finished without an answer");
    assert.ok(isWhole !== false && !event.wait);
    assert.ok(stop ? stop.by === "budget" : !failure && !refused);
  });
});

test("a worker that failed, was stopped or was cut off holds nothing, and one at work loses nothing", () => {
  checkHistories(() => {
    let holds = true;
    return (_, event, { life, frees }) => {
      holds = event.type === "turnStarted" || (holds && !frees);
      if (ENDS.slice(1).includes(life.outcome?.state)) assert.equal(holds, false);
      if (owesReport(life)) assert.equal(holds, true);
    };
  });
});

test("each kind of delay is told once in a turn, and only a silent worker at work has stalled", () => {
  checkHistories(() => {
    const told = new Set<string>();
    return (_, event, { life, notice }) => {
      if (event.type === "turnStarted") told.clear();
      if (notice) assert.ok(!told.has(event.type) && told.add(event.type) && !life.outcome);
      if (describeLife(life).need !== "stalled") return;
      assert.ok(!life.outcome && !life.prompt && !life.retry && event.type !== "progressed");
    };
  });
});

test("the end of an earlier turn is reported, and leaves the present one its state and its claims", () => {
  const life = { turn: "2" };
  const step = advance(life, { type: "settled", turn: "1", ending: { failure: "has failed: 401" } });
  assert.deepEqual([step.life, step.report.state, step.frees], [life, "failed", undefined]);
});

const settle = (ending) => advance({ turn: "1" }, { type: "settled", turn: "1", ending });

test("a model that ends its turn with no text is reported in the words of release 0.1.0", () => {
  assert.equal(settle({ isWhole: true }).report.phrase, "has finished without an answer");
  assert.equal(settle({}).report.phrase, "has ended without an answer");
});

test("an answer that the budget's stop has cut short is no finish, although the step before it was whole", () => {
  const turn: WorkerTurn = { id: "1", directory: "/", stop: { by: "budget", cause: "it is spent" } };
  const sessionId = "worker";
  recordEvent(turn, { type: "stepEnded", sessionId, isWhole: true });
  recordEvent(turn, { type: "modelText", sessionId, messageId: "2", partId: "1", text: "The first half" });
  assert.equal(settle({ ...turn, failure: "was interrupted" }).report.phrase, "was stopped, because it is spent");
  recordEvent(turn, { type: "stepEnded", sessionId, isWhole: true });
  assert.equal(settle(turn).report.phrase, "has finished");
});

test("a failed worker that the user stops needs them no longer, keeps its cause, and sends no second report", () => {
  const failed = settle({ failure: "has failed: 401" }).life;
  assert.equal(describeLife(failed).need, "failed");
  const { life, report } = advance(failed, { type: "stopped", stop: { by: "user" } });
  assert.deepEqual([describeLife(life), report], [{ state: "stopped", cause: "401", need: undefined }, undefined]);
});
