import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { ignore } from "../errors.js";
import { nonce } from "../ids.js";

/** A program's descendants inherit this variable, which finds those that have left its session with `setsid`. */
export const MARK = "PEERMESH_JOB";

/** Finds the program's whole session, because `timeout` and job control create their own process groups. */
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
 * Reads the program's pid (`leader`), then commands. When we die, its input closes and it kills the program. It forgets
 * the pid once no process uses it, because the system may then reuse it. It checks twice before it exits, because one
 * check can miss a process that forks or execs at that moment.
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

/** Spawn options for a small helper program that the terminal's signals must not reach. */
export function getHelperOptions() {
  return { cwd: "/", env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` }, detached: true };
}

/** A helper process that ends a program and all its children, even if this process dies first. */
export class Watchdog {
  /** Resolves once nothing is left to watch. */
  readonly gone: Promise<void>;
  /** To be added to the program's environment. */
  readonly env: { [MARK]: string };
  readonly #process: ChildProcess;
  /** Callers that wait for a list of pids, oldest first. */
  readonly #askers: ((line: string) => void)[] = [];
  #isGone = false;

  constructor(mark = nonce()) {
    this.env = { [MARK]: mark };
    const script = (process.platform === "linux" ? FIND_IN_PROC : FIND_WITH_PS) + WATCH;
    const args = ["-c", script, "peermesh-watchdog", this.env[MARK]];
    this.#process = spawn("/bin/sh", args, { ...getHelperOptions(), stdio: ["pipe", "pipe", "ignore"] });
    const { stdin, stdout } = this.#process;
    stdin?.on("error", ignore("a write fails only after it has exited, which `gone` reports"));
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

  /** The first message must be the program's pid, or "none" to watch only the processes that have the mark. */
  send(word: number | "none" | "term" | "list" | "exited"): void {
    if (this.isAlive && this.#process.stdin?.writable) this.#process.stdin.write(`${word}\n`);
  }

  /** The pids of the processes that it watches now. Never rejects. */
  async listProcesses(): Promise<number[]> {
    if (!this.isAlive) return [];
    const line = new Promise<string>((resolve) => this.#askers.push(resolve));
    this.send("list");
    return [...new Set((await line).match(/\d+/g))].map(Number);
  }

  /** Makes it kill everything that it watches, and exit. */
  release(): void {
    if (this.isAlive) this.#process.stdin?.end();
  }
}
