import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { peermesh } from "../../support/cli.js";
import { agent, client, occurrences, sharedHost, stored } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";
import { createParent } from "../workers/setup.js";

const options = { toolsets: ["mesh", "state", "team", "jobs"], maxHops: 5 };
const shared = sharedHost("crew", { options });
const PATIENCE_MS = 60_000;

/** Only time shows that nothing comes. A due wake is put off by 2 s at most. */
const outlastWakes = () => sleep(2500);

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function setUp() {
  const { world, host } = shared;
  const parent = await createParent(shared);
  const stop = async (...args: string[]) => {
    const { code, stdout, stderr } = await peermesh(world.env, ["stop", "--json", ...args], { cwd: host.directory });
    assert.equal(stderr, "");
    return { code, ...JSON.parse(stdout) };
  };
  /** Scripts of this file are in another project, so that `--all` does not concern them. */
  const bot = await client(world);
  /** A worker that has a job, and whose model never answers after that. */
  const spawnBusy = async (name: string, args = {}) => {
    const pidFile = join(world.root, `${name}.pid`);
    const job = { command: "sh", args: ["-c", `echo $$ > ${pidFile}; exec sleep 600`], run_in_background: true };
    let isHeld = false;
    world.model.rule(({ userText, messages }) => {
      if (isHeld || !userText.includes(`You are "${name}"`) || messages.at(-1)?.role !== "tool") return undefined;
      isHeld = true;
      return new Promise(() => {});
    });
    const worker = await parent.spawn(name, call("Run", job), args);
    const readPid = async () => Number(await readFile(pidFile, "utf8").catch(() => ""));
    await until(() => isHeld, `${name} to be at work`, PATIENCE_MS);
    return { ...worker, pid: await until(readPid, `the job of ${name}`) };
  };
  return { ...parent, stop, bot, spawnBusy };
}

test("--all stops eight workers and their jobs, and nothing wakes them before --resume, even after a restart", async () => {
  const { host, model, session, id, stop, bot, spawnBusy } = await setUp();
  const workers = [];
  for (let n = 1; n <= 8; n++) workers.push(await spawnBusy(`w${n}`, { worktree: n === 8 }));
  const before = await bot.post(workers[0].agent_id, "sent before the stop");
  await bot.final(before);

  const { code, results, paused } = await stop("--all");
  const requests = model.requests.length;
  assert.deepEqual([code, paused], [0, true], JSON.stringify(results));
  for (const { agent_id, session_id, pid, worktree } of workers) {
    assert.equal(results.find((result) => result.id === agent_id).detail, "its turn has ended");
    if (!worktree) assert.equal(await host.status(session_id), "idle");
    await until(() => !isAlive(pid), "its job to end");
  }
  const during = await bot.post(id, "sent during the stop");
  assert.equal(await bot.final(during), "delivered");
  await outlastWakes();
  assert.equal(model.requests.length, requests);
  assert.ok(!(await bot.me.status(during)).seen);

  assert.equal((await stop("--resume")).wasPaused, true);
  await Promise.all([bot.seen(before), bot.seen(during)]);
  await model.read(session, 'from "w8"');
  await host.idle(session);

  await stop("--all");
  await host.restart();
  await host.command(session, "peers-name");
  const count = model.requests.length;
  const late = await bot.post(id, "sent after the restart");
  assert.equal(await bot.final(late), "delivered");
  await outlastWakes();
  assert.equal(model.requests.length, count);
  await agent(host);
  await bot.seen(late);
  assert.equal(occurrences(await stored(host, session), "sent after the restart"), 1);
  assert.equal((await stop("--resume")).wasPaused, false);
});

