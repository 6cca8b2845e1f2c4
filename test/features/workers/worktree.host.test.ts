import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { peermesh } from "../../support/cli.js";
import { type Host, IS_FAKE } from "../../support/host.js";
import { client, sharedHost } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { approvePlan, formatPlan, startPlan } from "../../support/plan-steps.js";
import { until } from "../../support/scratch.js";
import { createLead } from "./life-setup.js";
import { createParent, write } from "./setup.js";

const worktreeSetup = `case $PWD in
  *-broken-*) echo "no such package"; exit 3;;
  *-slow-*) touch "$HOME/slow"; sleep 600;;
esac
echo "$PEERMESH_PORT" > setup.log`;
const shared = sharedHost("trees", { options: { worktreeSetup, toolsets: ["mesh", "state", "team", "jobs"] } });

async function listLeftovers(name: string) {
  const { world, host } = shared;
  const lists = [
    await world.git(host.directory, "worktree", "list"),
    await world.git(host.directory, "branch"),
    ...(await readdir(join(world.meshDir, "worktrees"))),
  ];
  return lists.filter((text) => text.includes(name));
}

test("a worker gets the included files, the set-up, its own port and the plan, and is told what it lacks", async () => {
  const { world, host, model, session, commit, put, spawn, readReports, listResults } = await createParent(shared);
  await commit(".gitignore", ".env\n*.log\nvendor/\n");
  await commit(".worktreeinclude", ".env\n");
  await put(".env", "KEY=1\n");
  await put("vendor/library.js", "");
  const plan = formatPlan(["Add a table"]);
  await startPlan({ world, host, session }, "add a table", plan);
  assert.match((await approvePlan({ world, host, session })).userText, /land: true/);
  await host.idle(session);
  await put("plan.md", "Changed after approval.\n");

  const ports: string[] = [];
  for (const name of ["one", "two"]) {
    const job = call("Bash", { cmd: "echo job=$PEERMESH_PORT" });
    const { worktree, branch, session_id } = await spawn(
      name,
      `${host.shellCall("echo shell=$PEERMESH_PORT")}\n${job}`,
    );
    assert.match((await readReports(name))[0], /nothing uncommitted/);
    const read = (file: string) => readFile(join(worktree, file), "utf8");
    const port = (await read("setup.log")).trim();
    ports.push(port);
    assert.match((await listResults(session_id)).join(), new RegExp(`shell=${port}.*job=${port}`, "s"));
    assert.deepEqual([await read(".env"), await read(".approved-plan/plan.md")], ["KEY=1\n", plan]);
    const { userText } = model.listRequests(session_id)[0];
    for (const fact of [worktree, branch, "changes in plan.md", "files: vendor/.", ".approved-plan/plan.md", port])
      assert.ok(userText.includes(fact), `${fact} is not in ${userText}`);
  }
  assert.ok(Math.abs(Number(ports[0]) - Number(ports[1])) >= 10, ports.join());
});

test("a set-up or a hook that fails leaves no worktree and no branch", async () => {
  const { host, use, put } = await createParent(shared);
  const args = { prompt: "Go", worktree: true };
  assert.match(await use("spawn_agent", { ...args, name: "broken" }), /exited with 3.*no such package/);
  await put(".git/hooks/post-checkout", "#!/bin/sh\ntouch stray; echo the hook objects; exit 2\n", 0o755);
  const refusal = await use("spawn_agent", { ...args, name: "broken" });
  await rm(join(host.directory, ".git/hooks/post-checkout"));
  assert.match(refusal, /exited with 2.*the hook objects/);
  assert.deepEqual(await listLeftovers("broken"), []);
});

test("a slow set-up holds its name, but neither another spawn nor an abort, and is not pruned", async () => {
  const [slow, other] = [await createParent(shared), await createParent(shared)];
  const { world, host } = shared;
  await host.prompt(slow.session, call("spawn_agent", { name: "slow", prompt: "Go", worktree: true }), { wait: false });
  await until(() => existsSync(join(world.home, "slow")), "the set-up to start");
  assert.match(await other.use("spawn_agent", { name: "slow", prompt: "Go" }), /being started/);
  await other.spawn("quick", "Go");
  await other.readReports("quick");
  const { stdout } = await peermesh(world.env, ["worktrees", "--prune"], { cwd: host.directory });
  assert.match(stdout, /^slow .* starting.*\n.*\n {2}kept: its worker is at work/m);
  await host.abort(slow.session);
  await until(async () => (await listLeftovers("slow")).length === 0, "the worktree to go");
});

