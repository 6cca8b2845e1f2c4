import { print, printJson, warn } from "../../api/cli-output.js";
import { MeshNode } from "../../mesh/node.js";
import { readOptions } from "../../mesh/options.js";
import { findProject } from "../../project/project.js";
import { carryOut, checkOrder, formatOutcome } from "./actions.js";

export async function runStop(names: string[], flags: { all?: boolean; resume?: boolean; json?: boolean }) {
  const order = { ...flags, names };
  checkOrder(order);
  const report = (problem: string): void => warn(`peermesh: ${problem}`);
  const { options: given, problems } = readOptions({}, { ...process.env, PEERMESH_NAME: undefined });
  for (const problem of problems) report(problem);
  // A project is on this machine, so stopping it does not wait for a NATS server.
  const options = names.length > 0 ? given : { ...given, nats: undefined };
  const { root: project } = await findProject(process.cwd());
  const { node, leave } = await MeshNode.join(options, report);
  const outcome = await carryOut(order, { node, options, project }).finally(leave);
  if (!outcome.success) process.exitCode = 1;
  await (flags.json ? printJson(outcome) : print(formatOutcome(outcome, "peermesh stop")));
}
