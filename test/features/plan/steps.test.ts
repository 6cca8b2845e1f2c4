import assert from "node:assert/strict";
import { test } from "node:test";
import { readPlan } from "../../../src/features/plan/parser/steps.js";

const readSteps = (plan: string) => readPlan(plan).steps;

const graph = (plan: string) => readSteps(plan).map(({ number, needs }) => [number, ...needs]);

test("the usual ways to write steps give the same dependencies", () => {
  for (const plan of [
    "1. A\n2. B (depends on: 1)\n3. C (depends on: 1, 2)",
    "1) A (Depends on: none)\r\n2) B [depends on step 1]\r\n3) C (depends on steps 1 and 2)\r\n",
    "## Steps\n### Step 1: A\n1. inner\n### Step 2: B\n**Depends on:** #1\n### Step 3: C\n- Dependencies: 1–2",
    "**1. A**\n**2.** B. Depends on: 1.\n**3. C** *(depends on 1 & 2)*",
    "## Questions\n1. Why?\n## Steps\n1. A\n   1. inner\n```\n2. code (depends on: 9)\n```\n2. B (depends on: 1)\n3. C\n   depends on 1, 2\n## Risks\n1. Time",
  ])
    assert.deepEqual(graph(plan), [[1], [2, 1], [3, 1, 2]], plan);
});

test("a step keeps its details and loses its note on dependencies", () => {
  const [step] = readSteps("1. Add a table (depends on: none)\n   The route depends on it.\n\n## Notes\nOther text");
  assert.equal(step.text, "Add a table\n   The route depends on it.");
});

test("steps that cannot be ordered or read are refused with the cause", () => {
  const faults: [string, RegExp][] = [
    ["Just prose.", /no numbered steps/],
    ["1. A (depends on: 2)\n2. B (depends on: 1)", /cycle \(1 → 2 → 1\)/],
    ["1. A (depends on: 7)", /step 7, which does not exist/],
    ["1. A\n1. B", /line 2 is a second step 1/],
    ["1. A\n2. B (depends on: the table)", /line 2 depends on "the table"/],
    ["1. (depends on: none)", /step 1 is empty/],
  ];
  for (const [plan, cause] of faults) assert.throws(() => readSteps(plan), cause);
});
