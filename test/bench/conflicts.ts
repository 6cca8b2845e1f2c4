/** What the conflict warning adds to one edit, with live peers in 8 worktrees of a large repository. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { FeatureEnv, Sessions } from "../../src/api/feature.js";
import { type Client, join as joinMesh } from "../../src/client.js";
import { observeEdits } from "../../src/features/landing/conflicts/hooks.js";
import { MeshNode } from "../../src/mesh/node.js";
import type { Options } from "../../src/mesh/options.js";
import { lines } from "../features/landing/conflict-setup.js";
import { git } from "../features/state/project.js";
import { median, type Row } from "./row.js";

const WORKTREES = 8;
const FILES = 20_000;
const PER_FOLDER = 100;
const EDITS = 21;

const toPath = (n: number) => `src/${Math.floor(n / PER_FOLDER)}/${n}.txt`;
const toText = (n: number, changes = {}) => lines({ 1: `file ${n}`, ...changes });

async function time(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each worktree has a commit of its own, so no two have the same HEAD. */
function createTrees(top: string) {
  const trees = Array.from({ length: WORKTREES }, (_, n) => join(top, `tree${n}`));
  const [main] = trees;
  for (let n = 0; n < FILES; n++) {
    if (n % PER_FOLDER === 0) mkdirSync(join(main, toPath(n), ".."), { recursive: true });
    writeFileSync(join(main, toPath(n)), toText(n));
  }
  git(main, "init", "--quiet");
  git(main, "config", "gc.auto", "0");
  // With this limit git writes all blobs into one pack, as a clone has them.
  git(main, "-c", "core.bigFileThreshold=1", "add", ".");
  git(main, "commit", "--quiet", "--message", "Start");
  for (const tree of trees.slice(1)) git(main, "worktree", "add", "--quiet", tree);
  for (const tree of trees) git(tree, "commit", "--quiet", "--allow-empty", "--message", tree);
  return trees;
}

export async function measure(): Promise<Row[]> {
  const top = await realpath(await mkdtemp("/tmp/pm-"));
  const [storageDir, cwd] = [join(top, "mesh"), process.cwd()];
  const clients: Client[] = [];
  const options = { storageDir, staleMs: 60_000, heartbeatMs: 10_000, maxMessageBytes: 8192 } as Options;
  const { node, leave } = await MeshNode.join(options, assert.fail);
  try {
    const [other, mine, ...rest] = createTrees(top);
    for (const [n, tree] of [other, mine, ...rest].entries()) {
      process.chdir(tree);
      clients.push(await joinMesh({ name: `peer${n}`, storageDir, sendRatePerMin: 1e6, recvRatePerMin: 1e6 }));
    }
    let noteLate: () => void;
    const localPeer = {
      async send({ to, text, toSelf }) {
        if (!toSelf) return clients[1].send(to, text);
        noteLate();
        return { status: "delivered" };
      },
    };
    const manager = { node, session: async () => ({ localPeer }) };
    const hooks = observeEdits(
      { options, guard: async (_, work) => void (await work()) } as FeatureEnv,
      { manager: async () => manager, readAncestry: async () => undefined } as unknown as Sessions,
    );

    /** Edits `EDITS` files from `first` on. `theirs` is what another worktree has done to each. */
    const run = async (measure: string, first: number, text: string, theirs?: Record<number, string>): Promise<Row> => {
      const [ours, base]: number[][] = [[], []];
      for (let n = first; n < first + EDITS; n++) {
        const edit = { sessionId: "ses_editor", paths: [join(mine, toPath(n))] };
        if (theirs) writeFileSync(join(other, toPath(n)), toText(n, theirs));
        const before = await time(() => hooks.beforeEdit(edit));
        writeFileSync(edit.paths[0], toText(n, { 10: text }));
        const late = new Promise<void>((resolve) => {
          noteLate = resolve;
        });
        const after = await time(async () => {
          const notes = await hooks.afterEdit(edit);
          // On a busy machine the warning may come after the edit has returned.
          if (!theirs?.[10]) assert.deepEqual(notes, []);
          else if (notes.length === 0) await late;
        });
        ours.push(before + after);
        base.push(await time(() => promisify(execFile)("git", ["diff", "--", toPath(n)], { cwd: mine })));
      }
      const row = { ours: median(ours), base: median(base), baseline: "one git diff of the file", unit: "ms" };
      return { measure: `conflict warning, ${measure}`, ...row, target: theirs ? undefined : { atMost: 1 } };
    };
    return [
      await run("first edit of a file, 8 worktrees of 20,000 files", 0, "first"),
      await run("later edit of that file", 0, "second"),
      await run("another worktree has changed other lines", 1000, "mine", { 3: "theirs" }),
      await run("another worktree has changed the same line", 2000, "mine", { 10: "theirs" }),
    ];
  } finally {
    process.chdir(cwd);
    await Promise.all([leave(), ...clients.map((client) => client.close())]);
    await rm(top, { recursive: true, force: true });
  }
}
