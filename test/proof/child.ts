import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { JoinOptions } from "../../src/client.js";

export type Child = ReturnType<typeof startChild>;

/** One run of peer.mjs. `fileBlocks` limits the size of every file that it writes, in blocks of 512 bytes. */
export function startChild(options: JoinOptions & { log: string }, fileBlocks?: number) {
  const limit = fileBlocks ? ["sh", "-c", `ulimit -f ${fileBlocks}; exec "$@"`, "sh"] : [];
  const program = fileURLToPath(new URL("peer.mjs", import.meta.url));
  const [command, ...args] = [...limit, process.execPath, program, JSON.stringify(options)];
  const running = spawn(command, args, { env: { PATH: process.env.PATH }, stdio: ["ignore", "ignore", "pipe", "ipc"] });
  let errors = "";
  let killed = false;
  running.stderr.on("data", (text) => {
    errors += text;
  });
  const ended = new Promise<undefined>((resolve, reject) => {
    running.once("close", (code, signal) => {
      if (killed && signal === "SIGKILL") resolve(undefined);
      else reject(new Error(`${options.name} ended by itself (${code ?? signal}):\n${errors}`));
    });
  });
  const answers = new Map<number, (value: never) => void>();
  let calls = 0;
  running.on("message", (message) => Array.isArray(message) && answers.get(message[0])?.(message[1] as never));
  return {
    /** The package is loaded, and `join` is about to run. */
    loaded: Promise.race([new Promise((resolve) => running.once("message", resolve)), ended]),
    /** Gives undefined if the process is killed before it answers. */
    call<T>(method: string, ...args: unknown[]) {
      const answer = new Promise<T>((resolve) => answers.set(++calls, resolve));
      running.send([calls, method, args], () => {});
      return Promise.race([answer, ended]);
    },
    got: (): { id: string; from: string; text: string }[] =>
      (existsSync(options.log) ? readFileSync(options.log, "utf8") : "")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    errors: () => errors,
    signal: (signal: NodeJS.Signals) => running.kill(signal),
    kill() {
      killed = true;
      running.kill("SIGKILL");
      return ended;
    },
  };
}
