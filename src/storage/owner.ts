/** Who holds a lock, an entry or a reservation, and the one rule for when that holder is provably dead. */

import { once } from "node:events";
import { readFile, readlink } from "node:fs/promises";
import { connect } from "node:net";
import { hostname, uptime } from "node:os";
import { z } from "zod";
import { errorCode, ignore, tolerate } from "../util/errors.js";
import { lazy } from "../util/lazy.js";
import { LINUX, readProcessState, runSystemTool, toToken } from "../util/process/table.js";
import { digest } from "../util/text.js";

/**
 * Identifies one process, even after its pid is reused. Each string except `socket` holds only letters, digits and `-`,
 * and is empty if the system does not provide it. Release 0.1.0 wrote none of the optional fields.
 */
export const owner = lazy(() =>
  z.object({
    pid: z.int().positive(),
    start: z.string(),
    boot: z.string(),
    namespace: z.string(),
    /** Stays the same when the machine restarts. */
    machine: z.string().optional(),
    /** A Unix socket that the process listens on for as long as the file exists. */
    socket: z.string().optional(),
    /** When it was last known to run, in milliseconds since 1970. */
    seenAt: z.number().optional(),
  }),
);
export type Owner = z.infer<typeof owner>;

const UNREADABLE_CODES = ["ENOENT", "EACCES", "EPERM"];

/** A machine's id is meant to stay private, and claims may lie in a shared folder. */
function hashMachine(...facts: string[]): string {
  return digest(16, "peermesh", ...facts);
}

async function identify(): Promise<Owner> {
  const { pid } = process;
  if (!LINUX) {
    // Only macOS has these two. An empty value proves nothing, so it is safe to go without.
    const [state, boot, hardware] = await Promise.all([
      tolerate(readProcessState(pid), ...UNREADABLE_CODES),
      runSystemTool("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid").catch(() => ""),
      runSystemTool("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice").catch(() => ""),
    ]);
    // A Mac's host name changes with the network that it is on.
    const machine = hashMachine(/"IOPlatformUUID" = "(.+)"/.exec(hardware)?.[1] ?? hostname());
    return { pid, start: state?.start ?? "", boot: toToken(boot), namespace: "", machine };
  }
  const [state, boot, namespace, self, machineId] = await Promise.all([
    tolerate(readProcessState(pid), ...UNREADABLE_CODES),
    tolerate(readFile("/proc/sys/kernel/random/boot_id", "latin1"), ...UNREADABLE_CODES),
    tolerate(readlink("/proc/self/ns/pid"), ...UNREADABLE_CODES),
    tolerate(readlink("/proc/self"), ...UNREADABLE_CODES),
    tolerate(readFile("/etc/machine-id", "latin1"), ...UNREADABLE_CODES, "EISDIR"),
  ]);
  // A /proc mounted for another pid namespace describes other processes under our numbers.
  const start = self === `${pid}` ? toToken(state?.start) : "";
  // Machines that were made from one image often have the same machine id.
  const machine = hashMachine(toToken(machineId), hostname());
  return { pid, start, boot: toToken(boot), namespace: toToken(namespace), machine };
}

let current: Promise<Owner> | undefined;
let ownSocket: string | undefined;

export async function currentOwner(): Promise<Owner> {
  current ??= identify().catch((error: unknown) => {
    current = undefined;
    throw error;
  });
  return { ...(await current), socket: ownSocket, seenAt: Date.now() };
}

/** Sets the socket that shows other pid namespaces whether we are alive. Unlink it before closing it. */
export function setOwnSocket(path: string | undefined): void {
  ownSocket = path;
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

/** Whether the socket's file exists and nobody listens on it. A stopped process still accepts connections. */
export function isRefused(path: string): Promise<boolean> {
  const socket = connect({ path });
  return once(socket, "connect")
    .then(
      () => false,
      (error: unknown) => errorCode(error) === "ECONNREFUSED",
    )
    .finally(() => socket.destroy());
}

function differ(a = "", b = ""): boolean {
  return a !== "" && b !== "" && a !== b;
}

/** Where an owner runs, as seen from this process. Its pid means something to us only if that is `here`. */
export async function locate(owner: Owner): Promise<"here" | "other namespace" | "other system"> {
  const self = await currentOwner();
  const knowsBoots = owner.boot !== "" && self.boot !== "";
  if (knowsBoots ? owner.boot !== self.boot : differ(owner.machine, self.machine)) return "other system";
  if (owner.namespace === self.namespace) return "here";
  return knowsBoots ? "other namespace" : "other system";
}

/**
 * Another boot id may be this machine before a restart, or a machine that runs now and shares the folder. A clone
 * can have our id and name, so the owner must also not have been seen since this machine started.
 */
function ranBeforeRestart(owner: Owner, self: Owner): boolean {
  if (!differ(owner.boot, self.boot) || differ(owner.machine, self.machine)) return false;
  return owner.seenAt !== undefined && owner.seenAt < Date.now() - uptime() * 1000;
}

/** True only on proof. A stopped process is alive, and so is one that we cannot see. */
export async function isDead(owner: Owner): Promise<boolean> {
  const [self, place] = await Promise.all([currentOwner(), locate(owner)]);
  // The socket of another kernel refuses us even while its process lives.
  if (place === "other system") return ranBeforeRestart(owner, self);
  if (place === "other namespace") return owner.socket ? isRefused(owner.socket) : false;
  if (owner.pid === self.pid) return differ(owner.start, self.start);
  if (isGone(owner.pid)) return true;
  if (self.start === "") return false;
  const state = await readProcessState(owner.pid, owner.start).catch(
    ignore("it has just ended or is hidden; isGone decides"),
  );
  return state ? state.ended || differ(owner.start, state.start) : isGone(owner.pid);
}

/** Whether a live owner is suspended, as by Ctrl-Z. False where we cannot see it. */
export async function isStopped(owner: Owner): Promise<boolean> {
  if ((await locate(owner)) !== "here") return false;
  const state = await readProcessState(owner.pid, owner.start).catch(ignore("a hidden process counts as running"));
  return state?.stopped ?? false;
}

/** Describes an owner for the user, and says so if its pid belongs to another container or machine. */
export async function describeOwner(owner: Owner): Promise<string> {
  const where = {
    here: "",
    "other namespace": " of another container or sandbox",
    "other system": " of another machine, VM or container",
  };
  return `${owner.pid}${where[await locate(owner)]}`;
}

/** Names a child of this process, so that others can tell when it has ended. */
export async function identifyChild(pid: number): Promise<Owner> {
  const [self, state] = await Promise.all([currentOwner(), readProcessState(pid)]);
  return { ...self, pid, start: self.start && (state?.start ?? ""), socket: undefined };
}
