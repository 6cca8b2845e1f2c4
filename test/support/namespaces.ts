/** Runs a program as if in a container, on another machine or after a restart, in real Linux namespaces. */
import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Place {
  /** A pid namespace of its own. */
  pids?: boolean;
  boot?: string;
  host?: string;
  machineId?: string;
  /** The machine has only just started. */
  restarted?: boolean;
}

const PROBE = ["-Urmupf", "--mount-proc", "mount", "--bind", "/etc/machine-id", "/proc/uptime"];

export const needsNamespaces = {
  skip: spawnSync("unshare", PROBE).status !== 0 && "needs Linux user namespaces, unshare and /etc/machine-id",
};

/** `command`, wrapped. `folder` takes the files that stand in for the system's. Killing the wrapper kills it too. */
export function inPlace(place: Place, folder: string, command: string[]): string[] {
  const own = mkdtempSync(join(folder, "place-"));
  const files = {
    "/proc/sys/kernel/random/boot_id": place.boot,
    "/etc/machine-id": place.machineId,
    "/proc/uptime": place.restarted ? "0.00 0.00" : undefined,
  };
  const steps = Object.entries(files).flatMap(([target, text], n) => {
    if (text === undefined) return [];
    writeFileSync(`${own}/${n}`, `${text}\n`);
    return `mount --bind ${own}/${n} ${target}`;
  });
  if (place.host) steps.push(`hostname ${place.host}`);
  const pids = place.pids ? ["-pf", "--mount-proc", "--kill-child"] : [];
  return ["unshare", "-Urmu", ...pids, "sh", "-ec", [...steps, 'exec "$@"'].join("\n"), "sh", ...command];
}
