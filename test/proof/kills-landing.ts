/** Kills `peermesh land` at random moments while eight run at once, and checks what they leave. */
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createSandbox, write } from "../features/landing/sandbox.js";
import { CLI } from "../support/cli.js";
import type { Random } from "./random.js";

const AT_ONCE = 8;
/** About as many git calls as a landing makes while it holds the queue. */
const CALLS = 22;
const JITTER_MS = 8;

/** The step of a landing that begins with each call. Any other call belongs to the step before it. */
const STEPS: Record<string, string> = {
  status: "leftovers",
  "merge-tree": "merge",
  checkout: "check tree",
  "worktree-add": "check tree",
  check: "check",
  "update-ref": "move",
};
const ORDER = [...new Set(Object.values(STEPS))];

/** Stands in front of git, and notes each call in the file of the landing that makes it. */
const TRACER = `#!/bin/sh
note() {
  while :; do case $1 in -c) shift 2;; -*) shift;; *) break;; esac; done
  [ "$1 $2" = "worktree add" ] && echo worktree-add || echo "$1"
}
note "$@" >>"$TRACE"
PATH=\${PATH#*:} exec git "$@"`;

/** Fails on a bad branch, and writes down each tree that passes. */
const CHECK = `echo check >>"$TRACE"; test ! -e bad && test -e installed && git diff --quiet HEAD &&
git rev-parse HEAD >>"$HOME/passed"`;

function findStep(calls: string[]): string {
  if (calls.includes("update-ref") && calls.lastIndexOf("diff-tree") > calls.indexOf("update-ref")) return "catch-up";
  return ORDER[Math.max(...calls.map((call) => ORDER.indexOf(STEPS[call])))] ?? "start or queue";
}

export async function killLandings(t: Parameters<typeof createSandbox>[0], kills: number, random: Random) {
  const box = createSandbox(t, { mine: "mine\n", ".gitignore": "installed\n*.local\n" });
  box.setOptions({ landCheck: CHECK, worktreeSetup: "touch installed" });
  write(box.home, { "bin/.keep": "", passed: "" });
  writeFileSync(join(box.home, "bin/git"), TRACER, { mode: 0o755 });
  write(box.root, { mine: "stashed\n" });
  box.git("stash");
  write(box.root, { mine: "staged\n" });
  box.git("add", "mine");
  write(box.root, { mine: "edited\n", notes: "untracked\n", "env.local": "ignored\n" });
  const readUsers = () => [
    box.git("status", "--porcelain=v2", "--ignored", "--", ".", ":!.opencode"),
    box.git("stash", "list", "--format=%H"),
    ...["mine", "notes", "env.local"].map(box.read),
  ];
  const [users, first] = [readUsers(), box.git("rev-parse", "main")];
  const steps: Record<string, number> = {};
  const counts = { alone: 0, withGroup: 0, landed: 0, already: 0, failed: 0 };
  const workers: { name: string; tree: string; isBad: boolean }[] = [];
  let [runs, planned] = [0, 0];

  /** Start-up and the wait for the queue change nothing, so the moment is counted in git calls from the first step. */
  const kill = async (child: ChildProcess, trace: string): Promise<string | undefined> => {
    const [wanted, withGroup] = [random(CALLS), random(2) === 0];
    const readCalls = () => readFileSync(trace, "utf8").split("\n").slice(0, -1);
    const isDue = (calls: string[]) => calls.includes("status") && calls.length - calls.indexOf("status") > wanted;
    while (child.exitCode === null && !isDue(readCalls())) await sleep(2);
    await sleep(random(JITTER_MS));
    if (child.exitCode !== null) return undefined;
    const step = findStep(readCalls());
    process.kill(withGroup ? -child.pid : child.pid, "SIGKILL");
    return `${withGroup ? "withGroup" : "alone"} ${step}`;
  };

  /** Returns the result, or undefined if the landing was killed. */
  const run = async (name: string) => {
    const trace = join(box.home, `trace${runs++}`);
    writeFileSync(trace, "");
    const env = { ...box.env, PATH: `${box.home}/bin:${box.env.PATH}`, TRACE: trace };
    const child = spawn(process.execPath, [CLI, "land", name, "--json"], { cwd: box.root, env, detached: true });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const isDoomed = planned < kills && random(5) > 0;
    if (isDoomed) planned++;
    const [[, signal], how] = await Promise.all([once(child, "close"), isDoomed ? kill(child, trace) : undefined]);
    if (signal !== "SIGKILL") {
      if (isDoomed) planned--;
      return JSON.parse(output);
    }
    const [kind, ...step] = how.split(" ");
    counts[kind]++;
    steps[step.join(" ")] = (steps[step.join(" ")] ?? 0) + 1;
    return undefined;
  };

  const hasLanded = (name: string) => existsSync(join(box.root, name));
  const work = async (lane: number) => {
    const name = `w${lane}`;
    const tree = box.worker(name);
    // The last lane's work never passes the check.
    const isBad = lane === AT_ONCE - 1;
    workers.push({ name, tree, isBad });
    const tasks: string[] = [];
    do {
      const task = `${name}-${tasks.length}`;
      tasks.push(task);
      write(tree, { [task]: `${task}\n`, ...(isBad && { bad: "" }) });
      let result = await run(name);
      while (!result) result = await run(name);
      assert.match(result.status, isBad ? /^failed$/ : /^(landed|already)$/, JSON.stringify(result));
      assert.deepEqual([result.warnings, hasLanded(task)], [undefined, !isBad]);
      counts[result.status]++;
    } while (planned < kills);
    return isBad ? [] : tasks;
  };
  const tasks = (await Promise.all(Array.from({ length: AT_ONCE }, (_, lane) => work(lane)))).flat();

  const moves = box.git("reflog", "--format=%H", "main").split("\n").slice(0, -1);
  const passed = new Set(readFileSync(join(box.home, "passed"), "utf8").split("\n"));
  assert.deepEqual(
    moves.filter((commit) => !passed.has(commit)),
    [],
    "the target pointed at unchecked commits",
  );
  assert.deepEqual(box.git("rev-list", "--first-parent", `${first}..main`).split("\n"), moves);
  const brought = moves.map((commit) => box.git("diff", "--name-only", `${commit}^`, commit));
  assert.deepEqual(brought.sort(), tasks.sort(), "each merge brings one piece of work, and each piece has one merge");
  assert.deepEqual(readUsers(), users);
  for (const { name, tree, isBad } of workers) {
    assert.equal(box.gitIn(tree, "status", "--short"), "");
    assert.equal(box.git("branch", "--merged", "main", "--list", `work/${name}`) === "", isBad);
  }
  const inGit = readdirSync(join(box.root, ".git"), { recursive: true }) as string[];
  assert.deepEqual(
    inGit.filter((path) => /\.lock$|\/locked$|^peermesh\/(queue|step|check)$/.test(path)),
    [],
  );
  assert.doesNotMatch(box.git("worktree", "list"), /prunable/);
  box.git("fsck", "--no-dangling");
  assert.equal(counts.alone + counts.withGroup, kills);
  return { ...counts, merges: moves.length, steps };
}
