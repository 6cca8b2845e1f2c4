/** Importing and starting the plugin, against importing the five packages that it is required to use. */
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { binary } from "../support/opencode-setup.js";
import { median, type Row } from "./row.js";

const ROUNDS = 15;
const SCRIPT = fileURLToPath(new URL("start-process.mjs", import.meta.url));

interface Times {
  total: number;
  hostWaits: number;
  withSchemas: number;
}

async function startIn(runtime: string, program: string): Promise<Row[]> {
  const root = await mkdtemp("/tmp/pm-");
  const [directory, storageDir] = [join(root, "project"), join(root, "mesh")];
  // With BUN_BE_BUN, a program that Bun has compiled is Bun itself.
  const env = { PATH: process.env.PATH, HOME: root, BUN_BE_BUN: "1" };
  const run = async (side: string): Promise<Times> => {
    const args = [SCRIPT, side, directory, storageDir, "schemas"];
    return JSON.parse((await promisify(execFile)(program, args, { env, cwd: directory, timeout: 30_000 })).stdout);
  };
  try {
    await mkdir(directory);
    await mkdir(join(storageDir, "registry"), { recursive: true, mode: 0o700 });
    const rounds: { ours: Times; base: Times }[] = [];
    for (let round = 0; round <= ROUNDS; round++) rounds.push({ ours: await run("plugin"), base: await run("five") });
    // The first round fills the caches of both sides.
    rounds.shift();
    const base = median(rounds.map(({ base }) => base.total));
    const createRow = (measure: string, part: keyof Times, atMost?: number): Row => ({
      measure: `${measure}, ${runtime}`,
      ours: median(rounds.map(({ ours }) => ours[part])),
      base,
      baseline: "importing the five required packages",
      unit: "ms",
      target: atMost === undefined ? undefined : { atMost },
    });
    return [
      createRow("plugin import and start", "total", 1.5),
      createRow("the part that the host waits for", "hostWaits", 1.2),
      createRow("that part, and the tools' schemas for the first model request", "withSchemas"),
    ];
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

export async function measure(): Promise<Row[]> {
  return [...(await startIn("OpenCode's Bun", binary(1))), ...(await startIn("Node", process.execPath))];
}
