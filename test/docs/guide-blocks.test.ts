import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { ROOT } from "../support/cli.js";
import { parseSteps, readSteps, toPattern } from "./guide-blocks.js";

const read = (path: string) => readFileSync(ROOT + path, "utf8");
const fence = (info: string, body: string) => `\`\`\`${info}\n${body}\n\`\`\`\n`;

test("each guide that has commands is followed by a test", () => {
  const tests = readdirSync(`${ROOT}test/docs`).map((file) => read(`test/docs/${file}`));
  const isFollowed = (guide: string) => tests.some((text) => text.includes(`followGuide(world, "${guide}"`));
  const withCommands = readdirSync(`${ROOT}docs/guides`).filter((guide) => readSteps(guide).length > 0);
  assert.ok(withCommands.includes("team.md"));
  assert.deepEqual(
    withCommands.filter((guide) => !isFollowed(guide)),
    [],
  );
});

test("a block that would not run is refused, unless its kind has a stated reason", () => {
  for (const info of ["", "sh", "text", "json", "sh not-run", "sh not-run=slow", "console not-run=slow"])
    assert.throws(() => parseSteps(fence(info, "$ peermesh list")), /No test runs this block/, info);
  assert.throws(() => parseSteps("Run:\n\n    peermesh list\n"), /No test runs this block/);
  assert.throws(() => parseSteps(fence("console", "peermesh list")), /starts with "\$ "/);
  assert.deepEqual(parseSteps(fence("sh not-run=download", "npm install")), []);
});

test("output may differ in ids, hashes and times, and in nothing else", () => {
  const shown = "landed: peermesh/db-fvp8 is in main as 0740dbe (msg-k2f8w1c0zq7d, 3m).";
  const pattern = new RegExp(`^${toPattern(shown, " +")}$`);
  assert.match("landed: peermesh/db-2aw7 is in main as 33167ca (msg-9hx3m5t6ab1e, <1m).", pattern);
  for (const word of ["landed", "db-", "main", "0740dbe", "."]) assert.doesNotMatch(shown.replace(word, "x"), pattern);
});

test("the README's transcript is taken from the team guide", () => {
  const guide = read("docs/guides/team.md").split("\n");
  const excerpt = /```text\n(.*?)\n```/s.exec(read("README.md"))[1].split("\n");
  assert.deepEqual(
    excerpt.filter((line) => !guide.includes(line)),
    [],
  );
});
