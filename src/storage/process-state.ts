/** What the system says about a process of our own pid namespace. */
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";

interface ProcessState {
  start: string;
  ended: boolean;
  stopped: boolean;
}

export const LINUX = process.platform === "linux";
/** For this long, one run of `ps` answers for all the processes that it saw running. */
const PS_REUSE_MS = 1000;

export function token(text: string | undefined): string {
  return (text ?? "").replace(/[^A-Za-z0-9-]/g, "");
}

export async function run(program: string, ...args: string[]): Promise<string> {
  const { execFile } = await import("node:child_process");
  // Every process must spell a start time the same way.
  const { stdout } = await promisify(execFile)(program, args, { env: { LC_ALL: "C", TZ: "UTC" }, timeout: 5000 });
  return stdout.trim();
}

async function stateFromProc(pid: number): Promise<ProcessState> {
  const stat = await readFile(`/proc/${pid}/stat`, "latin1");
  // The program's name comes before these fields and may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, threads, start] = [fields[0], Number(fields[17]), fields[19]];
  // The main thread turns zombie first, while another may still be inside a write.
  return {
    start: token(start),
    ended: (state === "Z" || state === "X") && threads <= 1,
    stopped: state === "T" || state === "t",
  };
}

async function listProcesses(): Promise<Map<number, ProcessState>> {
  const lines = (await run("/bin/ps", "-A", "-o", "pid=", "-o", "state=", "-o", "lstart=")).split("\n");
  return new Map(
    lines.map((line) => {
      const [pid, state = "", ...start] = line.trim().split(/\s+/);
      const found = { start: token(start.join("-")), ended: state.startsWith("Z"), stopped: state.startsWith("T") };
      return [Number(pid), found];
    }),
  );
}

let lastListing: { at: number; states: Promise<Map<number, ProcessState>> } | undefined;

async function stateFromPs(pid: number, start?: string): Promise<ProcessState | undefined> {
  const reused = lastListing;
  if (reused && performance.now() - reused.at < PS_REUSE_MS) {
    // If that run failed, the one below tries again.
    const state = (await reused.states.catch(() => undefined))?.get(pid);
    // An old listing may confirm that a process lives. Only a new one may say that it does not.
    if (state && state.start === start && !state.ended) return state;
  }
  // A listing that began while we waited is new enough.
  if (!lastListing || lastListing === reused) lastListing = { at: performance.now(), states: listProcesses() };
  return (await lastListing.states).get(pid);
}

/** `start` is the start time that the caller expects. Rejects, or gives undefined, if the process cannot be seen. */
export const stateOf: (pid: number, start?: string) => Promise<ProcessState | undefined> = LINUX
  ? stateFromProc
  : stateFromPs;
