import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * The watchdog waits for its standard input to close, which happens when the program exits or when we die in any way,
 * and then kills its own process group. `exec` gives the program the group's id as its pid.
 */
const WATCHDOG = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

const EXIT_MS = 60_000;

export interface Guarded {
  pid: number;
  /** Standard output and error so far. */
  output(): string;
  running(): boolean;
  /** Signals the program, and resolves once it has exited. */
  end(signal: NodeJS.Signals): Promise<void>;
}

/** Starts a program in a process group of its own that cannot outlive this process. */
export async function spawnGuarded(command: string[], cwd: string, env: Record<string, string>): Promise<Guarded> {
  const child = spawn("/bin/sh", ["-c", WATCHDOG, "sh", ...command], { cwd, env, detached: true });
  const exited = new Promise((resolve) => child.once("exit", resolve));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
  }
  await once(child, "spawn");
  return {
    pid: child.pid as number,
    output: () => output,
    running: () => child.exitCode === null && child.signalCode === null,
    async end(signal) {
      child.kill(signal);
      const isLate = await Promise.race([exited.then(() => false), sleep(EXIT_MS, true, { ref: false })]);
      if (isLate) throw new Error(`${command[0]} still runs ${EXIT_MS} ms after ${signal}:\n${output.slice(-2000)}`);
    },
  };
}
