import { readFile, readlink } from "node:fs/promises";
import { promisify } from "node:util";
import { errorCode, tolerate } from "./errors.js";

/**
 * Names one process for all time, which a pid alone does not. Each text holds only letters, digits and `-`,
 * and is empty where the system does not tell.
 */
export interface Owner {
  pid: number;
  start: string;
  boot: string;
  namespace: string;
}

interface ProcessState {
  start: string;
  ended: boolean;
  stopped: boolean;
}

const LINUX = process.platform === "linux";
const HIDDEN = ["ENOENT", "EACCES", "EPERM"];

function token(text: string | undefined): string {
  return (text ?? "").replace(/[^A-Za-z0-9-]/g, "");
}

async function run(program: string, ...args: string[]): Promise<string> {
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

async function stateFromPs(pid: number): Promise<ProcessState> {
  const [state = "", ...start] = (await run("/bin/ps", "-o", "state=", "-o", "lstart=", "-p", `${pid}`)).split(/\s+/);
  return { start: token(start.join("-")), ended: state.startsWith("Z"), stopped: state.startsWith("T") };
}

const stateOf = LINUX ? stateFromProc : stateFromPs;

async function identify(): Promise<Owner> {
  const { pid } = process;
  if (!LINUX) {
    const [state, boot] = await Promise.all([
      tolerate(stateOf(pid), ...HIDDEN),
      run("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid").catch(() => ""),
    ]);
    return { pid, start: state?.start ?? "", boot: token(boot), namespace: "" };
  }
  const [state, boot, namespace, self] = await Promise.all([
    tolerate(stateOf(pid), ...HIDDEN),
    tolerate(readFile("/proc/sys/kernel/random/boot_id", "latin1"), ...HIDDEN),
    tolerate(readlink("/proc/self/ns/pid"), ...HIDDEN),
    tolerate(readlink("/proc/self"), ...HIDDEN),
  ]);
  // A /proc mounted for another pid namespace describes other processes under our numbers.
  const start = self === `${pid}` ? token(state?.start) : "";
  return { pid, start, boot: token(boot), namespace: token(namespace) };
}

let current: Promise<Owner> | undefined;

export function currentOwner(): Promise<Owner> {
  current ??= identify().catch((error: unknown) => {
    current = undefined;
    throw error;
  });
  return current;
}

function isGone(pid: number): boolean {
  // To kill(), zero and below mean groups of processes.
  if (!Number.isInteger(pid) || pid <= 0) return true;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}

function differ(a: string, b: string): boolean {
  return a !== "" && b !== "" && a !== b;
}

/** True only on proof. A stopped process is alive, and so is one that we cannot see. */
export async function isDead(owner: Owner): Promise<boolean> {
  const self = await currentOwner();
  if (differ(owner.boot, self.boot)) return true;
  if (owner.namespace !== self.namespace) return false;
  if (owner.pid === self.pid) return differ(owner.start, self.start);
  if (isGone(owner.pid)) return true;
  if (self.start === "") return false;
  const state = await stateOf(owner.pid).catch(() => undefined);
  return state ? state.ended || differ(owner.start, state.start) : isGone(owner.pid);
}

/** Whether a live owner is suspended, as by Ctrl-Z. False where we cannot see it. */
export async function isStopped(owner: Owner): Promise<boolean> {
  if (owner.namespace !== (await currentOwner()).namespace) return false;
  return (await stateOf(owner.pid).catch(() => undefined))?.stopped ?? false;
}
