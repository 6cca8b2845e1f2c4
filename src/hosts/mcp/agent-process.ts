/** Which agent a server or a hook belongs to. Nothing in MCP names the session, but both are children of one process. */
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { promisify } from "node:util";

/** Programs that only stand between an agent and the command that it was told to run. */
const GO_BETWEEN = /^-?((ba|da|z|k|a|c|tc|fi)?sh|busybox|nu|pwsh|env|timeout|np[mx]|pnp[mx]|yarn|bunx|volta-shim)( |$)/;

async function describe(pid: number): Promise<{ program: string; parent: number }> {
  if (process.platform === "linux") {
    const stat = await readFile(`/proc/${pid}/stat`, "latin1");
    const end = stat.lastIndexOf(")");
    return { program: stat.slice(stat.indexOf("(") + 1, end), parent: Number(stat.slice(end + 2).split(" ")[1]) };
  }
  const { execFile } = await import("node:child_process");
  const { stdout } = await promisify(execFile)("/bin/ps", ["-o", "ppid=,comm=", "-p", `${pid}`], { timeout: 5000 });
  const [, parent, path = ""] = /^\s*(\d+)\s+(.*)/.exec(stdout) ?? [];
  return { program: path.startsWith("/") ? basename(path) : path, parent: Number(parent) };
}

/** The nearest ancestor that is no go-between. A further one would not do: two agents may share a terminal. */
export async function agentPid(): Promise<number> {
  let pid = process.ppid;
  for (;;) {
    const found = await describe(pid).catch(() => undefined);
    if (!found || !(found.parent >= 1) || !GO_BETWEEN.test(found.program)) return pid;
    pid = found.parent;
  }
}
