/** Plans as models and people write them. Each is read right or refused with its cause. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { readPlan } from "../../../src/features/plan/parser/steps.js";

const readSteps = (plan: string) => readPlan(plan).steps;

/** Each step's number, the noun of its first line, and what it waits for: "1 table; 2 route <1". */
function readSummary(plan: string) {
  const steps = readSteps(plan).map(({ number, text, needs }) => {
    const noun = /table|route|tests|docs/i.exec(text.split("\n")[0])?.[0].toLowerCase() ?? text;
    return `${number} ${noun}${needs.length > 0 ? ` <${needs.toSorted().join(",")}` : ""}`;
  });
  return steps.join("; ");
}

const FREE = "1 table; 2 route";
const PAIR = "1 table; 2 route <1";
const CHAIN = "1 table; 2 route <1; 3 tests <2";
const JOIN = "1 table; 2 route; 3 tests <1,2";
const second = (rest: string) => `1. Add table\n2. Add route${rest}`;
const third = (rest: string) => `${second("")}\n3. Add tests${rest}`;

// biome-ignore format: one plan a line
const READ: [form: string, plan: string, summary: string][] = [
  ["open questions before task headings", "# Login\n## Open questions\n1. Which hash?\n2. Which store?\n\n### Task 1: Add table\n### Task 2: Add route\nDepends on: Task 1", PAIR],
  ["assumptions before an implementation section", "## Assumptions\n1. Node 20\n## Implementation\n1. Add table\n2. Add route", FREE],
  ["risks after the steps", "## Plan\n1. Add table\n2. Add route\n## Risks and mitigations\n1. Time", FREE],
  ["bold captions", "**Open questions**\n1. Hash\n\n**Steps:**\n1. Add table\n2. Add route\n\n**Risks:**\n1. Time", FREE],
  ["plain captions with no blank lines", "Assumptions:\n1. Node\nSteps:\n1. Add table\n2. Add route\nOpen questions:\n1. Hash", FREE],
  ["questions under an unknown heading", "## To clarify\n1. Which hash?\n## Build\n1. Add table\n2. Add route", FREE],
  ["underlined headings", "Goals\n=====\n1. Speed\n\nSteps\n=====\n1. Add table\n2. Add route", FREE],
  ["numbered chapters", "## 1. Goal\nLogin.\n## 2. Steps\n1. Add table\n2. Add route\n## 3. Risks\nNone.", FREE],
  ["a table of contents", "# Plan\n## Contents\n1. [Goal](#goal)\n## Tasks\n1. Add table\n2. Add route", FREE],
  ["numbered headings", "# Plan\n## 1. Add table\n1. inner\n## 2. Add route\nAfter step 1, wire it up.", PAIR],
  ["step headings with dashes", "## Step 1 — Add table\n## Step 2 - Add route\nRequires step 1.", PAIR],
  ["headings with emoji", "## 🚀 Steps\n### ✨ Step 1: Add table\n### ✨ Step 2: Add route", FREE],
  ["tasks that have steps of their own", "### Task 1: Add table\n**Files:**\n- a.ts\n\n**Step 1: Write**\n\n**Step 2: Run**\nAfter step 1 it fails.\n### Task 2: Add route\n**Steps:**\n1. Write\n2. Run", FREE],
  ["bold labels", "**Step 1: Add table**\n- in db.ts\n**Step 2: Add route**\n**Depends on:** Step 1", PAIR],
  ["plain labels", "Step 1: Add table\nStep 2: Add route, after step 1", PAIR],
  ["labels in bullets", "- **Task 1:** Add table\n- **Task 2:** Add route (blocked by Task 1)", PAIR],
  ["checkboxes before numbers", "- [ ] 1. Add table\n- [ ] 2. Add route (depends on: 1)", PAIR],
  ["checkboxes after numbers", "1. [ ] Add table\n2. [ ] Add route", FREE],
  ["checkboxes alone", "# Login\n- [ ] Add table\n  - [ ] inner\n- [ ] Add route", FREE],
  ["a ticked step", "- [x] 1. Add table\n- [ ] 2. Add route (depends on: 1)", "2 route"],
  ["a step struck through", "1. ~~Add table~~\n2. Add route", "2 route"],
  ["task ids", "- [ ] T001 Add table\n- [ ] T002 [P] Add route (depends on T001)", PAIR],
  ["bullets under Steps", "## Questions\n1. Hash\n## Steps\n- Add table\n- Add route", FREE],
  ["headings under Steps", "## Steps\n### Add table\n- a.ts\n### Add route\n- b.ts", FREE],
  ["groups that count on", "## Steps\n### Backend\n1. Add table\n### Frontend\n2. Add route", FREE],
  ["nested lists", "1. Add table\n   1. users\n   2. roles\n2. Add route\n  - GET\n\t- POST", FREE],
  ["details without an indent", "1. Add table\n\nFiles:\n- a.ts\n\n2. Add route\n\nDepends on: 1", PAIR],
  ["no space after the number", "1.Add table\n2.Add route", FREE],
  ["numbers in brackets", "(1) Add table\n(2) Add route", FREE],
  ["numbers aligned right", " 9. Add table\n10. Add route (depends on: 9)", "9 table; 10 route <9"],
  ["a table", "| # | Task | Depends on |\n|---|---|---|\n| 1 | Add table | — |\n| 2 | Add route | 1 |", PAIR],
  ["a table with more columns", "| Step | Files | Description | Deps |\n|-|-|-|-|\n| **1** | a | Add table | |\n| 2 | b | Add route | none |\n| 3 | c | Add tests | 1, 2 |", JOIN],
  ["a table of dependencies", `## Steps\n${second("")}\n## Dependencies\n| Step | Depends on |\n|-|-|\n| 1 | - |\n| 2 | 1 |`, PAIR],
  ["a table inside a step", "1. Add table\n\n   | # | Column |\n   |-|-|\n   | 1 | id |\n\n2. Add route", FREE],
  ["fenced code", "1. Add table\n   ```sql\n   3. x (depends on: 9)\n   ```\n2. Add route\n~~~\n## Steps\n1. y\n~~~", FREE],
  ["inline code", second(" with `depends on: db` in compose.yml"), FREE],
  ["a comment", `${second("")}\n\n<!--\n3. Add tests\n-->`, FREE],
  ["a quoted request", "> 1. Be fast\n> 2. Be safe\n\n1. Add table\n2. Add route", FREE],
  ["front matter", `---\ntitle: Login\ntags:\n  - auth\n---\n${second("")}`, FREE],
  ["rules between steps", "Step 1: Add table\n---\nStep 2: Add route\n---", FREE],
  ["phases that count on", "## Phase 1: Data\n1. Add table\n2. Add route\n## Phase 2: Checks (after phase 1)\n3. Add tests", JOIN],
  ["phases that count from 1", "## Phase 1\n1. Add table\n## Phase 2\n1. Add route (depends on: 1.1)", "1.1 table; 2.1 route <1.1"],
  ["phases with dotted numbers", "## Phase 1\n### 1.1 Add table\n### 1.2 Add route\n## Phase 2\n- 2.1 Add tests (depends on: 1.1-1.2)", "1.1 table; 1.2 route; 2.1 tests <1.1,1.2"],
  ["phases with checkboxes", "**Phase 1: Data**\n- [ ] Add table\n- [ ] Add route\n\n**Phase 2: Checks**\nDepends on: Phase 1\n- [ ] Add tests", JOIN],
  ["phases as steps", "## Phase 1: Add table\n- users\n## Phase 2: Add route\nDepends on phase 1.", PAIR],
  ["a dependency as a sentence", second(". Depends on step 1."), PAIR],
  ["a dependency in mid-sentence", second(", which depends on 1."), PAIR],
  ["after", second(" (after step 1)"), PAIR],
  ["after, with a bare number", second(" (after 1)"), PAIR],
  ["once", third(" once steps 1 and 2 are done"), JOIN],
  ["needs", second(" — needs #1"), PAIR],
  ["a range", third(" (depends on: steps 1–2)"), JOIN],
  ["a range in words", third(". Requires steps 1 through 2."), JOIN],
  ["all previous steps", third(" (depends on: all previous steps)"), JOIN],
  ["the previous step", `${second(", after the previous step")}\n3. Then add tests`, CHAIN],
  ["reasons in brackets", third("\n   **Dependencies:** Step 1 (schema), Step 2 (API)"), JOIN],
  ["dependencies as bullets", third("\n   Depends on:\n   - Step 1: the schema\n   - Step 2"), JOIN],
  ["a dependency that wraps", third(" (depends on: 1,\n   2)"), JOIN],
  ["a sentence that wraps", second(". This depends on\n   step 1."), PAIR],
  ["before", "1. Add table before step 2\n2. Add route", PAIR],
  ["blocks", "1. Add table (blocks: 2)\n2. Add route", PAIR],
  ["a denial", second(". This does not depend on step 1."), FREE],
  ["in parallel", second(" in parallel with step 1"), FREE],
  ["a section on dependencies", `${third("")}\n## Dependencies\n- Step 2 depends on step 1\n- 3 depends on 2`, CHAIN],
  ["a closing sentence", `${third("")}\n\nStep 2 depends on step 1.`, "1 table; 2 route <1; 3 tests"],
  ["packages to install", "1. Add table. Install the dependencies: pg and bcrypt.\n2. Add route\n   Dependencies: express 4", FREE],
  ["numbers that are not steps", second(". Lock after 5 attempts. Requires Node 20 (needs 2 GB)."), FREE],
  ["a title with a ticket's number", `# Task 123: Login\n## Steps\n${second("")}`, FREE],
  ["dependencies under a heading", "### 1. Add table\n#### Dependencies\nNone\n### 2. Add route\n#### Dependencies\n- Step 1\n### 3. Add tests\n#### Depends on\n2", CHAIN],
  ["parts that wait for each other", "1. Add table\n   1.1 Users\n   1.2 Index (depends on 1.1)\n2. Add route", FREE],
  ["a table with a status", "| ID | Task | Status | Blocks |\n|-|-|-|-|\n| 1 | Add table | Done | 2 |\n| 2 | Add route | open | 3 |\n| 3 | Add tests | | |", "2 route; 3 tests <2"],
  ["a mention beside a stated dependency", "1. Add table (depends on: none)\n   Step 2 uses it.\n2. Add route (depends on: 1)\n   Use the table from step 1.", PAIR],
];

