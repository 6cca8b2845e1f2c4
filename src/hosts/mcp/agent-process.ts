/** The process of the agent that a server or hook belongs to. Both are its children. */
import { ignore } from "../../util/errors.js";
import { describeProcess, readArguments } from "../../util/process/table.js";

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

async function hasArgument(pid: number, words: string[]): Promise<boolean> {
  const all = await readArguments(pid).catch(ignore("a process that is not visible has none"));
  return all?.some((word) => words.includes(word)) ?? false;
}

/** It runs the sessions of many terminals, with the environment of the first. */
export const isCodexDaemon = (pid: number): Promise<boolean> => hasArgument(pid, ["app-server"]);

/** It ends with its turn. */
export const isCodexExec = (pid: number): Promise<boolean> => hasArgument(pid, ["exec", "e"]);

/** A `codex` process that shows a session to its user. */
export const isCodexTerminal = async (pid: number): Promise<boolean> =>
  !(await hasArgument(pid, ["app-server", "exec", "e", "queue", "mcp-server", "sandbox"]));
