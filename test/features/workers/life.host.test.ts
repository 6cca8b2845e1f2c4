import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { sharedHost, stored } from "../../support/mesh.js";
import { call, type Reply } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";
import { awaitFile, isAlive } from "../jobs/setup.js";
import { createLead, NEVER } from "./life-setup.js";
import { write } from "./setup.js";

const shared = sharedHost("lives", {
  options: { toolsets: "all", workerBudget: { tokens: 50_000 } },
  ask: ["edit"],
});

/** A worker that holds a todo, a file and a job, and whose next request gets `last`. */
async function spawnHolder(name: string, last: () => Reply | Promise<Reply>, args: object = {}) {
  const lead = await createLead(shared);
  const { model, host, world } = lead;
  const [{ id: todo }] = (await lead.json("taskTodos", { action: "create", todos: [{ content: `task of ${name}` }] }))
    .todos;
  const [pidFile, endFile] = [".pid", ".end"].map((end) => join(world.root, name + end));
  const steps = [
    call("taskTodos", { action: "claim", id: todo }),
    call("reserve_files", { paths: [`${name}.txt`] }),
    call("Bash", {
      cmd: `echo $$ > ${pidFile}; echo up; ${awaitFile(endFile)}`,
      wait_for_pattern: "up\n",
      timeout: 25,
    }),
  ];
  let isReady = false;
  const remove = model.rule(({ userText, messages }) => {
    if (!userText.includes(`You are "${name}"`) || messages.filter(({ role }) => role === "tool").length < 3) return;
    isReady = true;
    remove();
    return last();
  });
  const worker = await lead.spawn(name, steps.join("\n"), args);
  await until(() => isReady, "the worker to hold all three", 60_000);
  const pid = Number(await readFile(pidFile, "utf8"));
  const readHeld = async () => {
    const state = join(host.directory, ".opencode", "state");
    const [board, reserved] = await Promise.all(
      ["todos.json", ".work/reservations.json"].map((file) => readFile(join(state, file), "utf8")),
    );
    const isClaimed = JSON.parse(board).todos.find(({ id }) => id === todo).status === "in_progress";
    return { todo: isClaimed, file: reserved.includes(`${name}.txt`), job: isAlive(pid) };
  };
  /** Checks that one report has come, and that the worker holds nothing. */
  const expectBroken = async (state: string, opening: RegExp) => {
    const report = await lead.readOnlyReport(name);
    assert.match(report, opening);
    assert.ok(
      report.includes(`Freed: its claim on ${todo} (task of ${name}); its reservation of ${name}.txt.`),
      report,
    );
    await until(() => !isAlive(pid), "the job to end");
    assert.deepEqual(await readHeld(), { todo: false, file: false, job: false });
    if (state) await lead.awaitState(worker, state);
    return report;
  };
  return { ...lead, worker, todo, readHeld, expectBroken, endJob: () => writeFile(endFile, "") };
}

test("answer: a worker waits for its job, and has finished only after that", async () => {
  const { worker, awaitState, readHeld, endJob, listReports, model, session, host, todo } = await spawnHolder(
    "patient",
    () => ({ text: "It runs." }),
  );
  assert.match((await awaitState(worker, "waiting for job")).cause, /^job_/);
  await until(async () => (await listReports("patient")).length > 0, "the note");
  assert.deepEqual(await readHeld(), { todo: true, file: true, job: true });
  await endJob();
  await model.read(session, "has finished");
  await host.idle(session);
  const [note, report, ...more] = await listReports("patient");
  assert.match(note, /Your worker is waiting for job_.*It runs\./s);
  assert.match(report, new RegExp(`Your worker has finished\\..*It keeps its claim on ${todo}.*Tokens: \\d+ in`, "s"));
  assert.deepEqual(more, []);
  await awaitState(worker, "finished");
  assert.deepEqual(await readHeld(), { todo: true, file: true, job: false });
});

test("cut-off answer: it has failed", async () => {
  const cut = { text: "The half of", finish: "length" } as const;
  // OpenCode 2 asks the model to go on a few times.
  shared.world.model.rule(({ messages }) => (messages.some(({ text }) => text === cut.text) ? cut : undefined));
  const { expectBroken } = await spawnHolder("long", () => cut);
  await expectBroken("failed", /Your worker has failed: .*Ended: job_.*The half of/s);
});

test("provider error: it has failed, and needs the user", async () => {
  const { expectBroken, awaitState, worker } = await spawnHolder("unpaid", () => ({ status: 401 }));
  await expectBroken("failed", /Your worker has failed: .*401/);
  assert.equal((await awaitState(worker, "failed")).need, "failed");
});

