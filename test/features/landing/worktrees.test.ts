import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { setUpTree } from "../../../src/project/worktrees/setup.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { scratch } from "../../support/scratch.js";

const CONFIG =
  '[user]\nname=test\nemail=test@example.invalid\n[protocol "file"]\nallow=always\n[status]\nshowUntrackedFiles=no\n';

function createProject(t: TestContext) {
  const home = scratch(t);
  const [env, root] = [homeEnv(home), join(home, "my app")];
  writeFileSync(join(home, ".gitconfig"), CONFIG);
  mkdirSync(root);
  const sh = (script: string, cwd = root) =>
    execFileSync("sh", ["-ec", `commit() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }\n${script}`], {
      cwd,
      env,
      stdio: "pipe",
    }).toString();
  sh("git init -qb main; commit start");
  /** Without `record`, it is a worktree as release 0.1.0 made them. */
  const add = (worker: string, script = "", record?: object) => {
    const [path, branch] = [join(home, worker), `peermesh/${worker}-ab12`];
    sh(`git worktree add -qb ${branch} ${path}`);
    const file = join(root, ".git/worktrees", worker, "peermesh.json");
    if (record) writeFileSync(file, JSON.stringify({ worker, branch, target: "main", ...record }));
    sh(script, path);
    return path;
  };
  const run = (...args: string[]) => peermesh(env, ["worktrees", ...args], { cwd: root });
  const prune = async () => {
    const { code, stdout, stderr } = await run("--prune", "--json");
    assert.equal(code, 0, stdout + stderr);
    return Object.fromEntries(JSON.parse(stdout).map((row) => [row.worker, row.pruned ? "pruned" : row.keep]));
  };
  return { home, root, sh, add, run, prune };
}

test("worktrees lists the workers' worktrees and not the user's own, and changes nothing", async (t) => {
  const { sh, add, run } = createProject(t);
  assert.equal((await run()).stdout, "No worker has a worktree.\n");
  sh("git worktree add -qb mine ../mine");
  const path = add("old", "commit a; touch b");
  const done = add("done", "", {});
  const [first, second, ...rest] = JSON.parse((await run("--json")).stdout).sort((a, b) => b.ahead - a.ahead);
  const { worker, branch, ahead, uncommitted, landed } = first;
  assert.deepEqual(
    [worker, branch, first.path, ahead, uncommitted, landed],
    ["old", "peermesh/old-ab12", path, 1, ["b"], false],
  );
  assert.deepEqual([second.landed, rest], [true, []]);
  assert.match(
    (await run()).stdout,
    /^old {2}peermesh\/old-ab12 {2}offline, 1 commit ahead, 1 uncommitted, not landed$/m,
  );
  assert.ok(existsSync(done));
});

test("pruning removes what was merged, squashed or deleted by hand, with its branch and no other", async (t) => {
  const { home, sh, add, prune } = createProject(t);
  add("merged", "commit a");
  add("squashed", "commit b; commit c", {});
  add("switched", "git switch -qc feature", {});
  rmSync(add("deleted", "", {}), { recursive: true });
  sh("git merge -q peermesh/merged-ab12; git merge -q --squash peermesh/squashed-ab12; git commit -qm squash");
  assert.deepEqual(await prune(), { merged: "pruned", squashed: "pruned", switched: "pruned", deleted: "pruned" });
  assert.equal(sh("git branch --format='%(refname:short)'"), "feature\nmain\n");
  assert.equal(sh("git worktree list").trim().split("\n").length, 1);
  assert.equal(existsSync(join(home, "merged")), false);
});

