/** A landing with an empty check, against a shell script that takes the same steps with plain git. */
import assert from "node:assert/strict";
import { createSandbox } from "../features/landing/sandbox.js";
import { launch } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { median, type Row } from "./row.js";

const SIZES = [200, 20_000];
const LANDINGS = 9;

/** Commit leftovers, merge in a tree that is kept, check there, move the user's branch, and catch the worker up. */
const PLAIN_GIT = `
cd "$1"; [ -z "$(git status --porcelain)" ] || { git add --all; git commit -qm leftovers; }
cd "$2"; git checkout -q --force --detach main; git clean -qffd; git merge -q --no-ff --no-edit work/w
sh -c true
merge=$(git rev-parse HEAD)
cd "$3"; git merge -q --ff-only "$merge"
cd "$1"; git merge -q --ff-only main`;

async function time(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function measureSize(size: number): Promise<Row> {
  const cleanUps: (() => unknown)[] = [];
  const t = { after: (cleanUp) => void cleanUps.push(cleanUp) };
  try {
    const files = Object.fromEntries(Array.from({ length: size }, (_, n) => [`src/${n % 100}/${n}.ts`, `${n}\n`]));
    const box = createSandbox(t, files);
    box.git("config", "gc.auto", "0");
    box.setOptions({ landCheck: "true" });
    const [worker, kept] = [box.worker("w"), box.branch("kept")];
    const { json } = await mcp(t, box.env, { cwd: box.root });
    const script = ["sh", "-ec", PLAIN_GIT, "sh", worker, kept, box.root];
    const ways = {
      tool: async () => assert.equal((await json("land_work", { agent_id: "w" })).status, "landed"),
      plain: async () => assert.equal((await launch(script, box.env).done).code, 0),
      command: () => box.expect("landed", ["w"]),
    };
    const times = { tool: [], plain: [], command: [] };
    for (let round = 0; round <= LANDINGS; round++) {
      for (const [way, land] of Object.entries(ways)) {
        box.commit(worker, { "src/0/0.ts": `${way} ${round}\n` });
        const ms = await time(land);
        assert.equal(box.read("src/0/0.ts"), `${way} ${round}\n`);
        // The first round makes the check's tree.
        if (round > 0) times[way].push(ms);
      }
    }
    return {
      measure: `a landing with an empty check, ${size.toLocaleString("en-US")} files`,
      ours: median(times.tool),
      base: median(times.plain),
      baseline: "the same steps in plain git",
      unit: "ms",
      target: { atMost: 2 },
      note: `this is land_work in a running process. peermesh land, which starts Node, takes ${Math.round(median(times.command))} ms.`,
    };
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

export async function measure(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const size of SIZES) rows.push(await measureSize(size));
  return rows;
}
