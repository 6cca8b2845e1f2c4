import { print, printJson, warn } from "../../api/cli-output.js";
import { toPeerInfos } from "../../mesh/client.js";
import { MeshNode } from "../../mesh/node.js";
import { readOptions } from "../../mesh/options.js";
import { toOneLine } from "../../util/text.js";

export async function list({ all = false, json }: { all?: boolean; json?: boolean }): Promise<void> {
  const report = (problem: string): void => warn(`peermesh: ${problem}`);
  const { options, problems } = readOptions({}, { ...process.env, PEERMESH_NAME: undefined });
  for (const problem of problems) report(problem);
  const { node, leave } = await MeshNode.join(options, report);
  const peers = toPeerInfos(await node.roster(options).finally(leave), all);
  if (json) return printJson(peers);
  if (peers.length === 0)
    return print(all ? "No peer has joined yet." : "No peer is online. Add --all to see offline ones.");
  const width = peers.reduce((widest, { name }) => Math.max(widest, name.length), 0);
  const rows = peers.map(
    ({ id, name, directory, state }) => `${name.padEnd(width)}  ${state.padEnd(10)}  ${id}  ${toOneLine(directory)}`,
  );
  await print(rows.join("\n"));
}
