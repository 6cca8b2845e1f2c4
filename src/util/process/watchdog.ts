import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { nonce } from "../ids.js";

/** A program's descendants inherit this variable, which finds those that have left its session with `setsid`. */
const MARK = "PEERMESH_JOB";

/** It looks for the leader's whole session, since `timeout` and job control make process groups of their own. */
const FIND_IN_PROC = `
near() {
  for file in /proc/[0-9]*/stat; do
    read -r line <"$file" || continue
    set -- \${line##*) }
    [ "$4" = "$leader" ] && [ "$1" != Z ] && echo "\${line%% *}"
  done
}
marked() {
  for file in $(grep -lsF "${MARK}=$mark" /proc/[0-9]*/environ); do file=\${file%/*}; echo "\${file##*/}"; done
}`;

const FIND_WITH_PS = `
near() { ps ax -o pid= -o pgid= -o stat= | awk -v leader="$leader" '$2 == leader && $3 !~ /^Z/ { print $1 }'; }
marked() { ps axeww -o pid= -o command= | awk -v mark="$mark" 'index($0, "${MARK}=" mark) { print $1 }'; }`;

/**
 * Reads a leader's pid and then orders. Its input closes when we die in any way, and then it kills.
 * It forgets the leader's number once nobody has it, because from then on it may be given to a stranger.
 * It looks twice before it leaves, because one look can miss a process that forks or execs at that moment.
 */
const WATCH = `
mark=$1
read -r leader || exit
members() { near; marked; }
signal() { pids=$(members | sort -u); [ -n "$pids" ] && { kill -s "$1" $pids; :; }; }
remains() { [ -n "$(members)" ] || [ -n "$(members)" ]; }
linger() {
  while [ -n "$(near)" ]; do sleep 2; done
  leader=none
  kill -s USR1 $$
  while remains; do sleep 2; done
  kill -s KILL 0
}
trap leader=none USR1
trap '' PIPE
while before=$leader; read -r order || [ "$before" != "$leader" ]; do
  case $order in
    term) signal TERM ;;
    list) echo $(members) ;;
    exited) remains || exit; linger & ;;
  esac
done
[ "$leader" = none ] || kill -s KILL -- "-$leader"
for round in 1 2 3 4 5; do signal KILL || break; done
kill -s KILL 0`;

/** For a small system program that works beside a job, out of reach of the terminal's signals. */
export function helperOptions() {
  return { cwd: "/", env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` }, detached: true };
}

/** A process beside a program, which ends that program and all its children if this process does not live to. */
export class Watchdog {
  /** Resolves once nothing is left to watch. */
  readonly gone: Promise<void>;
  /** To be added to the program's environment. */
  readonly env = { [MARK]: nonce() };
  readonly #process: ChildProcess;
  /** Those who wait for a list of pids, in the order in which they asked. */
  readonly #askers: ((line: string) => void)[] = [];
  #isGone = false;

  constructor() {
    const script = (process.platform === "linux" ? FIND_IN_PROC : FIND_WITH_PS) + WATCH;
    const args = ["-c", script, "peermesh-watchdog", this.env[MARK]];
    this.#process = spawn("/bin/sh", args, { ...helperOptions(), stdio: ["pipe", "pipe", "ignore"] });
    const { stdin, stdout } = this.#process;
    // A write fails only if it has left, which `gone` reports.
    stdin?.on("error", () => {});
    if (stdout) createInterface(stdout).on("line", (line) => this.#askers.shift()?.(line));
    this.#process.unref();
    for (const stream of [stdin, stdout]) (stream as Partial<Socket> | null)?.unref?.();
    this.gone = new Promise((resolve) => {
      const leave = (): void => {
        this.#isGone = true;
        stdin?.destroy();
        for (const answer of this.#askers.splice(0)) answer("");
        resolve();
      };
      this.#process.on("error", leave).on("exit", leave);
    });
  }

  get isAlive(): boolean {
    return this.#process.pid !== undefined && !this.#isGone;
  }

  /** The first word is the leader's pid. */
  tell(word: number | "term" | "list" | "exited"): void {
    if (this.isAlive && this.#process.stdin?.writable) this.#process.stdin.write(`${word}\n`);
  }

  /** The pids of the processes that it watches now. Never rejects. */
  async listProcesses(): Promise<number[]> {
    if (!this.isAlive) return [];
    const line = new Promise<string>((resolve) => this.#askers.push(resolve));
    this.tell("list");
    return [...new Set((await line).match(/\d+/g))].map(Number);
  }

  /** Has it kill whatever it watches, and leave. */
  release(): void {
    if (this.isAlive) this.#process.stdin?.end();
  }
}
