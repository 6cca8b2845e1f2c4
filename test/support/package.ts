/** The package as a user gets it, built from a copy of the working tree. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "./cli.js";
import type { World } from "./world.js";

const run = promisify(execFile);

/** npm keeps the user's own environment, for its registry and cache. */
export const npm = (cwd: string, ...args: string[]) => run("npm", [...args, "--prefer-offline", "--no-audit"], { cwd });

/** A git repository that holds the working tree's files and nothing built. */
export async function sourceCopy(world: World) {
  const copy = await world.project("source");
  const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT });
  for (const file of stdout.split("\0")) {
    if (file && existsSync(join(ROOT, file))) await cp(join(ROOT, file), join(copy, file));
  }
  await world.git(copy, "add", "--all");
  await world.git(copy, "commit", "--quiet", "--message", "Copy the working tree");
  return copy;
}

export async function tarball(world: World) {
  const copy = await sourceCopy(world);
  await symlink(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const { stdout } = await npm(copy, "pack", "--silent", "--pack-destination", world.root);
  assert.equal(await world.git(copy, "diff"), "", "packing must leave the source as it was");
  await rm(copy, { recursive: true });
  return join(world.root, stdout.trim().split("\n").at(-1));
}

/** Installs a spec into a new project outside the checkout. */
export async function installed(world: World, spec: string) {
  const project = join(world.root, "installed");
  await mkdir(project);
  await writeFile(join(project, "package.json"), "{}");
  const { stderr } = await npm(project, "install", "--loglevel=warn", spec);
  return {
    project,
    warnings: stderr,
    folder: join(project, "node_modules/opencode-peermesh"),
    command: join(project, "node_modules/.bin/peermesh"),
  };
}
