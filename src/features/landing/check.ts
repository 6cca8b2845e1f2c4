/** Runs the check on a merge, in a tree of our own that is kept from one landing to the next. */
import { access, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { findGitDir } from "../../project/project.js";
import { listChanges } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import { type Repository, readGitFields } from "../../project/worktrees/repository.js";
import { runShell, type ShellFailure, type ShellRun, setUpTree } from "../../project/worktrees/setup.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { settlesWithin } from "../../util/async.js";
import { errorText, succeeds } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { MARK, Watchdog } from "../../util/process/watchdog.js";
import { quoteWord } from "../../util/shell/quote.js";
import { digest } from "../../util/text.js";

/** When one of these changes, the set-up command runs again. */
const DEPENDENCY_FILE =
  /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|[^/]+\.lockb?|requirements[^/]*\.txt|pyproject\.toml|setup\.(py|cfg)|Pipfile|go\.(mod|sum|work)|Cargo\.toml|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?)$/;

const PACKAGE_FOLDERS = ["node_modules", ".venv", "venv", "vendor"];

/** Two forces take over the entry that a removed or half-made tree has left in git. */
const CREATE = `git worktree add --quiet --force --force --detach "$1" "$2" ||
{ git worktree remove --force --force "$1" 2>/dev/null; exit 1; }`;
/** Ignored files stay, because they hold the installed dependencies. So does all else that the set-up command made. */
const SWITCH = `commit=$1; shift
git -c core.hooksPath=/dev/null checkout --quiet --force --detach --no-recurse-submodules "$commit" &&
exec git clean --quiet --force --force -d "$@"`;

/** The first of the tree's ten ports, just below those of the workers. */
const PORT = "20990";
const SETUP_TIMEOUT_MS = 30 * 60_000;
const ORPHAN_WAIT_MS = 30_000;
const PREPARED_FILE = "peermesh-prepared.json";

/** The commit at which a set-up command last succeeded in the tree, and what it made that git does not ignore. */
const prepared = z.object({ commit: z.string(), setup: z.string(), made: z.array(z.string()) });
type Prepared = z.infer<typeof prepared>;

export interface Check {
  /** What the result calls it. */
  name: string;
  command: string;
}

export interface CheckSettings {
  storageDir: string;
  worktreeSetup?: string;
  landTimeoutMs: number;
}

/** A server that a check leaves in the background would hold its port and write into the next landing's tree. */
function endWithChildren(command: string): string {
  return `(eval ${quoteWord(command)})\ncode=$?\ntrap '' TERM\nkill -s TERM 0\nexit $code`;
}

/** The file is left only by a landing that was killed. It holds the mark that all processes of its check inherited. */
async function killOrphans(markFile: string): Promise<void> {
  const text = (await disk.read(markFile))?.toString();
  // If the file is cut short, no check had started.
  if (!text?.endsWith("\n")) return;
  const watchdog = new Watchdog(text.trim());
  watchdog.send("none");
  watchdog.release();
  await settlesWithin(watchdog.gone, ORPHAN_WAIT_MS);
}

export class CheckTree {
  readonly path: string;

  constructor(
    private readonly repository: Repository,
    private readonly queue: Queue,
    private readonly settings: CheckSettings,
  ) {
    this.path = join(settings.storageDir, "landing", `${basename(repository.root)}-${digest(8, repository.commonDir)}`);
  }

  /** Runs the checks on exactly this commit, until one fails. Rejects if the tree cannot be set up. */
  async run(
    commit: string,
    checks: readonly Check[],
    source: string,
    signal: AbortSignal,
  ): Promise<(ShellFailure & { name: string }) | undefined> {
    const markFile = join(this.queue.folder, "check");
    await killOrphans(markFile);
    const mark = nonce();
    await writeFile(markFile, `${mark}\n`);
    const run = { signal, env: { PEERMESH_PORT: PORT, [MARK]: mark } };
    try {
      await this.prepare(commit, source, run);
      for (const { name, command } of checks) {
        const timeoutMs = this.settings.landTimeoutMs;
        const failure = await runShell(endWithChildren(command), this.path, { ...run, timeoutMs });
        if (failure) return { name, ...failure, cause: failure.cause + (await this.describeMissingPackages(source)) };
      }
      return undefined;
    } finally {
      await disk.remove(markFile);
    }
  }