test("a worker that is being spawned during --all does not start", async () => {
  const { world, host, model, session, stop, put, git } = await setUp();
  const [reached, open] = [join(world.root, "reached"), join(world.root, "open")];
  const hook = `#!/bin/sh\ntouch ${reached}\nwhile [ ! -e ${open} ]; do sleep 0.1; done\n`;
  await put(".git/hooks/post-checkout", hook, 0o755);
  await host.prompt(session, call("spawn_agent", { name: "late", prompt: "Work", worktree: true }), { wait: false });
  await until(() => existsSync(reached), "the worktree to be checked out");
  assert.equal((await stop("--all")).code, 0);
  const requests = model.requests.length;
  await writeFile(open, "");
  await until(async () => !(await git("worktree", "list")).includes("late"), "the worktree to be removed");
  await outlastWakes();
  assert.equal(model.requests.length, requests);
  await stop("--resume");
});

test("/peers-stop ends the turn of a session and of its subagent, and later mail wakes it", async () => {
  const { host, model, session, bot } = await setUp();
  const other = await agent(host);
  const isSubagent = ({ userText }) => userText.includes("Dig deep") && !userText.includes("CALL");
  model.rule((request) => (isSubagent(request) ? new Promise(() => {}) : undefined));
  await host.prompt(other.session, host.subagentCall("Dig deep"), { wait: false });
  const subagent = await until(() => model.requests.find(isSubagent), "the subagent's request");
  const text = await host.command(session, "peers-stop", `nobody "${other.id}"`);
  assert.match(
    text,
    /1 of 2 have stopped:\nNOT stopped "nobody": no peer is called .*\nStopped ".*": its turn has ended\./,
  );
  assert.deepEqual([await host.status(other.session), await host.status(subagent.session)], ["idle", "idle"]);
  await bot.seen(await bot.post(other.id, "go on"));
  assert.match(await host.command(session, "peers-stop", "--al"), /error: "--al" is no flag/);
  assert.match(await host.command(session, "peers-stop", "a --all"), /error: give either/);
});

realHostTest("a frozen host is named as not stopped", async (t) => {
  const { host, id, stop } = await setUp();
  process.kill(host.pid, "SIGSTOP");
  t.after(() => process.kill(host.pid, "SIGCONT"));
  const { code, results } = await stop(id);
  assert.deepEqual([code, results[0].stopped], [1, false]);
  assert.match(results[0].detail, new RegExp(`process ${host.pid}.* does not answer`));
});

test("ten asks in one task pass maxHops, and endless asks do not", async () => {
  const { model, session, spawn } = await setUp();
  model.rule((request) => {
    const id = /It is waiting for your reply: use send_message with reply_to "(.+?)"/.exec(request.news)?.[1];
    return request.session === session && id
      ? { tool: "send_message", args: { reply_to: id, message: "The answer" } }
      : undefined;
  });
  let answers = 0;
  model.rule(({ userText, news }) => {
    const parent = /^You are "curious".*?(session-[a-z0-9]+)/s.exec(userText)?.[1];
    if (!parent) return undefined;
    if (news.includes("The answer")) answers++;
    else if (answers > 0) return { text: `Cut off: ${news}` };
    return { tool: "send_message", args: { to: parent, message: "Why?", wait_seconds: 30 } };
  });
  await spawn("curious", "Ask", {});
  const findEnd = () => model.requests.find(({ news }) => /^held: |is held until/im.test(news));
  await until(findEnd, "the exchange to be held", 2 * PATIENCE_MS);
  assert.equal(answers, 20);
});

realHostTest("interrupt_agent in a second process stops the worker", async () => {
  const { world, host, model, session, spawnBusy } = await setUp();
  const worker = await spawnBusy("distant");
  const second = await world.host("crew", { directory: host.directory, options });
  const result = JSON.parse(await second.callTool(session, "interrupt_agent", { agent_id: "distant" }));
  assert.deepEqual([result.success, result.was_working], [true, true], result.error);
  assert.equal(await host.status(worker.session_id), "idle");
  await until(() => !isAlive(worker.pid), "its job to end");
  await outlastWakes();
  assert.equal(model.listRequests(worker.session_id).length, 2);
});
