// Usage: node --import tsx test/bench/replay.ts [repository] [commits] [--tests]
import { parseArgs } from "node:util";
import { checkCode } from "../../src/features/loop/analysis/findings.js";
import { bindGit, Tree } from "../../src/project/tree.js";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { tests: { type: "boolean" } } });
const [repository = ".", count = "50"] = positionals;
const top = await bindGit(repository)(["rev-parse", "--show-toplevel"]);
const git = bindGit(top.toString().trim());
const log = await git(["log", "--no-merges", "--min-parents=1", `--max-count=${Number(count)}`, "--format=%h %P %s"]);
const commits = log.toString().split("\n").filter(Boolean);
const totals = { commits: commits.length, files: 0, contract: 0, hallucination: 0, regression: 0, slowestMs: 0 };

for (const line of commits) {
  const [commit = "", parent = "", ...subject] = line.split(" ");
  const [before, after] = [new Tree(git, parent), new Tree(git, commit)];
  const start = performance.now();
  const changes = await after.listChanges(before);
  const findings = await checkCode(before, after, changes);
  totals.slowestMs = Math.max(totals.slowestMs, Math.round(performance.now() - start));
  totals.files += changes.length;
  for (const { kind, message } of findings) {
    if (kind === "contract" || kind === "hallucination" || kind === "regression") totals[kind]++;
    if (kind !== "regression" || values.tests) console.log(`${commit} ${subject.join(" ")}\n  ${kind}: ${message}`);
  }
}
console.log(totals);
