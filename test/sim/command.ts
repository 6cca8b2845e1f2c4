import { execFile } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Summary } from "./run.js";

export const repo = fileURLToPath(new URL("../..", import.meta.url));

/** Runs the command of the tree at `root` in a process of its own, where the test runner does not track every promise. */
export function simulation(args: string[], root = repo): Promise<{ failed: boolean; output: string }> {
  const command = ["--import", "tsx", join(root, "test/sim/run.ts"), ...args];
  return new Promise((resolve, reject) => {
    execFile(process.execPath, command, { cwd: repo, timeout: 600_000, maxBuffer: 2 ** 26 }, (error, output) =>
      error && !output ? reject(error) : resolve({ failed: error !== null, output }),
    );
  });
}

export async function readSummary(args: string[], root = repo): Promise<Summary> {
  return JSON.parse((await simulation([...args, "--json"], root)).output);
}
