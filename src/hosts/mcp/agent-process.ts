/** Finds the agent that a server or hook belongs to. MCP names no session, but both are children of the agent. */
import { ignore } from "../../util/errors.js";
import { describeProcess } from "../../util/process/table.js";

/** Shells and launchers that run between an agent and its command. */
const LAUNCHER = /^-?((ba|da|z|k|a|c|tc|fi)?sh|busybox|nu|pwsh|env|timeout|np[mx]|pnp[mx]|yarn|bunx|volta-shim)( |$)/;

/** The nearest ancestor that is not a launcher. A higher one would not do: two agents may share a terminal. */
export async function findAgentPid(): Promise<number> {
  let pid = process.ppid;
  for (;;) {
    const found = await describeProcess(pid).catch(ignore("the search ends at a process that is not visible"));
    if (!found || !(found.parent >= 1) || !LAUNCHER.test(found.program)) return pid;
    pid = found.parent;
  }
}
