// node --import tsx test/bench/ranking.ts [repository] [--until COMMIT] [--older]
// Each commit's subject is a task on its parent's tree and history. `--older` hides the half that is not for tuning.
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { LOCK } from "../../src/features/loop/contract/boundary/avoid.js";
import { buildContract } from "../../src/features/loop/contract/contract.js";
import { extractKeywords } from "../../src/features/loop/contract/rank/words.js";
import { bindGit, Tree } from "../../src/project/tree.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { older: { type: "boolean" }, until: { type: "string", default: "HEAD" } },
});
const git = bindGit(positionals[0] ?? fileURLToPath(new URL("../..", import.meta.url)));

/** `grep -i` for each of the task's words, in path and text: rare words count for more, and repeats break ties. */
async function textSearch(tree: Tree, task: string): Promise<string[]> {
  const texts = await tree.read([...(await tree.files()).keys()].filter((path) => !LOCK.test(path)));
  const rows = [...texts].map(([path, text]) => ({ path, text: `${path}\n${text}`.toLowerCase(), score: 0, hits: 0 }));
  for (const word of extractKeywords(task)) {
    const found = rows.filter(({ text }) => text.includes(word));
    for (const row of found) {
      row.score += Math.log(1 + rows.length / found.length);
      row.hits += row.text.split(word).length - 1;
    }
  }
  const found = rows.filter(({ hits }) => hits > 0);
  return found.sort((a, b) => b.score - a.score || b.hits - a.hits).map(({ path }) => path);
}

const log = await git(["log", "--reverse", "--no-merges", "--min-parents=1", "--format=%H %P %s", values.until, "--"]);
const tasks = [];
for (const line of log.toString().split("\n").filter(Boolean)) {
  const [id, parent, ...words] = line.split(" ");
  const changes = await new Tree(git, id).listChanges(new Tree(git, parent));
  const changed = changes.filter(({ kind }) => kind !== "added").map(({ path, from }) => from ?? path);
  if (changed.length > 0) tasks.push({ parent, subject: words.join(" "), changed });
}
const middle = Math.ceil(tasks.length / 2);
const halves = { older: tasks.slice(0, middle), newer: values.older ? [] : tasks.slice(middle) };

console.log(
  "| half | commits | changed files | search | files found | mean share a commit |\n|---|---|---|---|---|---|",
);
for (const [half, commits] of Object.entries(halves)) {
  if (commits.length === 0) continue;
  const total = commits.reduce((sum, { changed }) => sum + changed.length, 0);
  const sums = { mustInspect: { found: 0, share: 0 }, text: { found: 0, share: 0 } };
  for (const { parent, subject, changed } of commits) {
    const tree = new Tree(git, parent);
    const { mustInspect } = await buildContract(tree, subject, "auto", parent);
    const lists = { mustInspect, text: (await textSearch(tree, subject)).slice(0, mustInspect.length) };
    for (const name of ["mustInspect", "text"] as const) {
      const found = changed.filter((path) => lists[name].includes(path)).length;
      sums[name].found += found;
      sums[name].share += found / changed.length;
    }
  }
  const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
  for (const [name, { found, share }] of Object.entries(sums)) {
    const figures = `${found} (${percent(found / total)}) | ${percent(share / commits.length)}`;
    console.log(`| ${half} | ${commits.length} | ${total} | ${name} | ${figures} |`);
  }
}
