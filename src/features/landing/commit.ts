/** Makes the merge commit as `git merge` would: with the user's signature and hooks. */
import { constants } from "node:fs";
import { access, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Queue } from "../../project/worktrees/queue.js";
import { type Repository, readGit } from "../../project/worktrees/repository.js";
import { expandHome } from "../../storage/paths.js";
import { errorText } from "../../util/errors.js";
import { quoteWord } from "../../util/shell/quote.js";
import type { Check } from "./check.js";

const SETTINGS = "^(commit\\.gpgsign|merge\\.ff|core\\.hookspath)$";

/** Each hook that gets the message's file, with its further arguments. */
const MESSAGE_HOOKS = { "prepare-commit-msg": ["merge"], "commit-msg": [] };
const RUN_HOOK = 'name=$1; shift; GIT_EDITOR=: exec git hook run "$name" -- "$@"';

export interface MergePlan {
  branch: string;
  target: string;
  /** The commits of the target and the branch, and the tree of their merge. */
  old: string;
  tip: string;
  tree: string;
  /** The user's checkout, whose config and hooks apply. */
  source: string;
  settings: Map<string, string>;
}

export async function readSettings(checkout: string): Promise<Map<string, string>> {
  const args = ["config", "-z", "--type=bool-or-str", "--get-regexp", SETTINGS];
  const rows = (await readGit(checkout, args, { tolerate: [1] })).split("\0");
  return new Map(rows.map((row) => row.split("\n") as [string, string]));
}

function hasHook(folder: string, name: string): Promise<boolean> {
  return access(join(folder, name), constants.X_OK).then(
    () => true,
    // Git, too, skips a hook that it cannot run.
    () => false,
  );
}

/** These hooks run in the user's checkout, where the tools that they call are installed. */
async function writeMessage(queue: Queue, { branch, target, source }: MergePlan, hooks: string): Promise<string> {
  const file = join(queue.folder, "MERGE_MSG");
  let message = `Merge branch '${branch}' into ${target}\n`;
  for (const [name, args] of Object.entries(MESSAGE_HOOKS)) {
    if (!(await hasHook(hooks, name))) continue;
    await writeFile(file, message);
    await queue.step(source, RUN_HOOK, name, file, ...args).catch((cause: unknown) => {
      throw new Error(`the ${name} hook refused the merge commit: ${errorText(cause)}`, { cause });
    });
    message = await readFile(file, "utf8");
  }
  return message;
}

/** The hook expects the merge to be staged, but not committed. */
function buildHookCheck(hooks: string, old: string): Check {
  const stage = `git -c core.hooksPath=/dev/null update-ref --no-deref HEAD ${old}`;
  const run = `git -c ${quoteWord(`core.hooksPath=${hooks}`)} hook run pre-merge-commit`;
  return { name: "git hook run pre-merge-commit", command: `${stage} && ${run}` };
}

/**
 * A merge commit, so that the target's first parents have all passed the check. `merge.ff=only` avoids it if it can.
 * `hook` has yet to pass in the check's tree.
 */
export async function commitMerge(
  repository: Repository,
  queue: Queue,
  plan: MergePlan,
): Promise<{ commit: string; hook?: Check }> {
  const { old, tip, tree, source, settings } = plan;
  if (settings.get("merge.ff") === "only" && (await repository.isAncestor(old, tip))) return { commit: tip };
  const hooks = resolve(source, expandHome(settings.get("core.hookspath") ?? join(repository.commonDir, "hooks")));
  const signing = settings.get("commit.gpgsign") === "true" ? ["-S"] : [];
  const input = await writeMessage(queue, plan, hooks);
  const commit = await readGit(source, ["commit-tree", ...signing, "-p", old, "-p", tip, tree], { input });
  return { commit, hook: (await hasHook(hooks, "pre-merge-commit")) ? buildHookCheck(hooks, old) : undefined };
}
