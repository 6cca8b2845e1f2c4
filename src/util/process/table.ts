/** Reads the system's process table: /proc on Linux, `ps` elsewhere. It covers our own pid namespace only. */
import { readdir, readFile } from "node:fs/promises";
import { basename } from "node:path";
import { promisify } from "node:util";
import { ignore } from "../errors.js";

interface ProcessState {
  parent: number;
  /** The start time, in a form that is only good for comparing. */
  start: string;
  ended: boolean;
  stopped: boolean;
  /** Known only on Linux. */
  program?: string;
}

export const LINUX = process.platform === "linux";
/** For this long, the output of one `ps` run is reused for the processes that it saw running. */
const PS_REUSE_MS = 1000;

export function toToken(text: string | undefined): string {
  return (text ?? "").replace(/[^A-Za-z0-9-]/g, "");
}

export async function runSystemTool(program: string, ...args: string[]): Promise<string> {
  const { execFile } = await import("node:child_process");
  // A fixed locale and time zone make all our processes format a start time the same way.
  const { stdout } = await promisify(execFile)(program, args, { env: { LC_ALL: "C", TZ: "UTC" }, timeout: 5000 });
  return stdout.trim();
}

async function readFromProc(pid: number): Promise<ProcessState & { program: string }> {
  const stat = await readFile(`/proc/${pid}/stat`, "latin1");
  // The program's name comes before the other fields and may itself contain spaces and brackets.
  const nameEnd = stat.lastIndexOf(")");
  const fields = stat.slice(nameEnd + 2).split(" ");
  const [state, threads] = [fields[0], Number(fields[17])];
  return {
    program: stat.slice(stat.indexOf("(") + 1, nameEnd),
    parent: Number(fields[1]),
    start: toToken(fields[19]),
    // The main thread becomes a zombie first, while another thread may still be writing.
    ended: (state === "Z" || state === "X") && threads <= 1,
    stopped: state === "T" || state === "t",
  };
}

async function listProcesses(): Promise<Map<number, ProcessState>> {
  const table = new Map<number, ProcessState>();
  if (LINUX) {
    for (const pid of (await readdir("/proc")).map(Number).filter(Number.isInteger))
      await readFromProc(pid).then((state) => table.set(pid, state), ignore("it has just ended, or is not ours"));
    return table;
  }
  const output = await runSystemTool("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "lstart=");
  for (const line of output.split("\n")) {
    const [pid, parent, state = "", ...start] = line.trim().split(/\s+/);
    const [ended, stopped] = [state.startsWith("Z"), state.startsWith("T")];
    table.set(Number(pid), { parent: Number(parent), start: toToken(start.join("-")), ended, stopped });
  }
  return table;
}

let lastListing: { at: number; states: Promise<Map<number, ProcessState>> } | undefined;

/** `start` is the start time that the caller expects. Rejects, or returns undefined, if the process is not visible. */
export async function readProcessState(pid: number, start?: string): Promise<ProcessState | undefined> {
  if (LINUX) return readFromProc(pid);
  const reused = lastListing;
  if (reused && performance.now() - reused.at < PS_REUSE_MS) {
    const state = (await reused.states.catch(ignore("ps is run again below")))?.get(pid);
    // An old listing may confirm that a process is alive. Only a new one may say that it is not.
    if (state && state.start === start && !state.ended) return state;
  }
  // A listing that began while we waited is new enough.
  if (!lastListing || lastListing === reused) lastListing = { at: performance.now(), states: listProcesses() };
  return (await lastListing.states).get(pid);
}

/** The name of a process's program, and the pid of its parent. Rejects if the process is not visible. */
export async function describeProcess(pid: number): Promise<{ program: string; parent: number }> {
  if (LINUX) return readFromProc(pid);
  const output = await runSystemTool("/bin/ps", "-o", "ppid=,comm=", "-p", `${pid}`);
  const [, parent, path = ""] = /^(\d+)\s+(.*)/.exec(output) ?? [];
  return { program: path.startsWith("/") ? basename(path) : path, parent: Number(parent) };
}

/** The processes that run a program of this name. Empty if the table cannot be read. */
export async function findProcesses(name: string): Promise<number[]> {
  if (LINUX) {
    const table = (await listProcesses().catch(ignore("the result is then empty"))) ?? [];
    return [...table].flatMap(([pid, { program }]) => (program === name ? pid : []));
  }
  const output = await runSystemTool("/bin/ps", "-A", "-o", "pid=,comm=").catch(ignore("the result is then empty"));
  const rows = [...(output ?? "").matchAll(/^\s*(\d+)\s+(.*)/gm)];
  return rows.flatMap(([, pid, path = ""]) => (basename(path) === name ? Number(pid) : []));
}

/** Rejects if the process is not visible. Outside Linux, an argument with spaces comes in pieces. */
export async function readArguments(pid: number): Promise<string[]> {
  if (LINUX) return (await readFile(`/proc/${pid}/cmdline`, "utf8")).split("\0").slice(1);
  return (await runSystemTool("/bin/ps", "-ww", "-o", "args=", "-p", `${pid}`)).split(" ").slice(1);
}

/** A negative `pid` means a process group. */
export function trySignal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended by itself.
  }
}

/** The processes that `pid` has started, at any depth. Empty if the table cannot be read. */
export async function listDescendants(pid: number | undefined): Promise<number[]> {
  const table = (await listProcesses().catch(ignore("the result is then empty"))) ?? [];
  const found = new Set(pid ? [pid] : []);
  for (const known of found) for (const [id, { parent }] of table) if (parent === known) found.add(id);
  return [...found].slice(1);
}
