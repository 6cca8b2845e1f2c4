import { print, printJson } from "../../api/cli-output.js";
import type { CliHost } from "../../api/feature.js";
import { Repository } from "../../project/worktrees/repository.js";
import { makePrintable, pluralize } from "../../util/text.js";
import { withMesh } from "./cli.js";
import { listWorktrees, pruneWorktrees, type WorktreeRow } from "./prune.js";

function formatRow({ worker, state, branch, target, path, ahead, uncommitted, landed, ...rest }: WorktreeRow): string {
  const name = `${worker}  ${branch ?? "detached HEAD"}`;
  const error = rest.error ? [`  error: ${rest.error}`] : [];
  if (rest.pruned) return [`${name}  pruned`, ...error].join("\n");
  const work = `${pluralize(ahead, "commit")} ahead, ${uncommitted.length} uncommitted`;
  const landing = landed ? `${uncommitted.length > 0 ? "its commits have " : ""}landed in ${target}` : "not landed";
  const keep = rest.keep ? [`  ${rest.pruned === false ? "kept" : "cannot be pruned"}: ${rest.keep}`] : [];
  return [`${name}  ${state}, ${work}, ${landing}`, `  ${path}`, ...keep, ...error].join("\n");
}

export async function runWorktrees(host: CliHost, { prune, json }: { prune?: boolean; json?: boolean }): Promise<void> {
  const rows = await withMesh(async ({ directory, listPeers, signal }) => {
    const survey = { repository: await Repository.open(directory), listPeers };
    return prune ? pruneWorktrees(survey, signal) : listWorktrees(survey);
  }, host);
  if (rows.some(({ error }) => error)) process.exitCode = 1;
  if (json) return printJson(rows);
  return print(makePrintable(rows.map(formatRow).join("\n")) || "No worker has a worktree.");
}
