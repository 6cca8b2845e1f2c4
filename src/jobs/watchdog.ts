import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";

/**
 * Reads a leader's pid and then orders. Its input closes when we die in any way, and then it kills.
 * With /proc it finds the leader's whole session, since `timeout` and job control make process groups of their own.
 * It leaves once nobody is left, because from then on the number may be given to a stranger.
 */
const SCRIPT = `
read -r leader || exit
signal() {
  [ -r /proc/$$/stat ] || { kill -s "$1" -- "-$leader"; return; }
  name=$1 none=1
  for file in /proc/[0-9]*/stat; do
    read -r line <"$file" || continue
    set -- \${line##*) }
    [ "$4" = "$leader" ] && [ "$1" != Z ] && kill -s "$name" "\${line%% *}" && none=0
  done
  return $none
}
while read -r order; do
  case $order in
    term) signal TERM ;;
    exited) signal 0 || exit; (while sleep 2 && signal 0; do :; done; kill -s KILL 0) & ;;
  esac
done
kill -s KILL -- "-$leader"
for round in 1 2 3 4 5; do signal KILL || break; done
kill -s KILL 0`;

/** A process beside a program, which ends that program and all its children if this process does not live to. */
export class Watchdog {
  /** Resolves once nothing is left to watch. */
  readonly gone: Promise<void>;
  readonly #process: ChildProcess;
  #isGone = false;

  constructor() {
    const env = { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` };
    const stdio: ["pipe", "ignore", "ignore"] = ["pipe", "ignore", "ignore"];
    this.#process = spawn("/bin/sh", ["-c", SCRIPT, "peermesh-watchdog"], { cwd: "/", env, detached: true, stdio });
    this.#process.stdin?.on("error", () => {});
    this.#process.unref();
    (this.#process.stdin as Partial<Socket> | null)?.unref?.();
    this.gone = new Promise((resolve) => {
      const leave = (): void => {
        this.#isGone = true;
        this.#process.stdin?.destroy();
        resolve();
      };
      this.#process.on("error", leave).on("exit", leave);
    });
  }

  get isAlive(): boolean {
    return this.#process.pid !== undefined && !this.#isGone;
  }

  /** The first word is the leader's pid. */
  tell(word: number | "term" | "exited"): void {
    if (this.isAlive && this.#process.stdin?.writable) this.#process.stdin.write(`${word}\n`);
  }

  /** Has it kill whatever it watches, and leave. */
  release(): void {
    if (this.isAlive) this.#process.stdin?.end();
  }
}
