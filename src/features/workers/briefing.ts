/** What a worker is told before its task. */
import { lstat, mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { listDirty, readGitFields } from "../../project/worktrees/repository.js";
import type { Session } from "../../sessions/session.js";
import { ignore, tolerate } from "../../util/errors.js";
import { formatPaths } from "../landing/result.js";
import { isOpen, StateFolder, TodoList } from "../state/actions.js";
import { readApprovedPlan } from "../state/approved-plans.js";
import type { Worktree } from "./worktree.js";

const PLAN_FOLDER = ".approved-plan";
const MAX_PLANS = 5;
/** Our own state and the host's packages are not the worker's concern. */
const CONFIG_FOLDER = /(^|\/)\.opencode\//;

/** A folder that git does not see, so that it never lands. */
async function makePlanFolder(directory: string): Promise<string> {
  const wanted = join(directory, PLAN_FOLDER);
  const made = mkdir(wanted).then(() => wanted);
  const folder = (await tolerate(made, "EEXIST")) ?? (await mkdtemp(`${wanted}-`));
  await writeFile(join(folder, ".gitignore"), "*\n");
  return folder;
}

/** Copies each plan that has open todos into the worktree, and says where it is. */
async function providePlans({ source, directory }: Worktree): Promise<string[]> {
  const state = await StateFolder.of(source);
  const list = await TodoList.read(state).catch(ignore("taskTodos tells the worker what is wrong with the board"));
  const fields = new Set(list?.todos.filter(isOpen).map(({ plan }) => String(plan)));
  const plans = await Promise.all([...fields].map((field) => readApprovedPlan(state, field)));
  const lines: string[] = [];
  for (const { file, text } of plans.flatMap((plan) => plan ?? []).slice(-MAX_PLANS)) {
    const intro = `The approved plan, which the board calls ${formatPaths([file])},`;
    if (text === undefined) {
      lines.push(`${intro} is in your parent's folder. Ask for it if you need it.`);
      continue;
    }
    const path = join(await makePlanFolder(directory), basename(file).replace(/^\.+/, "") || "plan.md");
    await writeFile(path, text);
    lines.push(`${intro} is in ${formatPaths([relative(directory, path)])}. Read it first.`);
  }
  return lines;
}

async function describeLeftOut({ source, top }: Worktree): Promise<string[]> {
  const [dirty, ignored] = await Promise.all([
    listDirty(source),
    readGitFields(source, ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]),
  ]);
  const changed = dirty.map(({ path }) => path).filter((path) => !CONFIG_FOLDER.test(path));
  const missing: string[] = [];
  // Folders come first, because they hold the dependencies and only the first paths are named.
  for (const path of ignored.sort((a, b) => Number(b.endsWith("/")) - Number(a.endsWith("/"))))
    if (!CONFIG_FOLDER.test(path) && !(await tolerate(lstat(join(top, path)), "ENOENT", "ENOTDIR"))) missing.push(path);
  const lines: string[] = [];
  if (changed.length > 0) lines.push(`You do not have your parent's uncommitted changes in ${formatPaths(changed)}.`);
  if (missing.length > 0)
    lines.push(`You do not have these ignored files: ${formatPaths(missing)}. Install the dependencies that you need.`);
  return lines;
}

function describeLanding({ target }: Worktree, lands: boolean): string {
  const merged = `merged into ${target ?? "its own branch"} if the project's check passes on the merge`;
  const how = lands
    ? `When your turn ends, your work is ${merged}. A conflict or a failed check comes back to you.`
    : `Your parent can then have it ${merged}.`;
  return `Commit your work there. ${how} Do not merge into that branch or push yourself.`;
}

export async function prepareBriefing(
  name: string,
  parent: Session,
  tree: Worktree | undefined,
  lands: boolean,
): Promise<string> {
  const intro = `You are "${name}", a worker of "${parent.localPeer.name}" (${parent.id}). Your last answer goes there by itself, as your report. To ask something first, use send_message with wait_seconds.`;
  if (!tree) return intro;
  const [leftOut, plans] = await Promise.all([describeLeftOut(tree), providePlans(tree)]);
  return [
    intro,
    `You have a git worktree of your own, ${formatPaths([tree.top])}, on branch ${tree.branch}. ${describeLanding(tree, lands)}`,
    ...leftOut,
    ...plans,
    `For a server, use the ten ports from $PEERMESH_PORT (${tree.port}).`,
  ].join("\n");
}
