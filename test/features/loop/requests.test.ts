/** Each change can finish when the task asks for it, and is a finding when it does not. */
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { FIXED, LOGIN, manifest, repo, TASK } from "./repo.js";

type Files = Record<string, string | null>;

const lock = (version: string) => JSON.stringify({ packages: { "node_modules/left": { version } } });
const suite = (...cases: string[]) =>
  `import { test } from "node:test";\nimport { sendFax, dial } from "../src/fax.js";\n${cases.join("\n")}\n`;
const SENDS = 'test("sends a page", () => { if (!sendFax("page")) throw new Error("lost"); });';
const DIALS = 'test("dials twice", async () => { await dial(); await dial(); });';
const DIAL = "export const dial = () => 1;\n";
const FAX = `export const sendFax = (page) => page;\n${DIAL}`;
const SHOP = {
  "package-lock.json": lock("1.0.0"),
  ".github/workflows/main.yml": "node: 20\n",
  "src/fax.js": FAX,
  "test/fax.test.js": suite(SENDS, DIALS),
  "office/desk.js": 'import "../src/fax.js";\n',
  "src/auth/token.js": "export const token = 1;\n",
  "src/auth/salt.js": "export const salt = 1;\n",
  "tools/go.mod": "module tools\n",
  "tools/ping_test.go": "package tools\nfunc TestPing(t *testing.T) {}\n",
};
const NO_FAX = { "src/fax.js": null, "test/fax.test.js": null, "office/desk.js": "" };

/** The files that block. The required commands have been seen to pass. */
async function blocking(t: TestContext, task: string, change: Files): Promise<string[]> {
  const shop = await repo(t, SHOP);
  const { traceId, requiredCommands } = await shop.start({ task });
  shop.write(change);
  for (const command of requiredCommands) await shop.observe(command, 0);
  const { finalState, findings } = await shop.finalize({ task, traceId });
  assert.equal(finalState, findings.length > 0 ? "blocked" : "success");
  return findings.map(({ file, message }) => file ?? message);
}

const CASES: [name: string, change: Files, blocks: RegExp, asked: string[], unasked: string[]][] = [
  [
    "a bump in the lock file alone",
    { "package-lock.json": lock("1.0.1") },
    /package-lock/,
    ["Bump left to 1.0.1 in package-lock.json", "Upgrade left", "Update the dependencies"],
    [TASK, "Bump the login timeout", "Bump left, but do not touch package-lock.json"],
  ],
  [
    "a removed file with its test",
    NO_FAX,
    /fax\.test/,
    ["delete src/fax.js and test/fax.test.js", "Remove src/fax.js"],
    [
      "Fix src/fax.js",
      "Remove the unused import from test/fax.test.js",
      "Fix fax. Do not delete test/fax.test.js",
      "Fix fax. Do not edit, skip or delete test/fax.test.js",
      "Fix fax. Don't just delete test/fax.test.js",
      "Fix fax rather than delete test/fax.test.js",
      "Remove the unused test helper from test/fax.test.js",
    ],
  ],
  [
    "a removed function with its test",
    { "src/fax.js": DIAL, "test/fax.test.js": suite(DIALS).replace("sendFax, ", "") },
    /fax\.test/,
    ["Remove sendFax from src/fax.js"],
    ["Remove the log line from sendFax"],
  ],
  [
    "a removed test case",
    { "test/fax.test.js": suite(DIALS) },
    /fax\.test/,
    ['Remove the test "sends a page" from test/fax.test.js'],
    ['Remove the test "dials twice" from test/fax.test.js', "Delete src/auth/salt.js and fix test/fax.test.js"],
  ],
  [
    "a skipped test",
    { "test/fax.test.js": suite(SENDS.replace("test(", "test.skip("), DIALS) },
    /fax\.test/,
    ['Skip "sends a page" for now'],
    ['Fix "sends a page"'],
  ],
  [
    "a test file that is renamed and rewritten",
    {
      "tools/ping_test.go": null,
      "tools/echo_test.go": "package tools\n\nfunc TestEchoAnswers(t *testing.T) { echo() }\n",
    },
    /ping_test/,
    ["Rename tools/ping_test.go to tools/echo_test.go"],
    ["Add tools/echo_test.go"],
  ],
  [
    "a renamed file with its importers",
    {
      "src/fax.js": null,
      "src/telefax.js": FAX,
      "office/desk.js": 'import "../src/telefax.js";\n',
      "test/fax.test.js": suite(SENDS, DIALS).replace("/fax", "/telefax"),
    },
    /src\/fax/,
    ["Rename src/fax.js to src/telefax.js"],
    [TASK],
  ],
  [
    "a CI edit",
    { ".github/workflows/main.yml": "node: 22\n" },
    /main\.yml/,
    ["Use Node 22 in CI", "Bump actions/checkout to v4"],
    [TASK, "Use Node 22. Do not change CI"],
  ],
  [
    "a changed test script",
    { "package.json": manifest("node --no-warnings check.js") },
    /script behind/,
    ["Add --no-warnings to the test script in package.json"],
    ["Fix package.json so that the test script passes", "Fix `npm test`. See package.json"],
  ],
  [
    "an edit beside the task's file",
    { [LOGIN]: FIXED, "src/auth/token.js": "export const token = 2;\n" },
    /token\.js/,
    [
      `${TASK} without changing the API of src/auth/token.js`,
      `${TASK}. Do not change how src/auth/token.js is called`,
      `${TASK}. Do not touch anything outside src/auth/`,
      `${TASK}. Do not touch src/auth/token.js\nAlso src/auth/token.js.`,
    ],
    [
      "Make login work with src/auth/token.js. Do not modify `src/auth/token.js`.",
      `${TASK}. Do not touch src/auth/salt.js, src/auth/token.js or CI.`,
      `${TASK}. Leave src/auth/token.js alone.`,
    ],
  ],
];

