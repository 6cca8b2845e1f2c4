/** proper-lockfile, with our lock folder for its file system and without its effects on the process. */

import { createRequire } from "node:module";
import { join } from "node:path";
import { callbackify } from "node:util";
import type * as ProperLockfile from "proper-lockfile";
import { LONGEST_TIMER_MS } from "../../util/async.js";
import { tolerate } from "../../util/errors.js";
import { createClaim, releaseLock, takeLock } from "./folder.js";

let library: typeof ProperLockfile | undefined;

/**
 * On import, signal-exit listens to signals and wraps `process.emit`, and graceful-fs wraps `process.cwd` and
 * `fs.close`. We use neither, so the library gets inert stand-ins. Loading is synchronous and the module cache is
 * put back, so the host sees no stand-in, and gets a stock copy if it loads any of these itself.
 */
function load(): typeof ProperLockfile {
  const require = createRequire(import.meta.url);
  const entry = require.resolve("proper-lockfile");
  const { resolve } = createRequire(entry);
  const standIns = { [resolve("signal-exit")]: () => {}, [resolve("graceful-fs")]: {} };
  const touched = [...Object.keys(standIns), entry, resolve("./lib/lockfile.js"), resolve("./lib/adapter.js")];
  const before = touched.map((id) => [id, require.cache[id]] as const);
  try {
    for (const [id, exports] of Object.entries(standIns)) {
      require.cache[id] = { id, filename: id, loaded: true, exports } as NodeJS.Module;
    }
    return require("proper-lockfile");
  } finally {
    for (const [id, module] of before) {
      if (module) require.cache[id] = module;
      else delete require.cache[id];
    }
  }
}

function createLockFileSystem(claim: string): object {
  return {
    mkdir: callbackify(async (path: string) => {
      // EEXIST would start the library's takeover by age, which lets several waiters win.
      if (!(await takeLock(path, claim))) throw Object.assign(new Error(`${path} is locked`), { code: "ELOCKED" });
    }),
    rmdir: callbackify((path: string) => releaseLock(path, claim)),
    // Age means nothing to this lock, so the library's clock never reaches the disk.
    stat: callbackify(async (_path: string) => ({ mtime: new Date(0) })),
    utimes: callbackify(async (_path: string, _accessed: Date, _modified: Date) => {}),
  };
}

/** Tries once. Returns the function that releases the lock, or undefined when a live owner has it. */
export async function acquire(path: string): Promise<(() => Promise<void>) | undefined> {
  const claim = await createClaim();
  library ??= load();
  // The library tracks locks by its first argument, so the claim keeps two holders in one process apart.
  const attempt = library.lock(join(path, claim), {
    lockfilePath: path,
    fs: createLockFileSystem(claim),
    realpath: false,
    stale: Number.POSITIVE_INFINITY,
    // Its refresh cannot be turned off. This makes it an unreferenced timer of 24 days that does no I/O.
    update: LONGEST_TIMER_MS,
    onCompromised: () => {},
  });
  const release = await tolerate(attempt, "ELOCKED");
  // The library releases once only, even if that fails.
  return release && (() => release().catch(() => releaseLock(path, claim)));
}
