/** The release that we stay compatible with, built from git history. */
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ROOT } from "../support/cli.js";

export const RELEASE = "bc8231c";
export const SNAPSHOT = new URL(`${RELEASE}.json`, import.meta.url);

/** It lies below our node_modules, so it finds our dependencies. */
const CACHE = join(ROOT, "node_modules/.cache", `peermesh-${RELEASE}`);

/** The `skip` option of a test that runs the release. A shallow clone or a tarball does not have it. */
export const skip =
  !existsSync(CACHE) &&
  spawnSync("git", ["cat-file", "-e", `${RELEASE}^{commit}`], { cwd: ROOT }).status !== 0 &&
  `the git history lacks the release ${RELEASE}`;

/** Returns the folder of the built release. Test files may call this at the same time. */
export function buildRelease(): string {
  if (existsSync(CACHE)) return CACHE;
  mkdirSync(dirname(CACHE), { recursive: true });
  // It is compiled elsewhere, because TypeScript takes files below node_modules for a library's.
  const [source, built] = [mkdtempSync(join(tmpdir(), "pm-")), mkdtempSync(`${CACHE}-`)];
  try {
    const archive = ["archive", RELEASE, "src", "package.json", "tsconfig.json"];
    execFileSync("tar", ["-x"], {
      cwd: source,
      input: execFileSync("git", archive, { cwd: ROOT, maxBuffer: 2 ** 26 }),
    });
    symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
    execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["--noCheck"], { cwd: source });
    for (const name of ["dist", "package.json"]) cpSync(join(source, name), join(built, name), { recursive: true });
    renameSync(built, CACHE);
  } catch (error) {
    // If the cache is there now, another test file was faster.
    if (!existsSync(CACHE)) throw error;
  } finally {
    for (const folder of [source, built]) rmSync(folder, { recursive: true, force: true });
  }
  return CACHE;
}
