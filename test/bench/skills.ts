/** Times loadSkill among 1,000 skills. A cold call is the first of a new process, and includes the imports. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { put, skillHost } from "../features/skills/skill-setup.js";

const CASES = {
  "folder name": "folder-999",
  "folder name under a category": "folder-998",
  "frontmatter name": "name-998",
  miss: "absent",
};
const median = (times: number[]) => times.sort((a, b) => a - b)[times.length >> 1].toFixed(1);
const wanted = process.argv[2];

if (wanted) {
  const cleanups = [];
  const { skills, load } = await skillHost({ after: (cleanup) => cleanups.push(cleanup) });
  for (let n = 0; n < 1000; n++) {
    const text = `---\nname: name-${n}\ndescription: ${"Some words. ".repeat(15)}\n---\n${"A line of advice.\n".repeat(280)}`;
    put(join(skills, n === 999 ? "" : `group-${Math.floor(n / 100)}`, `folder-${n}/SKILL.md`), text);
  }
  const times = [];
  for (let round = 0; round < 6; round++) {
    const start = performance.now();
    const result = await load(wanted);
    times.push(performance.now() - start);
    assert.equal("error" in result, wanted === CASES.miss);
  }
  for (const cleanup of cleanups) await cleanup();
  console.log(`cold ${times[0].toFixed(1)} ms, warm ${median(times.slice(1))} ms`);
} else {
  for (const [label, name] of Object.entries(CASES)) {
    const line = execFileSync(process.execPath, [...process.execArgv, process.argv[1], name], { encoding: "utf8" });
    console.log(`${label}: ${line.trim()}`);
  }
}
