/** Whole runs of `peermesh hook`, `list` and `send`, against a Node that starts and does nothing. */
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "opencode-peermesh/client";
import { CLI, homeEnv, launch } from "../support/cli.js";
import { STEP_EVENT } from "../support/hook-event.js";
import { mcp } from "../support/mcp.js";
import { median, type Row } from "./row.js";

const ROUNDS = 21;
const PEERS = 5;

interface Run {
  args: string[];
  input?: string;
  /** What it must print, so that a quick failure is not taken for speed. */
  prints: RegExp;
}

async function time(env: object, { args, input, prints }: Run): Promise<number> {
  const start = performance.now();
  const { code, stdout, stderr } = await launch([process.execPath, ...args], env, { input }).done;
  const ms = performance.now() - start;
  assert.deepEqual([code, stderr], [0, ""]);
  assert.match(stdout, prints);
  return ms;
}

async function compare(measure: string, atMost: number, env: object, run: Run): Promise<Row> {
  const rounds: { ours: number; base: number }[] = [];
  for (let round = 0; round <= ROUNDS; round++)
    rounds.push({ ours: await time(env, run), base: await time(env, { args: ["-e", "0"], prints: /^$/ }) });
  // The first round fills the caches of both sides.
  rounds.shift();
  const [ours, base] = [median(rounds.map(({ ours }) => ours)), median(rounds.map(({ base }) => base))];
  return { measure, ours, base, baseline: "`node -e 0`", unit: "ms", target: { atMost } };
}

export async function measure(): Promise<Row[]> {
  const env = homeEnv(await mkdtemp("/tmp/pm-"));
  const cleanups: (() => unknown)[] = [];
  try {
    for (let n = 0; n < PEERS; n++) {
      const peer = await join({ storageDir: env.PEERMESH_DIR, name: `peer${n}`, onMessage() {} });
      cleanups.push(() => peer.close());
    }
    const hook = { args: [CLI, "hook"], input: JSON.stringify({ ...STEP_EVENT, cwd: env.HOME }), prints: /^$/ };
    const send = { args: [CLI, "send", "peer0", "Hello"], prints: /^delivered/ };
    const rows = [
      await compare("`peermesh list`", 3, env, { args: [CLI, "list"], prints: /peer0/ }),
      await compare("`peermesh send`, to `delivered`", 3, env, send),
      await compare("`peermesh hook` of an agent with no server", 1.6, env, hook),
    ];
    // This process is the agent, since both the server and the hook are its children.
    await mcp({ after: (close) => cleanups.push(close as () => unknown) }, env);
    return [...rows, await compare("`peermesh hook` with no mail", 1.6, env, hook)];
  } finally {
    await Promise.all(cleanups.map((cleanup) => cleanup()));
    await rm(env.HOME, { recursive: true, force: true });
  }
}