  /** No worker can repair a check that fails for this reason, so the user must learn of it. */
  private async describeMissingPackages(source: string): Promise<string> {
    if (this.settings.worktreeSetup) return "";
    const has = (tree: string, name: string): Promise<boolean> => succeeds(access(join(tree, name)));
    for (const name of PACKAGE_FOLDERS) {
      if ((await has(source, name)) && !(await has(this.path, name)))
        return ` in a worktree without ${name} (if the check needs it, the user must set the option worktreeSetup to a command that installs it)`;
    }
    return "";
  }

  private async prepare(commit: string, source: string, run: Omit<ShellRun, "timeoutMs">): Promise<void> {
    const setup = this.settings.worktreeSetup;
    const fill = (): Promise<unknown> => setUpTree(source, this.path, undefined, run);
    const reused = await this.reuse(commit, fill);
    if (reused?.isCurrent) return;
    const gitDir = reused?.gitDir ?? (await this.create(commit));
    if (!reused) await fill();
    if (!setup) return;
    await disk.remove(join(gitDir, PREPARED_FILE));
    const failure = await runShell(setup, this.path, { ...run, timeoutMs: SETUP_TIMEOUT_MS });
    if (failure) throw new Error(`the worktreeSetup command ${failure.cause}. Its output ends:\n${failure.output}`);
    const made = await readGitFields(this.path, ["ls-files", "-z", "--others", "--exclude-standard", "--directory"]);
    // The command may have changed tracked files, as an install does with a lock file.
    await this.switchTo(commit, made);
    await writeAtomic(join(gitDir, PREPARED_FILE), JSON.stringify({ commit, setup, made } satisfies Prepared));
  }

  private switchTo(commit: string, kept: readonly string[]): Promise<void> {
    const patterns = kept.map((path) => `--exclude=/${path.replace(/[\\*?[ ]/g, "\\$&")}`);
    return this.queue.step(this.path, SWITCH, commit, ...patterns);
  }

  private changesDependencies(from: string, to: string): Promise<boolean> {
    return listChanges(this.repository, from, to).then(
      (changes) => changes.some(({ path }) => DEPENDENCY_FILE.test(path)),
      // Git has collected the earlier commit, so nothing says that the dependencies are the same.
      () => true,
    );
  }

  /** Undefined if the tree is missing, or a check or a kill has broken it. `isCurrent` says that it needs no set-up. */
  private async reuse(
    commit: string,
    fill: () => Promise<unknown>,
  ): Promise<{ gitDir: string; isCurrent: boolean } | undefined> {
    const gitDir = await findGitDir(this.path);
    if (!gitDir?.startsWith(join(this.repository.commonDir, "worktrees"))) return undefined;
    try {
      const setup = this.settings.worktreeSetup;
      const marker = join(gitDir, PREPARED_FILE);
      const last = prepared.safeParse(JSON.parse((await disk.read(marker))?.toString() ?? "null")).data;
      const isPrepared = last && last.setup === setup && !(await this.changesDependencies(last.commit, commit));
      if (last && !isPrepared) await disk.remove(marker);
      await this.switchTo(commit, isPrepared ? last.made : []);
      await fill();
      return { gitDir, isCurrent: Boolean(isPrepared || !setup) };
    } catch {
      // The caller makes the tree anew, and reports it if that fails too.
      return undefined;
    }
  }

  private async create(commit: string): Promise<string> {
    const discard = (): Promise<void> => rm(this.path, { recursive: true, force: true, maxRetries: 3 });
    await discard();
    try {
      await this.queue.step(this.repository.here, CREATE, this.path, commit);
    } catch (cause) {
      await discard();
      throw new Error(`git cannot make the tree for the check: ${errorText(cause)}`, { cause });
    }
    const gitDir = await findGitDir(this.path);
    if (!gitDir) throw new Error(`${this.path} was removed during the landing. Try again.`);
    return gitDir;
  }
}
