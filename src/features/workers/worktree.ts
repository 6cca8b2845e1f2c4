/** A worker's own checkout: its branch, its ports, and all that it needs to run. */
import { copyFile, mkdir, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import type { Options } from "../../mesh/options.js";
import { prepareConfigFolder } from "../../project/config-folder.js";
import { findGitDir, findProject } from "../../project/project.js";
import { readRecord, type WorktreeRecord, writeRecord } from "../../project/worktrees/record.js";
import { readGit } from "../../project/worktrees/repository.js";
import { runShell, setUpTree } from "../../project/worktrees/setup.js";
import { disk } from "../../storage/disk.js";
import { withLock } from "../../storage/lock/lock.js";
import { currentOwner } from "../../storage/owner.js";
import { resolveWorktreesFolder } from "../../storage/paths.js";
import { Serial } from "../../util/async.js";
import { errorText, ignore, tolerate } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { quoteWord } from "../../util/shell/quote.js";
import { pluralize, toOneLine } from "../../util/text.js";

/** Above the usual ports of development servers, and below those that the system hands out. */
const FIRST_PORT = 21_000;
const PORTS_EACH = 10;
const CHECKOUT_TIMEOUT_MS = 30 * 60_000;
const ADVICE = "Start the worker without `worktree`";

/** Git can fail if it reads another worktree's entry while that is half made. */
const additions = new Serial();

export interface Worktree {
  branch: string;
  /** The branch that it started from. Absent for a detached HEAD. */
  target?: string;
  port: number;
  top: string;
  /** The top of the parent's working tree. */
  source: string;
  /** The folder in this worktree that corresponds to the parent's directory. */
  directory: string;
  /** Records the worker's session. Until then the worktree cannot be pruned. */
  assign(sessionId: string, lands: boolean): Promise<void>;
  /** Removes a worktree that no worker has used. */
  discard(): Promise<void>;
}

async function git(cwd: string, ...args: string[]): Promise<string> {
  try {
    return (await readGit(cwd, args)).trim();
  } catch (cause) {
    throw new Error(toOneLine(errorText(cause), 300), { cause });
  }
}

/** A folder of links that ignores itself. One link would not match the pattern `node_modules/`, and so would land. */
async function linkPackages(folder: string, original: string): Promise<void> {
  await mkdir(folder);
  await writeFile(join(folder, ".gitignore"), "*\n");
  for (const name of await disk.list(original))
    await tolerate(symlink(join(original, name), join(folder, name)), "EEXIST");
}

/** A new checkout's `.opencode` has no packages, and OpenCode would wait to download them. Reuse the original's. */
async function preparePackages(folder: string, original: string): Promise<void> {
  const [names, installed] = await Promise.all([disk.list(folder), disk.list(original)]);
  if (names.length === 0) return;
  if (!names.includes("package.json")) return prepareConfigFolder(folder);
  if (!installed.includes("node_modules")) return;
  if (!names.includes("node_modules")) await linkPackages(join(folder, "node_modules"), join(original, "node_modules"));
  for (const name of ["package-lock.json", ".gitignore"])
    if (installed.includes(name) && !names.includes(name)) await copyFile(join(original, name), join(folder, name));
}

/** Writes the record with ports that no other worktree in `folder` has, of whatever repository. */
function recordWithPort(folder: string, gitDir: string, record: WorktreeRecord): Promise<number> {
  const readPort = async (name: string): Promise<number | undefined> => {
    const other = await findGitDir(join(folder, name));
    return other
      ? (await readRecord(other).catch(ignore("a damaged record gives its shell no port")))?.port
      : undefined;
  };
  return withLock(`${folder}.lock`, async () => {
    const taken = new Set(await Promise.all((await disk.list(folder)).map(readPort)));
    let port = FIRST_PORT;
    while (taken.has(port)) port += PORTS_EACH;
    await writeRecord(gitDir, { ...record, port });
    return port;
  });
}

/** The commit that a worktree would start from, and its branch. Rejects with advice if there is none. */
export async function findStart(from: string): Promise<{ commit: string; target?: string }> {
  if (!(await findProject(from)).git) throw new Error(`${from} is not in a git repository. ${ADVICE}.`);
  const commit = await git(from, "rev-parse", "--verify", "HEAD").catch((error: unknown) => {
    throw new Error(`there is no commit to branch from (${errorText(error)}). ${ADVICE}, or commit first.`);
  });
  return { commit, target: (await git(from, "branch", "--show-current")) || undefined };
}

/** Creates a branch at the commit that `from` is on, checks it out and sets it up. If that fails, nothing remains. */
export async function addWorktree(
  from: string,
  name: string,
  options: Options,
  signal: AbortSignal,
): Promise<Worktree> {
  const [{ root, worktree: source }, { commit, target }] = await Promise.all([findProject(from), findStart(from)]);
  const slug = `${name.toLowerCase().replaceAll(" ", "-")}-${nonce(4)}`;
  const branch = `peermesh/${slug}`;
  await mkdir(resolveWorktreesFolder(options), { recursive: true });
  const folder = await realpath(resolveWorktreesFolder(options));
  const top = join(folder, `${basename(root)}-${slug}`);
  if (await git(from, "for-each-ref", `refs/heads/${branch}`)) return addWorktree(from, name, options, signal);
  // Only this call has had the folder, so a force loses no work.
  await mkdir(top);
  const discard = async (): Promise<void> => {
    await rm(top, { recursive: true, force: true, maxRetries: 3 });
    await git(from, "worktree", "remove", "--force", "--force", top).catch(ignore("git may not have got that far"));
    await git(from, "-c", "core.hooksPath=/dev/null", "update-ref", "-d", `refs/heads/${branch}`);
  };
  try {
    // Git's lock protects the worktree from pruning until it has its record.
    const add = ["git", "worktree", "add", "--quiet", "--lock", "-b", branch, top, commit]
      .map((word) => quoteWord(word))
      .join(" ");
    const failure = await additions.run(() => runShell(add, source, { timeoutMs: CHECKOUT_TIMEOUT_MS, signal }));
    const gitDir = failure ? undefined : await findGitDir(top);
    if (!gitDir) {
      const cause = failure ? `it or one of its hooks ${failure.cause}` : "a hook has removed it";
      const output = failure?.output ? ` Its output ends:\n${failure.output}` : "";
      throw new Error(`git cannot make a worktree: ${cause}. ${ADVICE}, or fix that.${output}`);
    }
    const record = { worker: name, branch, target, source, start: commit };
    const port = await recordWithPort(folder, gitDir, { ...record, starter: await currentOwner() });
    await git(from, "worktree", "unlock", top);
    await setUpTree(source, top, options.worktreeSetup, { signal, env: { PEERMESH_PORT: String(port) } });
    const inner = relative(source, await realpath(from));
    const directory = join(top, inner);
    await mkdir(directory, { recursive: true });
    const steps = inner.split("/").filter(Boolean);
    for (let depth = 0; depth <= steps.length; depth++) {
      const config = join(...steps.slice(0, depth), ".opencode");
      await preparePackages(join(top, config), join(source, config));
    }
    const assign = (sessionId: string, lands: boolean): Promise<void> =>
      writeRecord(gitDir, { ...record, port, sessionId, lands });
    return { branch, target, port, top, source, directory, assign, discard };
  } catch (error) {
    await discard().catch((cause: unknown) => {
      throw new Error(`${errorText(error)}\n${top} and ${branch} cannot be removed: ${errorText(cause)}`, { cause });
    });
    throw error;
  }
}

/** Describes the branch and the uncommitted changes. Never rejects. */
export async function describeWorktree(directory: string): Promise<string> {
  try {
    const [branch, changes, { worktree }] = await Promise.all([
      git(directory, "branch", "--show-current"),
      git(directory, "--no-optional-locks", "status", "--porcelain", "--ignore-submodules=none"),
      findProject(directory),
    ]);
    const left = changes ? `${pluralize(changes.split("\n").length, "path")} not committed` : "nothing uncommitted";
    return `${branch ? `Branch ${branch}` : "Detached HEAD"}, in ${worktree}: ${left}.`;
  } catch (error) {
    return `Its worktree ${directory} cannot be read: ${errorText(error)}`;
  }
}

export async function wasStartedToLand(directory: string): Promise<boolean> {
  const read = async (): Promise<WorktreeRecord | undefined> => {
    const gitDir = await findGitDir((await findProject(directory)).worktree);
    return gitDir ? readRecord(gitDir) : undefined;
  };
  return (await read().catch(ignore("nothing lands then, and the report claims no landing")))?.lands === true;
}

/** For a worker whose landing order is not loaded. If it was started with one, its parent expects the work to land. */
export async function describeLostOrder(directory: string): Promise<string | undefined> {
  if (!(await wasStartedToLand(directory))) return undefined;
  return "Its work has not landed, because OpenCode restarted. Use land_work.";
}
