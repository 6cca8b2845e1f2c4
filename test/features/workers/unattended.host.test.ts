import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { readOptions } from "../../../src/mesh/options.js";
import { CLI, launch, peermesh } from "../../support/cli.js";
import { sharedHost, stored } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { awaitFile } from "../jobs/setup.js";
import { createLead } from "./life-setup.js";
import { write } from "./setup.js";

const shared = sharedHost("unattended");

test("a worker runs on the model that is named, and an unknown one is refused with the nearest names", async () => {
  const { json, spawn, model, readOnlyReport, host } = await createLead(shared);
  for (const wanted of ["scripted/othr", "other"])
    assert.match(
      (await json("spawn_agent", { prompt: "x", model: wanted })).error,
      /there is no model ".*The nearest are "scripted\/other"/,
    );
  const steps = [write("kept.txt"), host.shellCall("git add kept.txt && git commit -qm Keep"), write("loose.txt")];
  const worker = await spawn("priced", steps.join("\n"), { model: "scripted/other", worktree: true });
  const facts =
    /1 commit \([0-9a-f]+\), 2 files changed: kept\.txt, loose\.txt\. Tokens: \d+ in, \d+ out\. Cost: \$0\./;
  assert.match(await readOnlyReport("priced"), facts);
  assert.equal(model.listRequests(worker.session_id)[0].model, "other");
});

test("peermesh log has a worker's assignment, which is seen once the model has answered a request with it", async (t) => {
  const { spawn, readOnlyReport, world, model, bot, id } = await createLead(shared);
  const readLog = async () => JSON.parse((await peermesh(world.env, ["log", "--json", "--peer", "logged"])).stdout);
  const recover = model.rule(({ userText }) => (userText.includes('You are "logged"') ? { status: 401 } : undefined));
  await spawn("logged", "Count the stars", {});
  await readOnlyReport("logged");
  const [first, second] = await readLog();
  assert.deepEqual([first.from.id, first.to.name, first.text, first.seen], [id, "logged", "Count the stars", false]);
  assert.match(second.text, /^Your worker has failed/);

  const follower = launch([process.execPath, CLI, "log", "--json", "--follow", "--grep", first.id], world.env);
  t.after(() => follower.child.kill());
  await until(() => follower.output.stdout.includes('"seen":false'), "the log to be followed");
  recover();
  await bot.post("logged", "Try again");
  await until(() => follower.output.stdout.includes('"seen":true'), "the assignment to be seen");
  assert.equal((await readLog())[0].seen, true);
});

test("a worker's assignment is not seen if a compaction comes before the first answer", async () => {
  const { spawn, readOnlyReport, awaitState, world, host, model, bot } = await createLead(shared);
  const recover = model.rule(({ userText }) => (userText.includes('You are "summed"') ? { status: 401 } : undefined));
  const worker = await spawn("summed", "Count the stars", {});
  await readOnlyReport("summed");
  recover();
  await host.compact(worker.session_id);
  await host.idle(worker.session_id);
  assert.equal(model.listSummaries(worker.session_id).length, 1);
  await bot.seen(await bot.post("summed", "Try again"));
  await awaitState(worker, "finished");
  const [first] = JSON.parse((await peermesh(world.env, ["log", "--json", "--peer", "summed"])).stdout);
  assert.deepEqual([first.text, first.seen], ["Count the stars", false]);
});