// biome-ignore format: one plan a line
const REFUSED: [form: string, plan: string, cause: RegExp][] = [
  ["only questions", "## Open questions\n1. Which hash\n2. Which store", /no numbered steps/],
  ["only prose", "First add a table, then a route.", /no numbered steps/],
  ["two lists under unknown headings", "## Backend\n1. Add table\n## Frontend\n1. Add route", /line 4 is a second step 1/],
  ["numbers here and bullets there", "## Annahmen\n1. Node\n## Schritte\n- Tabelle", /unclear whether the steps are at line 2 \(under "Annahmen"\), line 4/],
  ["numbers and checkboxes", "## Ideas\n1. Cache\n## Login\n- [ ] Add table", /unclear whether the steps/],
  ["a step after the steps' section", "## Steps\n1. Add table\n## Testing\n2. Add tests", /line 4 \(under "Testing"\) goes on with the steps' numbers/],
  ["a step that lost its number", "## Steps\n### 1. Add table\n### Add route\n- b.ts", /unclear whether the steps/],
  ["two options", "## Option A\n### Steps\n1. Add table\n## Option B\n### Steps\n1. Add route", /second step 1/],
  ["an open code block", "1. Add table\n```sql\nselect 1\n2. Add route", /code block at line 2 is never closed/],
  ["a dependency by name", second(" (depends on: the table)"), /line 2 depends on "the table"/],
  ["a number and a name", third(" (depends on: 1 and the route)"), /line 3 depends on "1 and the route"/],
  ["one of two steps", third(" after step 1 or 2"), /line 3 mentions "step 1"/],
  ["a mention", second(" that reads the table from step 1"), /line 2 mentions "step 1", and it is unclear whether step 2 waits/],
  ["a double negative", second(", but not before step 1"), /line 2 mentions "step 1"/],
  ["a later step in prose", "1. Add table. It is filled after step 2.\n2. Add route", /line 1 mentions "step 2"/],
  ["a range that runs backwards", third(" (depends on: 2-1)"), /range "2-1"/],
  ["a dependency of a part", second("\n   1. GET\n   2. POST (depends on: 1)"), /line 4 gives a dependency to a part of step 2/],
  ["a number that two phases use", "## Phase 1\n1. Add table\n## Phase 2\n1. Add route\n2. Add tests (depends on: 1)", /Write 1\.1 or 2\.1/],
  ["arrows", `${third("")}\n## Order\n1 → 2 → 3`, /line 5 orders steps/],
  ["a diagram", `${second("")}\n## Order\n\`\`\`mermaid\ngraph TD\n  T1 --> T2\n\`\`\``, /line 6 orders steps/],
  ["an order in prose", `Do step 2 first.\n\n${second("")}`, /line 1 orders steps/],
  ["a last step without a number", "### Step 1: Add table\n### Final step: Add route", /line 2 \("Final step: Add route"\)/],
  ["a sentence understood in part", third(". Depends on step 1 for data and step 2 for calls."), /mentions "step 2"/],
  ["an endless line", second("(".repeat(9000)), /line 2 is longer than 8000/],
  ["endless lines", second("\n".repeat(10_000)), /more than 10000 lines/],
  ["endless quotes", `${">".repeat(7000)} 1. Add table`, /line 1 is nested more than 200 columns/],
  ["endless bullets", second(`\n${"- ".repeat(3900)}GET`), /line 3 is nested more than 200 columns/],
  ["the steps of a check", "## Implementation\n1. Add table\n## Verification\nSteps:\n1. Open the page", /unclear whether the steps are at line 2/],
  ["the steps to a bug", "## Bug\n### Steps\n1. Open the page\n## Fix\n1. Add table", /line 5 is a second step 1/],
  ["an order without words", `${second("")}\n## Dependencies\n- Step 2: Step 1`, /line 4 orders steps/],
  ["a span of time", second(" (after 1–2 s)"), /line 2 depends on "1–2 s"/],
  ["nothing left to do", "- [x] Add table", /all its steps are marked as done/],
];

const SAVED_AS = [
  (plan: string) => plan,
  (plan: string) => `\ufeff${plan.replaceAll("\n", "\r\n")}\r\n`,
  (plan: string) => plan.toUpperCase(),
  (plan: string) => plan.replace(/.+/g, "\x1b[32m$&\x1b[0m"),
  (plan: string) => plan.replaceAll("\n", "  \n"),
];

for (const [form, plan, summary] of READ)
  test(`read: ${form}`, () => {
    for (const save of SAVED_AS) assert.equal(readSummary(save(plan)), summary, save(plan));
  });

for (const [form, plan, cause] of REFUSED) test(`refused: ${form}`, () => assert.throws(() => readSteps(plan), cause));

test("a step keeps its code, its packages and its table's other columns", () => {
  const text = "Install the dependencies: pg and bcrypt.\n   ```sh\n   npm i pg\n   ```";
  assert.equal(readSteps(`1. ${text}`)[0].text, text);
  assert.equal(
    readSteps("| # | Task | Files |\n|-|-|-|\n| 1 | Add table | db.ts |")[0].text,
    "Add table\nFiles: db.ts",
  );
});
