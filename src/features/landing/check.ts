/** Runs the check on a merge, in a tree of our own that is kept from one landing to the next. */
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { findGitDir } from "../../project/project.js";
import { listChanges } from "../../project/worktrees/move-branch.js";
import type { Queue } from "../../project/worktrees/queue.js";
import type { Repository } from "../../project/worktrees/repository.js";
import { runShell, type ShellFailure, setUpTree } from "../../project/worktrees/setup.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { errorText } from "../../util/errors.js";
import { digest } from "../../util/text.js";

/** When one of these changes, the set-up command runs again. */
const DEPENDENCY_FILE =
  /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|[^/]+\.lockb?|requirements[^/]*\.txt|pyproject\.toml|setup\.(py|cfg)|Pipfile|go\.(mod|sum|work)|Cargo\.toml|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?)$/;

/** Two forces take over the entry that a removed or half-made tree has left in git. */
const CREATE = 'exec git worktree add --quiet --force --force --detach "$1" "$2"';
/** Ignored files stay, because they hold the installed dependencies. */
const SWITCH = `git -c core.hooksPath=/dev/null checkout --quiet --force --detach --no-recurse-submodules "$1" &&
exec git clean --quiet --force --force -d`;

/** The commit at which a set-up command last succeeded in the tree. */
const prepared = z.object({ commit: z.string(), setup: z.string().optional() });

export interface CheckSettings {
  storageDir: string;
  worktreeSetup?: string;
  landTimeoutMs: number;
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

  /** Runs the commands on exactly this commit, until one fails. Rejects if the tree cannot be set up. */
  async run(
    commit: string,
    commands: readonly string[],
    source: string,
    signal: AbortSignal,
  ): Promise<(ShellFailure & { command: string }) | undefined> {
    await this.prepare(commit, source, signal);
    for (const command of commands) {
      const failure = await runShell(command, this.path, { timeoutMs: this.settings.landTimeoutMs, signal });
      if (failure) return { command, ...failure };
    }
    return undefined;
  }

  private async prepare(commit: string, source: string, signal: AbortSignal): Promise<void> {
    const gitDir = (await this.reuse(commit)) ?? (await this.create(commit));
    const marker = join(gitDir, "peermesh-prepared.json");
    const last = prepared.safeParse(JSON.parse((await disk.read(marker))?.toString() ?? "null")).data;
    const setup = this.settings.worktreeSetup;
    const isCurrent = !setup || (last?.setup === setup && !(await this.changesDependencies(last.commit, commit)));
    if (!isCurrent) await disk.remove(marker);
    await setUpTree(source, this.path, isCurrent ? undefined : setup, { signal });
    if (!isCurrent) await writeAtomic(marker, JSON.stringify({ commit, setup }));
  }

  private changesDependencies(from: string, to: string): Promise<boolean> {
    return listChanges(this.repository, from, to).then(
      (changes) => changes.some(({ path }) => DEPENDENCY_FILE.test(path)),
      // Git has collected the earlier commit, so nothing says that the dependencies are the same.
      () => true,
    );
  }

  /** Returns the tree's git folder, unless the tree is missing or a check has broken it. */
  private async reuse(commit: string): Promise<string | undefined> {
    const gitDir = await findGitDir(this.path);
    if (!gitDir?.startsWith(join(this.repository.commonDir, "worktrees"))) return undefined;
    return this.queue.step(this.path, SWITCH, commit).then(
      () => gitDir,
      // The caller makes the tree anew, and reports it if that fails too.
      () => undefined,
    );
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