test("a report that is too long has the whole of it attached", async () => {
  const { spawn, model, readOnlyReport } = await createLead(shared);
  const text = `${"é".repeat(9000)} the end`;
  model.rule(({ userText }) => (userText.includes('You are "wordy"') ? { text } : undefined));
  await spawn("wordy", "Talk", {});
  const [path] = /\/[^\s"]+report\.md/.exec(await readOnlyReport("wordy"));
  const whole = await readFile(path, "utf8");
  assert.ok(whole.startsWith("Your worker has finished.") && whole.endsWith(text));
});

test("a worker waits for a todo that is not ready, and its completion costs the lead one message and one turn", async () => {
  const { json, spawn, model, session, awaitState, host, listReports } = await createLead(shared);
  const todos = [
    { id: "a", content: "first" },
    { id: "b", content: "second", depends_on: ["a"] },
    { id: "c", content: "third", depends_on: ["a"] },
  ];
  const [a, b, c] = (await json("taskTodos", { action: "create", todos })).todos.map(({ id }) => id);
  const [worker, spare] = [
    await spawn("second", call("taskTodos", { action: "claim", id: b }), {}),
    await spawn("third", call("taskTodos", { action: "claim", id: c }), {}),
  ];
  for (const one of [worker, spare]) await awaitState(one, "waiting for todo");
  await until(async () => (await listReports("second")).length + (await listReports("third")).length === 2, "notes");
  assert.doesNotMatch(await stored(host, session), /has finished/);

  await json("taskTodos", { action: "update", id: c, status: "cancelled" });
  await awaitState(spare, "finished");
  await model.read(session, "has finished");
  await host.idle(session);

  const steps = [
    { tool: "taskTodos", args: { action: "update", id: b, status: "completed" } },
    { tool: "taskTodos", args: { action: "claim" } },
    { text: "All done." },
  ];
  model.rule((request) => (request.session === worker.session_id ? steps.shift() : undefined));
  const gate = model.gate(worker.session_id);
  await json("taskTodos", { action: "update", id: a, status: "completed" });
  await gate.reached();
  const before = model.listRequests(session).length;
  gate.open();
  const { news } = await model.read(session, "All done.");
  await host.idle(session);
  assert.ok(news.includes("Your worker has finished.") && news.includes(`It completed ${b} (second).`), news);
  assert.doesNotMatch(await stored(host, session), /I completed/);
  assert.equal(model.listRequests(session).length - before, 1);
});

test("mail wakes at most eight workers at once, and the next has its turn when one ends", async () => {
  const { spawn, model, bot, awaitState, readStatus } = await createLead(shared);
  const workers = [];
  for (let n = 0; n < 9; n++) {
    workers.push(await spawn(`many-${n}`, "Say ok", {}));
    await awaitState(workers[n], "finished");
  }
  const gates = workers.map(({ session_id }) => model.gate(session_id));
  await Promise.all(workers.map(({ name }) => bot.post(name, "More")));
  const listStates = async () => (await Promise.all(workers.map(readStatus))).map(({ state }) => state);
  const states = await until(() => listStates().then((all) => !all.includes("finished") && all), "nine wakes", 30_000);
  assert.deepEqual(states.toSorted(), ["waiting for its turn", ...Array(8).fill("working")]);
  const last = states.indexOf("waiting for its turn");
  assert.equal(model.listRequests(workers[last].session_id).length, 1);
  gates[(last + 1) % 9].open();
  await gates[last].reached();
  for (const gate of gates) gate.open();
  for (const worker of workers) await awaitState(worker, "finished");
});

test("a silent worker has stalled and is told once, and one in a long command has not", async () => {
  await shared.host.restart({ options: { stallMs: 1500 } });
  const { spawn, hold, host, world, awaitState, readStatus, readOnlyReport, model, session } = await createLead(shared);
  const started = `${world.root}/started`;
  const runner = await spawn("runner", host.shellCall(`echo up > ${started}; sleep 100`), {});
  await until(() => readFile(started).catch(() => undefined), "the command", 30_000);
  const release = hold("silent");
  const silent = await spawn("silent", "Think", {});
  assert.match(await readOnlyReport("silent"), /Your worker has stalled: no model output and no tool at work/);
  assert.equal((await awaitState(silent, "needs user")).need, "stalled");
  assert.equal((await readStatus(runner)).state, "working");
  release();
  await model.read(session, "has finished");
  assert.equal((await awaitState(silent, "finished")).need, undefined);
});

test("a worker has failed if the message about the end of its job is refused", async () => {
  await shared.host.restart({ options: { toolsets: "all", maxMessageBytes: 40 } });
  const { spawn, world, awaitState, listReports } = await createLead(shared);
  const endFile = `${world.root}/untold.end`;
  const worker = await spawn(
    "untold",
    call("Run", { command: "sh", args: ["-c", awaitFile(endFile)], run_in_background: true }),
    {},
  );
  await awaitState(worker, "waiting for job");
  await writeFile(endFile, "");
  assert.match((await awaitState(worker, "failed")).cause, /^the end of job_\w+ cannot be told .* the limit is 40/);
  await until(async () => (await listReports("untold")).join().includes("Your worker has failed"), "the report");
});

test("a budget that is no number above 0 is refused by name", () => {
  for (const workerBudget of [5, "much", { tokens: "many" }, { tokens: 0 }, { cost: -1 }, { cost: "1$" }]) {
    const { options, problems } = readOptions({ workerBudget }, {});
    assert.equal(options.workerBudget, undefined);
    assert.match(problems.join(), /option "workerBudget" must hold numbers above 0, such as .*\(it is /);
  }
});
