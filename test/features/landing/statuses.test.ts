import assert from "node:assert/strict";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { land } from "../../../src/features/landing/land.js";
import { formatResult } from "../../../src/features/landing/result.js";
import { readOptions } from "../../../src/mesh/options.js";
import { CLI, launch, peermesh } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { inPlace, needsNamespaces } from "../../support/namespaces.js";
import { until } from "../../support/scratch.js";
import { createSandbox, write } from "./sandbox.js";

const FILES = { "a.txt": "a\n", "mine.txt": "mine\n", ".gitignore": "*.local\n" };

for (const situation of ["checked out and dirty", "checked out nowhere"]) {
  test(`each status, with the target ${situation}`, async (t) => {
    const box = createSandbox(t, FILES);
    box.worker("good", { "a.txt": "good\n" });
    box.worker("rival", { "a.txt": "rival\n" });
    box.worker("bad", { "bad.txt": "bad\n" });
    box.setOptions({ landCheck: "! cat bad.txt" });
    if (situation === "checked out nowhere") box.git("switch", "--quiet", "-c", "other");
    write(box.root, { "mine.txt": "stashed\n" });
    box.git("stash");
    write(box.root, { "mine.txt": "staged\n" });
    box.git("add", "mine.txt");
    write(box.root, { "mine.txt": "edited\n", "new.txt": "new\n", "env.local": "secret\n" });
    const [before, status, old] = [box.snapshot(), box.git("status", "--porcelain=v2"), box.git("rev-parse", "main")];

    assert.deepEqual(await box.expect("landed", ["good"]), {
      success: true,
      status: "landed",
      commit: box.git("rev-parse", "main"),
      files: ["a.txt"],
      check: "! cat bad.txt",
      worker: "good",
      branch: "work/good",
      target: "main",
    });
    assert.deepEqual([box.git("rev-parse", "main^"), box.git("show", "main:a.txt")], [old, "good"]);
    assert.equal(box.git("rev-parse", "work/good"), box.git("rev-parse", "main"));
    assert.equal(box.read("a.txt"), situation === "checked out nowhere" ? "a\n" : "good\n");
    const after = box.snapshot();
    assert.deepEqual([{ ...after.files, "a.txt": 0 }, after.stash], [{ ...before.files, "a.txt": 0 }, before.stash]);
    assert.equal(box.git("status", "--porcelain=v2"), status);

    await box.expectUntouched("already", ["good"]);
    assert.deepEqual((await box.expectUntouched("conflict", ["rival"])).files, ["a.txt"]);
    const { cause, output } = await box.expectUntouched("failed", ["bad"]);
    assert.deepEqual([cause, output], ["exited with 1", "bad"]);
    assert.match((await box.expectUntouched("blocked", ["god"])).cause, /no worker or branch "god".*"good"/);
  });
}

test("if the target moves during the check, merge and check run again and decide the status", async (t) => {
  const box = createSandbox(t);
  const log = join(box.home, "log");
  const moveOnce = (file: string, text: string) =>
    `ls | xargs >>${log}; [ ! -e poison ] || exit 3
    cd ${box.root}; grep -qs ${text} ${file} || { echo ${text} >${file}; git add ${file}; git commit -qm moved; }`;
  box.branch("one", { one: "1\n" });
  await box.expect("landed", ["one", "--check", moveOnce("user", "u")]);
  assert.equal(readFileSync(log, "utf8"), "a.txt one\na.txt one user\n");
  assert.equal(box.git("log", "--first-parent", "-2", "--format=%s"), "Merge branch 'one' into main\nmoved");
  for (const [status, file, text] of [
    ["already", "already", "work"],
    ["conflict", "conflict", "other"],
    ["failed", "poison", "x"],
  ]) {
    box.branch(status, { [status]: "work\n" });
    await box.expect(status, [status, "--check", moveOnce(file, text)]);
    assert.deepEqual([box.git("log", "-1", "--format=%s"), box.git("status", "--short")], ["moved", ""]);
  }
  box.branch("late", { "a.txt": "late\n" });
  await box.expect("blocked", ["late", "--check", `echo typed >${box.root}/a.txt`]);
  assert.equal(box.read("a.txt"), "typed\n");
});

