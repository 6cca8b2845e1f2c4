/** A real repository in a throw-away home, with `peermesh land` to run on it. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { homeEnv, peermesh, ROOT } from "../../support/cli.js";
import { scratch } from "../../support/scratch.js";

/** Null removes the file. */
export type Files = Record<string, string | Buffer | null>;

export function write(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    if (content === null) rmSync(path, { recursive: true });
    else {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    }
  }
}

function readFiles(folder: string): object {
  const names = readdirSync(folder).filter((name) => name !== ".git" && name !== ".opencode");
  const read = (path: string) => {
    const stats = lstatSync(path);
    if (stats.isDirectory()) return readFiles(path);
    return stats.isSymbolicLink() ? readlinkSync(path) : `${stats.mode} ${readFileSync(path, "latin1")}`;
  };
  return Object.fromEntries(names.map((name) => [name, read(join(folder, name))]));
}

export function createSandbox(t: Pick<TestContext, "after">, files: Files | null = { "a.txt": "a\n" }, name = "app") {
  const home = scratch(t);
  const root = join(home, name);
  const env = { ...homeEnv(home), GIT_CONFIG_NOSYSTEM: "1" };
  const config =
    '[user]\nname=Ada\nemail=ada@example.com\n[init]\ndefaultBranch=main\n[protocol "file"]\nallow=always\n';
  write(home, { ".gitconfig": config });
  const gitIn = (cwd: string, ...args: string[]) =>
    execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  const git = (...args: string[]) => gitIn(root, ...args);
  const commit = (cwd: string, changed: Files) => {
    write(cwd, changed);
    gitIn(cwd, "add", "--all");
    gitIn(cwd, "commit", "--quiet", "--allow-empty", "-m", `Change ${Object.keys(changed)[0]}`);
  };
  gitIn(home, "init", "--quiet", root);
  if (files) commit(root, files);
  let trees = 0;

  /** A branch from `main` in a worktree of its own, which is returned. */
  const branch = (branchName: string, changed?: Files) => {
    const path = join(home, `tree${trees++}`);
    git("worktree", "add", "--quiet", "-b", branchName, path, "main");
    if (changed) commit(path, changed);
    return path;
  };
  /** All that a user could lose. */
  const snapshot = (cwd = root) => ({
    files: readFiles(cwd),
    index: gitIn(cwd, "ls-files", "--stage", "-v"),
    refs: gitIn(cwd, "for-each-ref"),
    stash: gitIn(cwd, "stash", "list"),
  });
  const land = async (args: string[], { cwd = root, more = {} } = {}) => {
    const { code, stdout, stderr } = await peermesh({ ...env, ...more }, ["land", "--json", ...args], { cwd });
    const result = JSON.parse(stdout);
    const success = ["landed", "already"].includes(result.status);
    assert.deepEqual([code, result.success], [success ? 0 : 1, success], stdout + stderr);
    return stderr ? { ...result, stderr } : result;
  };
  const expect = async (status: string, args: string[], options = {}) => {
    const result = await land(args, options);
    assert.equal(result.status, status, JSON.stringify(result));
    return result;
  };
  return {
    home,
    root,
    env,
    git,
    gitIn,
    commit,
    branch,
    snapshot,
    land,
    expect,
    read: (path: string) => readFileSync(join(root, path), "utf8"),
    /** The worktree of a worker whose session has ended. Its branch is `work/<name>`. */
    worker(worker: string, changed?: Files) {
      const path = branch(`work/${worker}`, changed);
      const record = { worker, sessionId: `ses_${worker}`, target: "main" };
      write(gitIn(path, "rev-parse", "--absolute-git-dir"), { "peermesh.json": JSON.stringify(record) });
      return path;
    },
    /** Expects a status with which nothing may change. */
    async expectUntouched(status: string, args: string[], options = {}) {
      const before = snapshot();
      const result = await expect(status, args, options);
      assert.deepEqual(snapshot(), before);
      return result;
    },
    hook(hook: string, script: string) {
      const path = join(root, ".git/hooks", hook);
      writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
      return () => rmSync(path);
    },
    setOptions(options: object, folder = join(home, ".config/opencode")) {
      write(folder, { "opencode.json": JSON.stringify({ plugin: [[ROOT, options]] }) });
    },
  };
}
