/** Other agents run only where they reach nothing but loopback, and where none of their daemons outlives the test. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { AGENTS_FOLDER, areInstalled } from "./programs.js";

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
const NAMESPACES = ["-Urnpf", "--mount-proc", "--kill-child"];
const PASSED_ON = ["NODE_TEST_CONTEXT", "PEERMESH_TEST_OPENCODE", "NO_COLOR"];

const readNetwork = () => readlinkSync("/proc/self/ns/net");

export const isIsolated = () => Boolean(process.env.OUTER_NETWORK) && process.env.OUTER_NETWORK !== readNetwork();

function findLack() {
  if (!areInstalled()) return "needs Claude Code, Codex CLI and Gemini CLI: run .ci/install-agents";
  const probe = spawnSync("unshare", [...NAMESPACES, "ip", "link", "set", "lo", "up"], { env: { PATH } });
  return probe.status !== 0 && "needs Linux user namespaces, unshare and ip";
}

/**
 * Starts the calling script again in network and pid namespaces of its own, and returns only there. Where that cannot
 * be done, it returns at once with the reason in `skip`. Call it before the first test, and pass the result to each.
 */
export async function isolate(): Promise<{ skip: string | false }> {
  if (isIsolated()) return { skip: false };
  const skip = findLack();
  if (skip) return { skip };
  const env = {
    ...Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]])),
    PATH,
    PEERMESH_TEST_AGENTS: AGENTS_FOLDER,
    OUTER_NETWORK: readNetwork(),
  };
  const script = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  // The shell stays as process 1, to reap orphans.
  const args = [...NAMESPACES, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh", ...script];
  const child = spawn("unshare", args, { env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill("SIGKILL"));
  process.exit((await once(child, "exit"))[0] ?? 1);
}
