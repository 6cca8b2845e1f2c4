import { spawnSync } from "node:child_process";
import { isAlive, residentMiB } from "../../support/inspect.js";
import { until } from "../../support/scratch.js";

export const WITH_PYTHON = { skip: spawnSync("python3", ["--version"]).status !== 0 && "python3 is not installed" };

/** Prints the pids of a shell, its child, a child in a process group of its own, and one that ignores SIGTERM. */
export const FAMILY = `sleep 300 & a=$!; timeout 300 sleep 300 & b=$!; (trap '' TERM; exec sleep 300) & echo "pids $$ $a $b $!."; wait`;

export const pidsIn = (output: string) => /pids ([\d ]+)\./.exec(output)[1].split(" ").map(Number);

export { isAlive, residentMiB };

export const allEnded = (pids: number[]) => until(() => !pids.some(isAlive), `the processes ${pids} to end`);

/** A shell line that waits until the file is there. */
export const awaitFile = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;
