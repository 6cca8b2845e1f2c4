import { checkAgentCli } from "../../api/agent-cli.js";
import type { WorkerCli } from "../../sessions/child-sessions.js";
import { findProgram } from "../../util/process/find-program.js";

/** Throws with the way out if the CLI is missing, too old or not logged in. */
export async function checkPrograms(cli: WorkerCli, directory: string): Promise<void> {
  const { fault } = await checkAgentCli(cli, directory);
  if (fault) throw new Error(`${fault.text}. ${fault.fix}`);
  await findPrograms(cli);
}

/** The paths of a CLI, and of the Node.js that runs its relay. Throws with the way out if either is missing. */
export async function findPrograms(cli: WorkerCli): Promise<{ program: string; node: string }> {
  const [program, node] = await Promise.all([findProgram([cli]), findProgram(["node"])]);
  if (!program) throw new Error(`"${cli}" is not on OpenCode's PATH. Install it, or leave out \`cli\`.`);
  if (!node) throw new Error(`"node" is not on OpenCode's PATH, and a ${cli} worker needs it. Install Node.js.`);
  return { program, node };
}
