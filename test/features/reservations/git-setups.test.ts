/** Repositories and git configs as users have them. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { homeEnv, peermesh, ROOT } from "../../support/cli.js";
import { scratch } from "../../support/scratch.js";
import { contents, git, items, project } from "../state/project.js";

function put(path: string, text: string, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  chmodSync(path, mode);
}

async function repository(t: TestContext, ...initFlags: string[]) {
  const top = scratch(t);
  git(top, "init", "--quiet", ...initFlags, "project");
  git(join(top, "project"), "commit", "--quiet", "--allow-empty", "--message", "Start");
  return project(t, top);
}

/** Commits `file` as the user would, with `peermesh` on PATH. */
function commit(top: string, file: string) {
  put(join(top, "bin/peermesh"), `#!/bin/sh\nexec "${process.execPath}" "${ROOT}/dist/cli.js" "$@"\n`, 0o755);
  const cwd = join(top, "project");
  put(join(cwd, file), "text\n");
  git(cwd, "add", file);
  const args = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Add", file];
  const env = { ...homeEnv(top), PATH: `${top}/bin:${process.env.PATH}` };
  return spawnSync("git", args, { cwd, env, encoding: "utf8" });
}

const HUSKY_STUB = '#!/usr/bin/env sh\n. "$(dirname "$0")/h"\n';
const HUSKY_RUNNER = 's="$(dirname "$(dirname "$0")")/$(basename "$0")"\n[ ! -f "$s" ] && exit 0\nsh -e "$s" "$@"\n';
const OWN_HOOK = "echo own hook >&2\nexit 0\n";

const HOOK_SETUPS: Record<string, (directory: string) => void> = {
  "a plain repository": (directory) => put(join(directory, ".git/hooks/pre-commit"), `#!/bin/bash\n${OWN_HOOK}`, 0o755),
  "core.hooksPath": (directory) => {
    git(directory, "config", "core.hooksPath", "my hooks");
    put(join(directory, "my hooks/pre-commit"), `#!/usr/bin/env bash\n${OWN_HOOK}`, 0o755);
  },
  husky: (directory) => {
    git(directory, "config", "core.hooksPath", ".husky/_");
    put(join(directory, ".husky/_/pre-commit"), HUSKY_STUB, 0o755);
    put(join(directory, ".husky/_/h"), HUSKY_RUNNER);
    put(join(directory, ".husky/pre-commit"), OWN_HOOK);
  },
};

for (const [name, setUp] of Object.entries(HOOK_SETUPS)) {
  test(`guard --install stops the commit of a reserved file, and keeps the user's hook: ${name}`, async (t) => {
    const { call, directory, top } = await repository(t);
    setUp(directory);
    await call("reserve_files", { paths: ["held.ts"] });
    const install = () => peermesh(homeEnv(top), ["guard", "--install"], { cwd: directory });
    assert.match((await install()).stdout, /Added the guard/);
    assert.match((await install()).stdout, /already/);
    const free = commit(top, "free.ts");
    assert.deepEqual([free.status, free.stderr], [0, "own hook\n"]);
    const held = commit(top, "held.ts");
    assert.equal(held.status, 1);
    assert.match(held.stderr, /held.ts is reserved by/);
  });
}

test("guard --install writes a hook where there is none, and leaves one that it cannot extend", async (t) => {
  const { call, directory, top } = await repository(t);
  git(directory, "config", "core.hooksPath", "hooks");
  await call("reserve_files", { paths: ["held.ts"] });
  const install = () => peermesh(homeEnv(top), ["guard", "--install"], { cwd: directory });
  await install();
  assert.match(commit(top, "held.ts").stderr, /held.ts is reserved by/);
  const hook = join(directory, "hooks/pre-commit");
  for (const [text, mode, cause] of [
    ["#!/usr/bin/env python3\n", 0o755, /not a shell script/],
    ["#!/bin/sh\n", 0o644, /not executable/],
  ] as const) {
    put(hook, text, mode);
    const { code, stderr } = await install();
    assert.deepEqual([code, readFileSync(hook, "utf8")], [1, text]);
    assert.match(stderr, cause);
  }
});

test("the guard sees a staged submodule, whatever the user's diff settings", async (t) => {
  const { call, directory, top } = await repository(t);
  await call("reserve_files", { paths: ["lib"] });
  git(directory, "update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},lib`);
  git(directory, "config", "diff.ignoreSubmodules", "all");
  git(directory, "config", "diff.orderFile", "missing");
  assert.match((await peermesh(homeEnv(top), ["guard"], { cwd: directory })).stderr, /lib is reserved by/);
});

for (const first of ["project", "side"]) {
  test(`with --separate-git-dir, all worktrees share one board, when "${first}" writes first`, async (t) => {
    const top = scratch(t);
    git(top, "init", "--quiet", "--separate-git-dir", "store", "project");
    git(join(top, "project"), "commit", "--quiet", "--allow-empty", "--message", "Start");
    git(join(top, "project"), "worktree", "add", "--quiet", "../side");
    const trees = { project: await project(t, top), side: await project(t, top, "side") };
    await trees[first].todos("create", items("Shared"));
    for (const [name, { todos }] of Object.entries(trees))
      assert.deepEqual(contents(await todos("list")), ["Shared"], name);
  });
}

test("on macOS a reservation also covers other letter case and decomposed accents", async (t) => {
  const { call, hooks } = await repository(t);
  const reserve = (sessionID: string, path: string) => call("reserve_files", { paths: [path] }, { sessionID });
  const edit = (filePath: string) => {
    const input = { tool: "write", sessionID: "ses_bob", args: { filePath } };
    return hooks["tool.execute.before"](input, input);
  };
  for (const path of ["Src/Caf\u00e9.ts", "Docs/*.MD"]) await reserve("ses_ann", path);
  const others = ["src/cafe\u0301.ts", "docs/read.md"];
  const { platform } = process;
  t.after(() => Object.defineProperty(process, "platform", { value: platform }));
  Object.defineProperty(process, "platform", { value: "linux" });
  for (const path of others) await edit(path);
  Object.defineProperty(process, "platform", { value: "darwin" });
  for (const path of others) await assert.rejects(edit(path), /is reserved by/);
  assert.match((await reserve("ses_bob", "DOCS/r*")).error, /is reserved by/);
  const freed = await call("reserve_files", { action: "release", paths: ["docs/*.md"] }, { sessionID: "ses_ann" });
  assert.deepEqual(freed.released, ["Docs/*.MD"]);
});
