import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const folders: string[] = [];

// A process that outlived its test's hooks may have written to the folder again.
process.once("exit", () => {
  for (const folder of folders) {
    try {
      rmSync(folder, { recursive: true, force: true });
    } catch {}
  }
});

/** A throw-away folder, short enough to hold sockets. It goes after the test's other `after` hooks have run. */
export function scratch(t: Pick<TestContext, "after">): string {
  const folder = realpathSync(mkdtempSync("/tmp/pm-"));
  folders.push(folder);
  // Hooks run in the order they were added, so one added by a hook runs last.
  t.after(() => t.after(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {})));
  return folder;
}

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `condition` gives a truthy value, and returns that value. */
export async function until<T>(condition: () => T | Promise<T>, what: string, timeoutMs = 20_000): Promise<Truthy<T>> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = 2; ; pause = Math.min(pause * 2, 50)) {
    const value = await condition();
    if (value) return value as Truthy<T>;
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs} ms in vain for: ${what}`);
    await sleep(pause);
  }
}