test("work that was squashed or rebased in is there already, even after its lines changed again", async (t) => {
  const box = createSandbox(t);
  box.commit(box.branch("squashed", { "a.txt": "1\n" }), { "a.txt": "2\n" });
  box.branch("rebased", { "b.txt": "1\n" });
  box.commit(box.root, { "a.txt": "2\n" });
  box.git("cherry-pick", "rebased");
  box.commit(box.root, { "a.txt": "3\n", "b.txt": "3\n" });
  for (const branch of ["squashed", "rebased"]) await box.expectUntouched("already", [branch]);
});

test("a conflict that leaves no file unmerged is still a conflict", async (t) => {
  const box = createSandbox(t, { "lib/a": "a\n", "lib/b": "b\n" });
  box.branch("adds", { "lib/c": "c\n" });
  box.commit(box.root, { lib: null, "one/a": "a\n", "two/b": "b\n" });
  assert.deepEqual((await box.expectUntouched("conflict", ["adds"])).files, ["lib"]);
});

test("what a worker left uncommitted is committed and named, its staged version too", async (t) => {
  const box = createSandbox(t);
  const tree = box.worker("w");
  write(tree, { "a.txt": "staged\n" });
  box.gitIn(tree, "add", "a.txt");
  write(tree, { "a.txt": "final\n", "new.txt": "new\n" });
  const unhook = box.hook("pre-commit", "echo lint says no; exit 1");
  const before = box.snapshot(tree);
  assert.match((await box.expect("blocked", ["w"])).cause, /cannot be committed: lint says no/);
  assert.deepEqual(box.snapshot(tree), before);
  unhook();
  const { code, stdout } = await peermesh(box.env, ["land", "w"], { cwd: box.root });
  assert.equal(code, 0);
  assert.match(stdout, /^landed: .*Nothing was checked.*\nFirst committed on work\/w: a.txt, new.txt/);
  assert.deepEqual([box.read("a.txt"), box.git("show", "main^2^:a.txt")], ["final\n", "staged"]);
});

test("a repository that cannot take a landing says why", async (t) => {
  const box = createSandbox(t, null);
  const explain = async (args: string[], options = {}) => (await box.expectUntouched("blocked", args, options)).cause;
  assert.match(await explain(["x"], { cwd: box.home }), /not in a git repository/);
  assert.match(await explain(["x"]), /no commit yet/);
  box.commit(box.root, { "a.txt": "a\n" });
  box.branch("x", { "a.txt": "x\n" });
  write(box.worker("w"), { "w.txt": "w\n" });
  box.commit(box.root, { "a.txt": "main\n" });
  assert.match(await explain(["main"]), /the target itself/);
  assert.match(await explain(["w", "--into", "mian"]), /no branch "mian"/);
  box.git("switch", "--quiet", "--detach");
  assert.match(await explain(["x"]), /detached HEAD/);
  box.git("switch", "--quiet", "main");
  box.worker("v", { "v.txt": "v\n" });
  assert.throws(() => box.git("rebase", "x"));
  assert.match(await explain(["v"]), /middle of a rebase on main/);
});

test("a git that is too old is named by the landing and by doctor", async (t) => {
  const box = createSandbox(t);
  write(box.home, { "bin/.keep": "" });
  writeFileSync(
    `${box.home}/bin/git`,
    '#!/bin/sh\ncase "$*" in *--version) echo git version 2.9.5;; *) exit 129; esac',
    {
      mode: 0o755,
    },
  );
  const more = { PATH: `${box.home}/bin` };
  assert.match((await box.expect("blocked", ["x"], { more })).cause, /git 2.9.5 is too old.*2.38/);
  const { findings } = JSON.parse((await peermesh({ ...box.env, ...more }, ["doctor", "--json"])).stdout);
  const { level, mend } = findings.find(({ check }) => check === "git");
  assert.deepEqual([level, mend], ["warning", "Put git 2.38 or later on PATH."]);
});

