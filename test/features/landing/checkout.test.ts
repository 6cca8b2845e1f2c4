/** What a landing does to the user's checkout, for each kind of file and of git config. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createSandbox, type Files, write } from "./sandbox.js";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n";

test("renames, deletions, binary files, modes, links and odd names land", async (t) => {
  const box = createSandbox(t, { old: LINES, gone: "x\n", run: "true\n", bin: Buffer.of(0, 1) }, "my 'app' $x é");
  const odd = ["-rf", "a b\n'c\" $(touch pwned)", ":(glob)*", "日本\u001b[31m"];
  const name = "fix/$(id)`id`'é\";x";
  const tree = box.branch(name);
  chmodSync(join(tree, "run"), 0o755);
  symlinkSync("new", join(tree, "link"));
  const added = Object.fromEntries(odd.map((path) => [path, "odd\n"]));
  box.commit(tree, { old: null, new: LINES, gone: null, bin: Buffer.of(0, 255), ...added });
  box.commit(box.root, { old: `0\n${LINES}` });
  write(box.root, { [odd[1]]: "odd\n" });
  const { files } = await box.expect("landed", [name, "--check", "test -x run && test ! -e gone"]);
  assert.deepEqual(files.sort(), [...odd, "bin", "gone", "link", "new", "old", "run"].sort());
  assert.equal(box.git("status", "--short"), "");
  assert.deepEqual([box.read("new"), readlinkSync(join(box.root, "link"))], [`0\n${LINES}`, "new"]);
  assert.deepEqual(readFileSync(join(box.root, "bin")), Buffer.of(0, 255));
  assert.ok(statSync(join(box.root, "run")).mode & 0o100);
});

test("nothing uncommitted is overwritten, of whatever kind", async (t) => {
  const names = ["edited", "staged", "deleted", "removed", "renamed", "hidden"];
  const box = createSandbox(t, { ...Object.fromEntries(names.map((name) => [name, name])), ".gitignore": "*.log\n" });
  const theirs: Files = { edited: "w", staged: "w", deleted: "w", removed: null, renamed: null, moved: "renamed" };
  const tree = box.branch("w", { ...theirs, untracked: "w", "file/x": "w", folder: "w", "new-file/x": "w", new: "w" });
  write(tree, { "ignored.log": "w", "dir.log/x": "w" });
  box.gitIn(tree, "add", "--force", ".");
  box.commit(tree, {});
  box.branch("h", { hidden: "w" });
  const staged = { staged: "u", "new-file": "u", "new/x": "u" };
  write(box.root, staged);
  box.git("add", ".");
  const mine = { edited: "u", deleted: null, removed: "u", renamed: "u", untracked: "u", file: "u" };
  const ignored = { "ignored.log": "u", "dir.log": "u", "folder/x.log": "u" };
  write(box.root, { ...mine, ...ignored, staged: "staged" });
  const { files } = await box.expectUntouched("blocked", ["w"]);
  assert.deepEqual(files.sort(), Object.keys({ ...staged, ...mine, ...ignored }).sort());

  box.git("update-index", "--assume-unchanged", "hidden");
  write(box.root, { hidden: "the user's" });
  assert.match((await box.expectUntouched("blocked", ["h"])).cause, /hidden/);
});

test("a submodule is checked at its new commit, and its files and pointer are never taken back", async (t) => {
  const box = createSandbox(t);
  const lib = join(box.home, "lib");
  box.gitIn(box.home, "init", "--quiet", lib);
  box.commit(lib, { version: "1\n" });
  box.git("submodule", "add", lib, "lib");
  box.commit(box.root, {});
  const worker = box.worker("w", { w: "1\n" });
  box.gitIn(worker, "submodule", "update", "--init");
  box.commit(lib, { version: "2\n" });
  const newer = box.gitIn(lib, "rev-parse", "HEAD");
  const bump = box.branch("bump");
  box.gitIn(bump, "update-index", "--cacheinfo", `160000,${newer},lib`);
  box.commit(bump, {});
  write(box.root, { "lib/version": "the user's\n" });
  await box.expect("landed", ["bump", "--check", "grep 2 lib/version"]);
  assert.equal(box.read("lib/version"), "the user's\n");

  // The worker's branch catches up with the new pointer, while its checkout of the submodule stays behind.
  await box.expect("landed", ["w"]);
  write(worker, { w: "2\n" });
  assert.deepEqual((await box.expect("landed", ["w"])).committed, ["w"]);
  assert.equal(box.git("rev-parse", "main:lib"), newer);
  write(worker, { "lib/version": "the worker's\n" });
  assert.match((await box.expectUntouched("blocked", ["w"])).cause, /inside the submodule lib/);

  const inline = box.branch("inline", { lib: null, ".gitmodules": null });
  for (const files of [{ "lib/version": "plain\n" }, { lib: null }, { lib: "a file\n" }]) {
    box.commit(inline, files);
    if (files.lib !== null) assert.ok((await box.expectUntouched("blocked", ["inline"])).files.includes("lib"));
  }
});

test("a bare repository lands from one of its worktrees, and from itself", async (t) => {
  const box = createSandbox(t);
  box.branch("one", { one: "1\n" });
  box.branch("two", { two: "2\n" });
  const [bare, checkout] = [join(box.home, "bare.git"), join(box.home, "main")];
  box.git("clone", "--quiet", "--bare", ".", bare);
  box.gitIn(bare, "worktree", "add", "--quiet", checkout, "main");
  write(checkout, { "a.txt": "edited\n" });
  await box.expect("landed", ["one", "--check", "test -e one"], { cwd: checkout });
  await box.expect("landed", ["two", "--into", "main", "--check", "test -e two"], { cwd: bare });
  assert.equal(box.gitIn(checkout, "status", "--short"), " M a.txt");
  assert.ok(existsSync(join(checkout, "one")) && existsSync(join(checkout, "two")));
});

test("merge.ff=only fast-forwards where it can, and merges where it cannot", async (t) => {
  const box = createSandbox(t);
  box.git("config", "merge.ff", "only");
  box.branch("one", { one: "1\n" });
  box.branch("two", { two: "2\n" });
  assert.equal((await box.expect("landed", ["one"])).commit, box.git("rev-parse", "one"));
  await box.expect("landed", ["two"]);
  assert.equal(box.git("rev-parse", "main^1", "main^2"), box.git("rev-parse", "one", "two"));
});

test("the merge is signed if commits are, and a missing key blocks it", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n" });
  const key = join(box.home, "key");
  write(box.home, { ".config/git/config": `[commit]\ngpgSign\n[gpg]\nformat=ssh\n[user]\nsigningKey=${key}\n` });
  assert.match((await box.expectUntouched("blocked", ["w"])).cause, /key/);
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  await box.expect("landed", ["w"]);
  assert.match(box.git("cat-file", "commit", "main"), /^gpgsig -----BEGIN SSH SIGNATURE/m);
});

test("core.autocrlf applies to the landed files", async (t) => {
  const box = createSandbox(t, { "a.txt": "a\n", mine: "mine\n" });
  box.branch("w", { "a.txt": "a\nb\n", same: "same\n" });
  box.git("config", "core.autocrlf", "true");
  write(box.root, { mine: "mixed\r\nends\n", same: "same\r\n" });
  await box.expect("landed", ["w"]);
  assert.deepEqual(["a.txt", "mine", "same"].map(box.read), ["a\r\nb\r\n", "mixed\r\nends\n", "same\r\n"]);
  assert.equal(box.git("status", "--short"), " M mine");
});

test("each hook that can refuse a merge refuses the landing, and changes nothing", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n", same: "same\n" });
  write(box.root, { same: "same\n" });
  for (const [hook, status, script] of [
    ["post-checkout", "blocked", "echo no; exit 2"],
    ["commit-msg", "blocked", "echo no; exit 1"],
    ["pre-merge-commit", "failed", "git diff --cached --name-only | grep -qx w && echo no; exit 1"],
    ["reference-transaction", "blocked", '[ "$1" = prepared ] && grep -q heads/main || exit 0; echo no; exit 1'],
  ]) {
    const unhook = box.hook(hook, script);
    const { cause, output } = await box.expectUntouched(status, ["w", "--check", "true"]);
    assert.match(output ?? cause, /\bno$/m, hook);
    assert.doesNotMatch(box.git("worktree", "list"), /prunable/);
    unhook();
  }
  box.hook("prepare-commit-msg", 'printf "\\nSource: $2\\n" >>"$1"');
  box.hook("commit-msg", 'echo "Change-Id: 1" >>"$1"');
  box.hook("pre-merge-commit", `touch ${box.home}/ran`);
  execFileSync("mv", [join(box.root, ".git/hooks"), join(box.home, "hooks")]);
  box.git("config", "core.hooksPath", "../hooks");
  await box.expect("landed", ["w"]);
  assert.equal(box.git("log", "-1", "--format=%B"), "Merge branch 'w' into main\n\nSource: merge\nChange-Id: 1");
  assert.ok(existsSync(join(box.home, "ran")));
});

test("the user's own git command keeps its lock, and the landing is blocked", async (t) => {
  const box = createSandbox(t);
  box.branch("w", { w: "w\n" });
  write(box.root, { ".git/index.lock": "" });
  assert.match((await box.expectUntouched("blocked", ["w"])).cause, /index\.lock/);
  write(box.root, { ".git/index.lock": null });
  await box.expect("landed", ["w"]);
});
