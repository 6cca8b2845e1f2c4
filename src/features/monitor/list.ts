import { basename } from "node:path";
import { print, printJson, warn } from "../../api/cli-output.js";
import { buildRows, formatAge, formatCost, formatTokens, type Row, selectPresent } from "../../api/rows.js";
import { MeshNode } from "../../mesh/node.js";
import { readOptions } from "../../mesh/options.js";
import { toPeerInfos } from "../../mesh/peer-info.js";
import { describeActivity } from "./activity.js";
import { readAllPresence } from "./presence.js";

/** For a pipe: one whole line for each peer. There is no heading, so each fact says what it is. */
function formatPlain(rows: readonly Row[], now: number): string[] {
  const width = rows.reduce((widest, { name }) => Math.max(widest, name.length), 0);
  return rows.map((row) => {
    const { name, state, since, parent, isWorker, todo, branch, usage, project } = row;
    const facts = [
      row.agent,
      since !== undefined && `for ${formatAge(since, now)}`,
      describeActivity(row, now),
      parent && `${isWorker ? "worker" : "subagent"} of ${parent}`,
      todo && `todo ${todo}`,
      branch && `branch ${branch}`,
      usage && `${formatTokens(usage)} tokens`,
      formatCost(usage),
      project && `in ${basename(project)}`,
    ];
    return [name.padEnd(width), state.padEnd(10), ...facts.filter(Boolean)].join("  ");
  });
}

export async function list({ all = false, json }: { all?: boolean; json?: boolean }): Promise<void> {
  const report = (problem: string): void => warn(`peermesh: ${problem}`);
  // Inside a session's shell, `PEERMESH_NAME` is that session's name.
  const { options, problems } = readOptions({}, { ...process.env, PEERMESH_NAME: undefined });
  for (const problem of problems) report(problem);
  const { node, leave } = await MeshNode.join(options, report);
  const peers = await node.roster(options).finally(leave);
  if (json) return printJson(toPeerInfos(peers, all));
  const shown = all ? peers : selectPresent(peers);
  if (shown.length === 0)
    return print(all ? "No peer has joined yet." : "No peer is online. Add --all to see offline ones.");
  const rows = buildRows(shown, await readAllPresence(selectPresent(peers)), peers);
  const { isTTY, columns } = process.stdout;
  const now = Date.now();
  const lines = isTTY
    ? (await import("./peer-table.js")).formatTable(rows, columns || 80, now)
    : formatPlain(rows, now);
  await print(lines.join("\n"));
}
