/** What it costs to supervise: an idle `peermesh watch`, and the tools' schemas in every request. Needs Linux. */
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, launch } from "../support/cli.js";
import { agent, client } from "../support/mesh.js";
import { openWatch } from "../support/stuck-team.js";
import { standIn } from "../support/tools.js";
import { World } from "../support/world.js";
import type { Row } from "./row.js";

const PEERS = 200;
/** Node collects the garbage of its start once more when it has been idle for a while, which can be over a minute. */
const SETTLE_MS = 120_000;
const IDLE_MS = 30_000;
const SCHEMA_LIMIT = 9000;

/** Of all its threads, in milliseconds. */
function readCpu(pid: number): number {
  const read = (task: string) => Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + read(task) / 1e6, 0);
}

async function measureIdle(world: World): Promise<Row> {
  const cwd = await world.project("crowd");
  const home = process.cwd();
  process.chdir(cwd);
  for (let n = 1; n < PEERS; n++) await client(world);
  process.chdir(home);
  const listener = launch([process.execPath, CLI, "listen", "--as", "listener"], world.env, { cwd });
  world.onClose(() => listener.child.kill("SIGKILL"));
  const terminal = openWatch(world, cwd, 200, 50);
  await terminal.waitFor(`${PEERS} peers`);
  await sleep(SETTLE_MS);
  const pids = [terminal.pid, listener.child.pid];
  const [before, written] = [pids.map(readCpu), terminal.output().length];
  await sleep(IDLE_MS);
  const [ours, base] = pids.map((pid, n) => ((readCpu(pid) - before[n]) * 60_000) / IDLE_MS);
  return {
    measure: `CPU of an idle \`watch\` with ${PEERS} peers`,
    ours,
    base,
    baseline: "an idle `peermesh listen`",
    unit: "ms a minute",
    note: `it wrote ${terminal.output().length - written} characters to its terminal meanwhile`,
  };
}

async function measureSchemas(world: World): Promise<Row> {
  const host = await world.host("schemas");
  const plugin = await standIn({ directory: host.directory, options: { storageDir: `${world.root}/other` } });
  const names = Object.keys(plugin.hooks.tool);
  await plugin.close();
  const { session } = await agent(host);
  const tools = world.model.listRequests(session)[0].tools.filter(({ name }) => names.includes(name));
  await host.stop();
  return {
    measure: `schemas of the ${tools.length} default tools in a request`,
    ours: Buffer.byteLength(JSON.stringify(tools.map((tool) => ({ type: "function", function: tool })))),
    base: SCHEMA_LIMIT,
    baseline: "the limit",
    unit: "bytes",
    target: { atMost: 1 },
  };
}

export async function measure(): Promise<Row[]> {
  const world = await World.create();
  try {
    return [await measureSchemas(world), await measureIdle(world)];
  } finally {
    await world.close();
  }
}
