import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { until } from "../support/scratch.js";

export const WITH_PYTHON = { skip: spawnSync("python3", ["--version"]).status !== 0 && "python3 is not installed" };

/** Prints the pids of a shell, its child, a child in a process group of its own, and one that ignores SIGTERM. */
export const FAMILY = `sleep 300 & a=$!; timeout 300 sleep 300 & b=$!; (trap '' TERM; exec sleep 300) & echo "pids $$ $a $b $!."; wait`;

export const pidsIn = (output: string) => /pids ([\d ]+)\./.exec(output)[1].split(" ").map(Number);

export function isAlive(pid: number) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return false;
  }
}

export const allEnded = (pids: number[]) => until(() => !pids.some(isAlive), `the processes ${pids} to end`);

/** A shell line that waits until the file is there. */
export const awaitFile = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;

export const residentMiB = (pid: number) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "latin1"))[1]) / 1024;