test("a worker ends with its worktree, pruned or removed by hand, and its name, todo and files are free", async () => {
  const { world, host, use, git, spawn, readReports } = await createParent(shared);
  const bot = await client(world);
  const prune = async () =>
    assert.equal((await peermesh(world.env, ["worktrees", "--prune"], { cwd: host.directory })).code, 0);
  const removals = { pruned: prune, removed: (worktree: string) => git("worktree", "remove", worktree) };
  for (const [name, remove] of Object.entries(removals)) {
    const { todos } = JSON.parse(await use("taskTodos", { action: "create", todos: [{ content: name }] }));
    const steps = [call("taskTodos", { action: "claim", id: todos[0].id }), call("reserve_files", { paths: [name] })];
    const { worktree, agent_id } = await spawn(name, steps.join("\n"));
    await readReports(name);
    const readState = async () => {
      const listed = JSON.parse(await use("taskTodos", { action: "list" })).todos;
      const reservations = await readFile(join(host.directory, ".opencode/state/.work/reservations.json"), "utf8");
      return [listed.find(({ id }) => id === todos[0].id).status, reservations.includes(name)];
    };
    assert.deepEqual(await readState(), ["in_progress", true]);
    await remove(worktree);
    await until(async () => !(await bot.peer(agent_id)), "the worker to leave");
    assert.deepEqual(await readState(), ["pending", false]);
    assert.doesNotMatch((await bot.me.send(agent_id, write("late.txt"))).status, /delivered|queued/);
    await client(world, { name });
    assert.equal(existsSync(worktree), false);
  }
});

test("the parent is told when a worktree is deleted under a worker in mid-turn", async () => {
  const { model, spawn, hold, readReports } = await createParent(shared);
  hold("uprooted");
  const { worktree, session_id } = await spawn("uprooted", "Wait");
  await model.read(session_id, "Wait");
  await rm(worktree, { recursive: true });
  assert.match((await readReports("uprooted")).join(), /because its worktree was removed/);
});

/** While a real host quits, a late request can load the plugin again, which would report the lost jobs. */
const takeDown = (host: Host) => (IS_FAKE ? host.stop() : host.kill());

test("workers whose worktrees go while their host is down end, and the one that owed a report sends it", async () => {
  const { host, model, session, bot, json, spawn, awaitState, readOnlyReport, listReports } = await createLead(shared);
  const [todo] = (await json("taskTodos", { action: "create", todos: [{ content: "Left over" }] })).todos;
  const idle = await spawn("rested", call("taskTodos", { action: "claim", id: todo.id }));
  await readOnlyReport("rested");
  await until(async () => !(await awaitState(idle, "finished")).report, "the report to be noted");
  const waiting = await spawn("stranded", call("Run", { command: "sleep", args: ["600"], run_in_background: true }));
  await awaitState(waiting, "waiting for job");
  await until(async () => (await listReports("stranded")).length > 0, "the note that it waits");
  await takeDown(host);
  for (const { worktree } of [idle, waiting]) await rm(worktree, { recursive: true });
  const letter = await bot.post(waiting.agent_id, "Too late");
  const requests = model.listRequests(waiting.session_id).length;

  await host.restart();
  await host.prompt(session, "I am back");
  await model.read(session, `has ended in mid-turn, because its folder ${waiting.worktree} is gone`);
  assert.equal(await bot.final(letter), "dropped");
  for (const { agent_id, worktree } of [idle, waiting]) {
    await until(async () => !(await bot.peer(agent_id)), "the worker to leave");
    assert.equal(existsSync(worktree), false);
  }
  await host.idle(session);
  assert.equal((await json("taskTodos", { action: "list" })).todos.find(({ id }) => id === todo.id).status, "pending");
  assert.deepEqual([(await listReports("rested")).length, (await listReports("stranded")).length], [1, 2]);
  assert.equal(model.listRequests(waiting.session_id).length, requests);
});

test("workers whose sessions are deleted while their host is down report that, and their mail is dropped", async () => {
  const { host, session, bot, spawn, awaitState, listReports } = await createLead(shared);
  const job = call("Run", { command: "sleep", args: ["600"], run_in_background: true });
  const workers = [await spawn("erased", job), await spawn("mailed", job, {})];
  for (const worker of workers) {
    await awaitState(worker, "waiting for job");
    await until(async () => (await listReports(worker.name)).length > 0, "the note that it waits");
  }
  await takeDown(host);
  await host.restart({ plugin: false });
  for (const worker of workers) await host.deleteSession(worker.session_id);
  const letter = await bot.post(workers[1].agent_id, "Too late");

  await host.restart({ plugin: undefined });
  await host.prompt(session, "I am back");
  for (const { name } of workers) {
    const report = await until(async () => (await listReports(name))[1], `a report from ${name}`);
    assert.match(report, /was interrupted, because its session was deleted\./);
  }
  assert.equal(await bot.final(letter), "dropped");
  await host.idle(session);
});

test("a worktree has the submodules, and OpenCode's packages without a change that could land", async () => {
  const { world, git, commit, spawn, readReports } = await createParent(shared);
  await writeFile(join(world.home, ".gitconfig"), '[protocol "file"]\nallow = always\n');
  await git("submodule", "add", await world.project("library"), "library");
  await git("add", "--force", ".opencode/package.json", ".opencode/package-lock.json");
  await commit(".opencode/.gitignore", "node_modules/\n");
  const { worktree } = await spawn("nested", "Go");
  assert.match((await readReports("nested"))[0], /nothing uncommitted/);
  for (const path of ["library/.git", ".opencode/node_modules/@opencode-ai/plugin"])
    assert.ok(existsSync(join(worktree, path)), path);
});
