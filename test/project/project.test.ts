import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { findProject } from "../../src/project/project.js";
import { scratch } from "../support/scratch.js";

function repository(t: TestContext) {
  const top = scratch(t);
  const settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"];
  const options = { cwd: top, env: { PATH: process.env.PATH, HOME: top }, stdio: "pipe" as const };
  const git = (line: string) =>
    execFileSync("git", [...settings.flatMap((s) => ["-c", s]), ...line.split(" ")], options);
  git("init main");
  git("-C main commit --allow-empty -m first");
  const expect = async (from: string, root: string, worktree: string, git = true) =>
    assert.deepEqual(await findProject(join(top, from)), { root: join(top, root), worktree: join(top, worktree), git });
  return { top, git, expect };
}

test("subfolders, links and linked worktrees share the main checkout", async (t) => {
  const { top, git, expect } = repository(t);
  mkdirSync(join(top, "main/a/b"), { recursive: true });
  symlinkSync(join(top, "main/a"), join(top, "link"));
  git("-C main worktree add ../side");
  await expect("main/a/b", "main", "main");
  await expect("link", "main", "main");
  await expect("side", "main", "side");
  const pointer = join(top, "side/.git");
  writeFileSync(pointer, `\uFEFF${readFileSync(pointer, "utf8").trim()}\r\n`);
  await expect("side", "main", "side");
});

test("a submodule is its own project, which its worktrees share", async (t) => {
  const { top, git, expect } = repository(t);
  git("clone main outer");
  git(`-C outer submodule add ${top}/main sub`);
  git(`-C outer/sub worktree add ${top}/side`);
  await expect("outer/sub", "outer/sub", "outer/sub");
  await expect("side", "outer/sub", "side");
});

test("the worktrees of a bare repository share it", async (t) => {
  const { git, expect } = repository(t);
  git("clone --bare main bare.git");
  git("-C bare.git worktree add ../side");
  await expect("side", "bare.git", "side");
});

test("outside git, with a broken pointer or no folder at all, the directory is the project", async (t) => {
  const { top, expect } = repository(t);
  mkdirSync(join(top, "broken"));
  writeFileSync(join(top, "broken/.git"), "gitdir: ../gone\n");
  for (const name of [".", "broken", "missing"]) await expect(name, name, name, false);
});