test("pruning keeps all work that has not landed, wherever it hides", async (t) => {
  const { sh, add, prune } = createProject(t);
  const cases: Record<string, [string, RegExp]> = {
    ahead: ["commit a", /not in main/],
    untracked: ["touch new", /not committed: new/],
    stashed: ["echo x > start; git stash -q", /stash/],
    detached: ["git switch -q --detach; commit b", /not in main/],
    abandoned: ["git switch -q --detach; commit c; git switch -q -", /on no branch/],
    left: ["commit d; git switch -q --detach main", /not in main/],
    overlooked: ["git update-index --assume-unchanged start; echo x > start", /overlook/],
    bisecting: ["git bisect start", /middle of a bisect/],
  };
  const paths = Object.entries(cases).map(([name, [script]]) => add(name, script, {}));
  rmSync(add("deleted", "commit e", {}), { recursive: true });
  add("orphan", "", { target: "gone" });
  const branches = sh("git branch -v");
  const kept = await prune();
  for (const [name, [, reason]] of Object.entries(cases)) assert.match(kept[name], reason, name);
  assert.deepEqual([kept.deleted, kept.orphan], ["its work is not in main", "its target gone is gone"]);
  assert.ok(paths.every(existsSync));
  assert.equal(sh("git branch -v"), branches);
});

test("pruning keeps a worktree whose copy of an ignored file has changed", async (t) => {
  const { root, sh, add, prune } = createProject(t);
  sh("printf '.env*\\nbuilt\\n' > .gitignore; git add .; git commit -qm ignore");
  sh("echo '.env*' > .worktreeinclude; echo A=1 > .env; ln -s .env .env.link");
  const scripts = { same: "touch built", saved: "echo A=1 > .env", edited: "echo A=2 > .env", added: "touch .env.new" };
  const trees: Record<string, string> = {};
  for (const [name, script] of Object.entries(scripts)) {
    trees[name] = add(name, "", {});
    await setUpTree(root, trees[name], script, { signal: t.signal });
  }
  const { same, saved, edited, added } = await prune();
  assert.deepEqual([same, saved], ["pruned", "pruned"]);
  assert.match(edited, /ignored file \.env is not the same/);
  assert.match(added, /ignored file \.env\.new is not the same/);
  sh(`cp ${trees.edited}/.env .env`);
  assert.equal((await prune()).edited, "pruned");
});

test("a worktree with a submodule is pruned, unless that has a commit that is not pushed", async (t) => {
  const { sh, add, prune } = createProject(t);
  sh("git init -q ../lib; (cd ../lib; commit lib); git submodule add -q ../lib deps/lib; git commit -qm lib");
  add("clean", "git submodule update -q --init", {});
  add("unpushed", "git submodule update -q --init; (cd deps/lib; commit fix); git commit -qam bump", {});
  sh("git merge -q peermesh/unpushed-ab12");
  const { clean, unpushed } = await prune();
  assert.equal(clean, "pruned");
  assert.match(unpushed, /submodule.*not pushed/);
});

test(".worktreeinclude is read as git reads a .gitignore, however it was saved", async (t) => {
  const { root, sh, add } = createProject(t);
  sh("printf '.env*\\nkeys/\\n' > .gitignore; mkdir keys; echo 1 > .env; touch .env.prod keys/a untracked");
  const lines = ["# secrets", ".env*  ", "!.env.prod", "keys/", "untracked", ""];
  const forms = [
    lines.join("\n"),
    `\ufeff${lines.join("\r\n")}`,
    Buffer.from(`\ufeff${lines.join("\r\n")}`, "utf16le"),
  ];
  for (const [index, form] of forms.entries()) {
    writeFileSync(join(root, ".worktreeinclude"), form);
    const tree = add(`form${index}`);
    assert.deepEqual(await setUpTree(root, tree, undefined, { signal: t.signal }), [".env", "keys/a"]);
    assert.equal(readFileSync(join(tree, ".env"), "utf8"), "1\n");
  }
  writeFileSync(join(root, ".worktreeinclude"), "clés/\n", "latin1");
  await assert.rejects(
    setUpTree(root, add("latin"), undefined, { signal: t.signal }),
    /worktreeinclude.*Save it as UTF-8/,
  );
});
