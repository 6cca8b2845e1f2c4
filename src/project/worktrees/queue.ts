import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { disk } from "../../storage/disk.js";
import { describeHolder, type Lock, tryLock } from "../../storage/lock/lock.js";
import { identifyChild, isDead, owner } from "../../storage/owner.js";
import { backOff } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { trySignal } from "../../util/process/table.js";
import { makePrintable } from "../../util/text.js";
import { NO_GIT_LOCATION, type Repository } from "./repository.js";

const QUEUE_WAIT_MS = 2 * 60 * 60_000;
/** A hook or a prompt for a signing key may hang. */
const STEP_TIMEOUT_MS = 5 * 60_000;
const TAIL_CHARACTERS = 2000;

/**
 * The right to change a repository's branches and checkouts, which one process has at a time.
 *
 * Git leaves lock files and half-written trees behind if it is killed. So each change is a step that runs in a session
 * of its own, and finishes even if we are killed. The next holder of the queue waits for such a step before it starts.
 */
export class Queue {
  private constructor(
    /** For the queue's own files, inside the repository's git folder. */
    readonly folder: string,
  ) {}

  static async run<T>(
    repository: Pick<Repository, "commonDir">,
    signal: AbortSignal,
    work: (queue: Queue) => Promise<T>,
  ): Promise<T> {
    const queue = new Queue(join(repository.commonDir, "peermesh"));
    await mkdir(queue.folder, { recursive: true });
    const lock = await queue.waitForTurn(signal);
    try {
      await queue.waitForOrphan(signal);
      return await work(queue);
    } finally {
      await lock.release();
    }
  }

  /** Runs a shell script with `args` as "$1" and so on. Rejects with the end of its output if it fails. */
  async step(cwd: string, script: string, ...args: string[]): Promise<void> {
    const [stepFile, outputFile] = [join(this.folder, "step"), join(this.folder, "output")];
    // A pipe would break when we die, and that would kill git.
    const output = openSync(outputFile, "w");
    const env = { ...process.env, ...NO_GIT_LOCATION };
    const gated = `read -r go || exit\nexec </dev/null\n${script}`;
    const child = spawn("/bin/sh", ["-c", gated, "peermesh-step", ...args], {
      cwd,
      env,
      detached: true,
      stdio: ["pipe", output, output],
    });
    const exited = once(child, "exit");
    const timer = setTimeout(() => child.pid && trySignal(-child.pid, "SIGTERM"), STEP_TIMEOUT_MS);
    child.stdin?.on("error", ignore("the script has exited, and its exit code says how"));
    try {
      // The script starts only once it is on record. If we die before that, it reads the end of its input and exits.
      if (child.pid) writeFileSync(stepFile, JSON.stringify(await identifyChild(child.pid)));
      child.stdin?.write("go\n");
    } finally {
      child.stdin?.end();
      await Promise.allSettled([exited]);
      closeSync(output);
      clearTimeout(timer);
      await disk.remove(stepFile);
    }
    const [code] = await exited;
    if (code === 0) return;
    const said = makePrintable((await readFile(outputFile, "utf8")).slice(-TAIL_CHARACTERS).toWellFormed()).trim();
    throw new Error(
      code === null
        ? `git or one of its hooks did not finish. ${said}`
        : said || `git or one of its hooks exited with ${code}`,
    );
  }

  private async waitForTurn(signal: AbortSignal): Promise<Lock> {
    const path = join(this.folder, "queue");
    const deadline = performance.now() + QUEUE_WAIT_MS;
    for (let attempt = 0; performance.now() < deadline; attempt++) {
      const lock = await tryLock(path);
      if (lock) return lock;
      await sleep(backOff(attempt, 5, 200) * (0.5 + Math.random()), undefined, { signal });
    }
    throw new Error(`another landing has held ${path} for too long. ${await describeHolder(path)}`);
  }

  private async waitForOrphan(signal: AbortSignal): Promise<void> {
    const path = join(this.folder, "step");
    const text = (await disk.read(path))?.toString();
    // If the file is cut short, its script never started or a power cut has ended it.
    const orphan = text?.endsWith("}") ? owner.parse(JSON.parse(text)) : undefined;
    const deadline = performance.now() + STEP_TIMEOUT_MS;
    while (orphan && !(await isDead(orphan))) {
      if (performance.now() > deadline)
        throw new Error(
          `process ${orphan.pid} of an earlier landing still runs. End it, or remove ${path} if it has ended.`,
        );
      await sleep(20, undefined, { signal });
    }
    // A later holder, such as one in a container, may be unable to tell that this process has ended.
    if (text !== undefined) await disk.remove(path);
  }
}