test("a full disk blocks the landing before any file is cut short", needsNamespaces, async (t) => {
  const box = createSandbox(t);
  box.branch("big", { "a.txt": "x".repeat(3_000_000) });
  write(box.home, { "disk/.keep": "" });
  symlinkSync(CLI, `${box.home}/cli.js`);
  const script = `mount -t tmpfs -o size=8m none disk; cp -a app disk/; cd disk/app
    land() { "$1" ~/cli.js land big --json || :; }
    head -c 6000000 /dev/zero >../most; land "$1"; cat /dev/zero >../rest || :; land "$1"
    cat a.txt; rm ../most ../rest; git status --short; land "$1"; git status --short`;
  const command = inPlace({}, box.home, ["sh", "-ec", script, "sh", process.execPath]);
  const { stdout, stderr } = await launch(command, box.env).done;
  const [nearly, full, content, roomy, ...rest] = stdout.trim().split("\n");
  assert.match(nearly, /"blocked".*is full: \d+ bytes are needed/, stderr);
  assert.match(full, /"blocked".*(no space left|is full)/i);
  assert.deepEqual([content, JSON.parse(roomy).status, rest], ["a", "landed", []]);
});

test("a worker's shell cannot land another's work, nor choose its own check", async (t) => {
  const box = createSandbox(t);
  box.worker("one", { one: "1\n" });
  box.worker("two", { two: "2\n" });
  const more = { PEERMESH_SESSION: "ses_one" };
  assert.match((await box.expectUntouched("blocked", ["two"], { more })).cause, /another's work/);
  assert.match((await box.expectUntouched("blocked", ["one", "--check", ""], { more })).cause, /cannot choose/);
  await box.expect("landed", ["two"], { more: { PEERMESH_SESSION: "ses_lead" } });
});

test("land_work over MCP gives each status, takes its check from the config, and says that it edits", async (t) => {
  const box = createSandbox(t, FILES);
  box.worker("good", { "a.txt": "good\n" });
  box.worker("rival", { "a.txt": "rival\n" });
  box.worker("bad", { "bad.txt": "bad\n" });
  box.worker("mine", { "mine.txt": "theirs\n" });
  box.branch("plain", { "p.txt": "p\n" });
  box.setOptions({ landCheck: "! cat bad.txt" });
  write(box.root, { "mine.txt": "edited\n" });
  const { tools, json } = await mcp(t, box.env, { cwd: box.root });
  const { annotations } = tools.find(({ name }) => name === "land_work");
  assert.deepEqual(annotations, { readOnlyHint: false, destructiveHint: true, openWorldHint: true });
  const statuses = [];
  for (const agent_id of ["good", "good", "rival", "bad", "mine", "plain", "a\0b"])
    statuses.push((await json("land_work", { agent_id })).status);
  assert.deepEqual(statuses, ["landed", "already", "conflict", "failed", "blocked", "blocked", "blocked"]);
  assert.match((await json("land_work", { agent_id: "bad", check: "true" })).error, /no argument "check"/);
  assert.deepEqual([box.read("a.txt"), box.read("mine.txt")], ["good\n", "edited\n"]);
  assert.equal(existsSync(join(box.root, "bad.txt")), false);
});

test("land_work over MCP is blocked while the config cannot be read", async (t) => {
  const box = createSandbox(t);
  box.worker("w", { w: "w\n" });
  write(box.root, { "opencode.json": "{ plugin" });
  const { json } = await mcp(t, box.env, { cwd: box.root });
  const { status, cause } = await json("land_work", { agent_id: "w" });
  assert.equal(status, "blocked");
  assert.match(cause, /opencode\.json/);
  box.setOptions({ landCheck: "false" }, box.root);
  assert.equal((await json("land_work", { agent_id: "w" })).status, "failed");
});

test("a change that differs from the target's only in white space is a conflict", async (t) => {
  const box = createSandbox(t, { "a.py": "if a:\n  b()\n" });
  box.branch("w", { "a.py": "if a:\n  b()\n  c()\n" });
  box.commit(box.root, { "a.py": "if a:\n  b()\nc()\n" });
  await box.expectUntouched("conflict", ["w"]);
});

test("only a branch's own name is a target, whether its ref is loose or packed", async (t) => {
  const box = createSandbox(t);
  box.worker("w", { w: "w\n" });
  box.git("symbolic-ref", "refs/heads/master", "refs/heads/main");
  for (const name of ["master", "../heads/main"])
    assert.match((await box.expectUntouched("blocked", ["w", "--into", name])).cause, /no branch/);
  box.git("pack-refs", "--all");
  await box.expect("landed", ["w"]);
  assert.deepEqual([box.read("w"), box.git("status", "--short")], ["w\n", ""]);
});

test("the user's edits are not committed when their checkout has a worker's old branch", async (t) => {
  const box = createSandbox(t);
  box.git("switch", "--quiet", "-c", "peermesh/old-ab12");
  box.commit(box.root, { w: "w\n" });
  write(box.root, { "a.txt": "edited\n" });
  assert.deepEqual((await box.expect("landed", ["peermesh/old-ab12", "--into", "main"])).files, ["w"]);
  assert.equal(box.git("status", "--short"), " M a.txt");
});

test("a worker that switches to the target during the wait gets no unchecked commit onto it", async (t) => {
  const box = createSandbox(t);
  const tree = box.worker("w", { w: "w\n" });
  box.git("switch", "--quiet", "-c", "other");
  const old = box.git("rev-parse", "main");
  const result = await land({
    directory: box.root,
    source: "w",
    options: readOptions({ storageDir: join(box.home, "mesh"), landCheck: "false" }, {}).options,
    signal: t.signal,
    listPeers: async () => [],
    openSender: () => assert.fail("there is nobody to tell"),
    async permit() {
      box.gitIn(tree, "switch", "--quiet", "main");
      write(tree, { unchecked: "x\n" });
    },
  });
  assert.match(formatResult(result), /^blocked: "w" has left work\/w/);
  assert.equal(box.git("rev-parse", "main"), old);
});

/** Kills the landing of the worker "w" in the step that moves `branch`. */
async function killAfterMove(box, branch: string) {
  const [moved, killed] = [join(box.home, "moved"), join(box.home, "killed")];
  const wait = `touch ${moved}; while [ -e ${moved} ] && [ ! -e ${killed} ]; do sleep 0.02; done`;
  box.hook("reference-transaction", `[ "$1" = committed ] && grep -q heads/${branch} || exit 0; ${wait}`);
  const { child, done } = launch([process.execPath, CLI, "land", "w"], box.env, { cwd: box.root });
  await until(() => existsSync(moved), "the move");
  child.kill("SIGKILL");
  await done;
  writeFileSync(killed, "");
}

test("if a landing is killed after the target moved, the next one tells the affected peers, once", async (t) => {
  const box = createSandbox(t);
  box.worker("w", { "a.txt": "w\n" });
  const peer = await mcp(t, box.env, { cwd: box.branch("peer", { "a.txt": "peer\n" }) });
  await killAfterMove(box, "main");
  await box.expect("already", ["w"]);
  assert.match(await peer.call("read_messages"), /work\/w has landed in main.*a\.txt/);
  await box.expect("already", ["w"]);
  assert.doesNotMatch(await peer.call("read_messages"), /has landed/);
});

test("the record of a killed landing's last step is removed by a landing that has nothing left to do", async (t) => {
  const box = createSandbox(t);
  box.worker("w", { "a.txt": "w\n" });
  const record = join(box.root, ".git/peermesh/step");
  await killAfterMove(box, "work/w");
  assert.ok(existsSync(record));
  await box.expect("already", ["w"]);
  assert.equal(existsSync(record), false);
});