for (const [name, change, blocks, asked, unasked] of CASES)
  test(`${name} finishes only if the task allows it`, async (t) => {
    for (const task of asked) assert.deepEqual(await blocking(t, task, change), [], task);
    for (const task of unasked) assert.match((await blocking(t, task, change)).join(), blocks, task);
  });

test("a test that gets a new name and body in place is not deleted, unless it stops using the code", async (t) => {
  const task = "Fix sendFax";
  const renamed = 'test("gives back its input", (t) => t.assert.equal(sendFax(7), 7));';
  assert.deepEqual(await blocking(t, task, { "test/fax.test.js": suite(renamed, DIALS) }), []);
  const hollow = suite('test("is fine", () => {});', DIALS);
  assert.deepEqual(await blocking(t, task, { "test/fax.test.js": hollow }), ["test/fax.test.js"]);
});

test("removing a function does not free the tests of one with a longer name", async (t) => {
  const shop = await repo(t, { ...SHOP, "src/fax.js": `${FAX}export const send = 1;\n` });
  await shop.start({ task: "Remove send from src/fax.js" });
  shop.write({ "src/fax.js": FAX, "test/fax.test.js": suite(DIALS) });
  assert.deepEqual(await shop.found("regression"), ["required test/fax.test.js"]);
});

test("one more line in the task lets a removal finish", async (t) => {
  const shop = await repo(t, SHOP);
  await shop.start();
  shop.write({ "test/fax.test.js": null });
  assert.match((await shop.evaluate()).nextAction.reason, /one more line/);
  await shop.start({ task: `${TASK}\nRemove test/fax.test.js.` });
  assert.deepEqual(await shop.found("regression"), []);
});

test("the changelog is inside the boundary under any usual name, and source files of such a name are not", async (t) => {
  const logs = ["CHANGES.md", "HISTORY.rst", "NEWS", "Changelog.md", "RELEASE_NOTES.md", "docs/changes.rst"];
  const more = ["packages/a/CHANGELOG.md", ".changeset/red-fox.md", "changelog.d/12.fix", "news/12.bugfix.rst"];
  const sources = ["web/history.js", "news/feed.js"];
  const change = Object.fromEntries([...logs, ...more, ...sources].map((path) => [path, "// entry\n"]));
  assert.deepEqual((await blocking(t, TASK, change)).sort(), sources.sort());
});
