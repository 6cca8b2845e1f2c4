import { mkdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { print } from "../../../api/cli-output.js";
import { git } from "../../../project/git.js";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { tolerate } from "../../../util/errors.js";

/** A hook may be committed and shared with people who have no peermesh, so it only warns them. */
const GUARD_LINE =
  'if command -v peermesh >/dev/null; then peermesh guard || exit 1; else echo "peermesh is not on PATH, so reservations were not checked" >&2; fi';
const SHELL = /^#!.*\b(ba|da|z|k)?sh\b/;

/** Adds `peermesh guard` to the pre-commit hook that git really runs in this working tree. */
export async function installGuard(worktree: string): Promise<void> {
  const folder = resolve(worktree, (await git(worktree, ["rev-parse", "--git-path", "hooks"])).toString().slice(0, -1));
  // Husky generates the scripts in `.husky/_`. Each runs the user's file of that name one folder up, with sh.
  const isHusky = basename(folder) === "_" && basename(dirname(folder)) === ".husky";
  const path = join(isHusky ? dirname(folder) : folder, "pre-commit");
  const stats = await tolerate(stat(path), "ENOENT");
  const text = stats ? await readFile(path, "utf8") : "#!/bin/sh\n";
  if (stats && !isHusky && !(stats.mode & 0o100))
    throw new Error(`git skips ${path}, because it is not executable. Remove it or chmod +x it, and try again.`);
  if (/^[^#\n]*\bpeermesh guard\b/m.test(text)) return print(`${path} runs the guard already.`);
  const [shebang = ""] = /^#!.*\n?/.exec(text) ?? [];
  if ((shebang && !SHELL.test(shebang)) || text.includes("\0"))
    throw new Error(`${path} is not a shell script. Make it run "peermesh guard", and fail if that fails.`);
  // The guard goes first, because the rest may end in `exit` or `exec`.
  const lines = [shebang.trimEnd(), GUARD_LINE].filter(Boolean);
  await mkdir(dirname(path), { recursive: true });
  await writeAtomic(stats ? await realpath(path) : path, [...lines, text.slice(shebang.length)].join("\n"), {
    mode: stats ? stats.mode & 0o777 : 0o755,
  });
  await print(`Added the guard to ${path}.`);
}