test("overflow: it has failed", async () => {
  let go = () => {};
  const held = new Promise<Reply>((resolve) => {
    go = () => resolve({ tool: "getSessionID", args: {} });
  });
  const { expectBroken, model, worker } = await spawnHolder("full", () => held);
  model.overflow(worker.session_id);
  go();
  await expectBroken("failed", /Your worker has failed: /);
});

test("refused permission: it needs the user, and then has stopped", async () => {
  const [, tool, args] = /^CALL (\S+) (.+)$/.exec(write("never.txt"));
  const { expectBroken, awaitState, host, worker } = await spawnHolder("asker", () => ({
    tool,
    args: JSON.parse(args),
  }));
  await awaitState(worker, "needs user");
  const permission = await until(async () => (await host.permissions(worker.session_id))[0], "the prompt");
  await host.replyPermission(permission, "reject");
  await expectBroken("stopped", /Your worker has stopped, because a permission or question was refused/);
});

test("interrupt by the user: it has stopped", async () => {
  const { expectBroken, host, worker } = await spawnHolder("escaped", NEVER);
  await host.abort(worker.session_id);
  await expectBroken("stopped", /Your worker was interrupted\./);
});

test("interrupt by the parent, in a turn or while it waits: its job ends, and it stays stopped with no report", async () => {
  for (const [name, last] of [
    ["busy", NEVER],
    ["idle", () => ({ text: "It runs." })],
  ] as const) {
    const { json, worker, awaitState, readHeld, listReports, model, host, session } = await spawnHolder(name, last);
    if (name === "idle") await awaitState(worker, "waiting for job");
    assert.equal((await json("interrupt_agent", { agent_id: name })).was_working, name === "busy");
    assert.deepEqual(await readHeld(), { todo: false, file: false, job: false });
    await host.prompt(session, "Anything new?");
    await awaitState(worker, "stopped");
    assert.equal(model.listRequests(worker.session_id).length, 4);
    assert.deepEqual(
      (await listReports(name)).filter((text) => !text.includes("is waiting")),
      [],
    );
  }
});

test("deleted session: it was interrupted", async () => {
  let go = () => {};
  const held = new Promise<Reply>((resolve) => {
    go = () => resolve({ text: "Too late." });
  });
  const { expectBroken, host, worker } = await spawnHolder("gone", () => held);
  await host.deleteSession(worker.session_id);
  go();
  await expectBroken("", /Your worker was interrupted, because its session was deleted\./);
});

test("a budget stops a worker, and the report says why", async () => {
  const costly = { tool: "getSessionID", args: {}, tokens: { input: 60_000, output: 1 } };
  let go = () => {};
  const held = new Promise<Reply>((resolve) => {
    go = () => resolve(costly);
  });
  const { expectBroken, model, worker } = await spawnHolder("spender", () => held);
  model.gate(worker.session_id);
  go();
  await expectBroken("stopped", /Your worker was stopped, because it has used 60,0\d\d tokens.*workerBudget.*50,000/);
});

test("a provider's long refusal is told once, with its cause and the next try", async () => {
  const { spawn, model, awaitState, readOnlyReport, json } = await createLead(shared);
  model.rule(({ userText }) =>
    userText.includes('You are "limited"') ? { status: 429, message: "slow down", retryAfterSeconds: 3600 } : undefined,
  );
  const worker = await spawn("limited", "Try", {});
  const told = /Your worker is waiting for its provider: .*The next try is at \d{4}-\S+Z, in \d+ minutes/;
  assert.match(await readOnlyReport("limited"), told);
  assert.match((await awaitState(worker, "waiting for provider")).cause, /next try/);
  await json("interrupt_agent", { agent_id: "limited" });
});

realHostTest("killed host: the parent is told once, and mail resumes a worker with its history, in order", async () => {
  const lead = await spawnHolder("orphan", NEVER, { worktree: true });
  const { host, model, session, worker, expectBroken, spawn, readOnlyReport, listReports } = lead;
  const done = await spawn("done", "Say ok", {});
  await readOnlyReport("done");
  await until(async () => !(await lead.awaitState(done, "finished")).report, "the report to be noted");
  await host.kill();
  await host.restart();
  await host.prompt(session, "I am back");
  const report = await expectBroken("cut off", /Your worker was cut off, because its host ended\./);
  assert.ok(report.includes(`Branch ${worker.branch}`), report);

  await host.stop();
  await lead.bot.post("orphan", "first letter");
  await host.restart();
  await host.prompt(session, "Back again");
  await lead.bot.post("orphan", "second letter");
  assert.match((await model.read(worker.session_id, "second letter")).userText, /"orphan".*first letter.*second/s);
  await lead.bot.post("done", "one more thing");
  await model.read(done.session_id, "one more thing");
  await until(async () => (await listReports("done")).length === 2, "the second report");
  assert.equal((await stored(host, session)).split("was cut off").length, 2);
});
