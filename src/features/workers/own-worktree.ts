/** The worker's worktree that this instance of the plugin runs in. */
import { dirname, join, relative, sep } from "node:path";
import type { FeatureEnv } from "../../api/feature.js";
import { findGitDir } from "../../project/project.js";
import { readRecord } from "../../project/worktrees/record.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { isBelow, resolveWorktreesFolder, tryRealpath } from "../../storage/paths.js";
import { Coalesced } from "../../util/async.js";

export interface OwnWorktree {
  variables: Record<string, string>;
  close(): void;
}

/** Calls `onRemoved` once the worktree is gone, whoever removed it. Undefined in any other directory. */
export async function followOwnWorktree(
  env: FeatureEnv,
  onRemoved: () => Promise<void>,
): Promise<OwnWorktree | undefined> {
  const folder = await tryRealpath(resolveWorktreesFolder(env.options));
  if (!isBelow(folder, env.directory)) return undefined;
  const top = join(folder, relative(folder, env.directory).split(sep)[0] ?? "");
  const check = new Coalesced(() =>
    env.guard("the worker of a removed worktree cannot be ended", async () => {
      if (await findGitDir(top)) return;
      watch.close();
      await onRemoved();
    }),
  );
  const watch = new FolderWatch((changed, name) => {
    if (name === null || [top, join(top, ".git")].includes(join(changed, name))) void check.request();
  }, env.report);
  watch.add(dirname(top));
  watch.add(top);
  const variables: Record<string, string> = {};
  await env.guard("this worktree has no PEERMESH_PORT", async () => {
    const gitDir = await findGitDir(top);
    const port = gitDir && (await readRecord(gitDir))?.port;
    if (port) variables.PEERMESH_PORT = String(port);
  });
  void check.request();
  return { variables, close: () => watch.close() };
}
