import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { occurrences, sharedHost, stored } from "../../support/mesh.js";
import { PLUGIN } from "../../support/opencode-setup.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { createLead } from "./life-setup.js";
import { createParent, write } from "./setup.js";

const landCheck = `while [ -e "$HOME/hold" ]; do touch "$HOME/held"; sleep 0.1; done; ! grep -s BROKEN ./*.txt`;
const shared = sharedHost("lands", { options: { landCheck } });
const LAND = { land: true };

/** Keeps the next check running. */
async function holdCheck() {
  const [hold, held] = ["hold", "held"].map((name) => join(shared.world.home, name));
  await rm(held, { force: true });
  await writeFile(hold, "");
  return { reached: () => until(() => existsSync(held), "the check to start"), release: () => rm(hold) };
}

test("a conflict goes back to the worker, and the parent gets one report when the work has landed", async () => {
  const { host, model, git, commit, spawn, hold, readReports } = await createParent(shared);
  const release = hold("clash");
  const { session_id } = await spawn("clash", write("both.txt", "worker\n"), LAND);
  await commit("both.txt", "user\n");
  const repair = `git merge ${await git("branch", "--show-current")}; echo resolved > both.txt; git commit -qam Merge`;
  model.rule(({ session, news }) =>
    session === session_id && /conflicts with .* in both.txt/.test(news)
      ? { tool: host.shellCall("").split(" ")[1], args: { command: repair, description: "Resolve" } }
      : undefined,
  );
  release();
  const reports = await readReports("clash");
  assert.equal(reports.length, 1);
  assert.match(reports[0], /has landed, after 1 repair\..*The check passed/s);
  assert.equal(await readFile(join(host.directory, "both.txt"), "utf8"), "resolved\n");
});

test("a check that keeps failing goes back three times, and then to the parent", async () => {
  const { host, spawn, readReports, awaitState, json } = await createLead(shared);
  const { session_id, agent_id, worktree } = await spawn("stuck", write("bad.txt", "BROKEN\n"), LAND);
  const reports = await readReports("stuck");
  assert.equal(reports.length, 1);
  assert.match(reports[0], /has not landed, after 3 repairs\..*BROKEN/s);
  assert.equal(occurrences(await stored(host, session_id), "Your work did not land"), 3);
  assert.equal(existsSync(join(host.directory, "bad.txt")), false);
  assert.equal((await awaitState({ agent_id }, "needs user")).need, "not landed");
  await rm(join(worktree, "bad.txt"));
  assert.ok((await json("land_work", { agent_id })).success);
  assert.equal((await awaitState({ agent_id }, "finished")).need, undefined);
});

test("nothing lands from a worker that did nothing, failed or was interrupted", async () => {
  const { host, model, git, spawn, readReports } = await createParent(shared);
  const before = await git("rev-parse", "HEAD");
  await spawn("lazy", "Say ok", LAND);
  assert.match((await readReports("lazy"))[0], /Nothing was landed/);
  const afterWrite = (name: string, reply) =>
    model.rule(({ userText, messages }) =>
      userText.includes(`You are "${name}"`) && messages.some(({ role }) => role === "tool") ? reply : undefined,
    );
  afterWrite("unlucky", { status: 401 });
  await spawn("unlucky", write("half.txt"), LAND);
  assert.match((await readReports("unlucky"))[0], /has failed.*has not landed/s);
  afterWrite("stopped", new Promise(() => {}));
  const { session_id, worktree } = await spawn("stopped", write("half.txt"), LAND);
  await until(() => model.listRequests(session_id).length === 2, "the write");
  await host.abort(session_id);
  assert.match((await readReports("stopped"))[0], /was interrupted.*has not landed/s);
  assert.ok(existsSync(join(worktree, "half.txt")));
  assert.equal(await git("rev-parse", "HEAD"), before);
});

test("interrupt_agent stops a landing in its check", async () => {
  const { host, session, spawn, use } = await createParent(shared);
  const check = await holdCheck();
  await spawn("halted", write("halted.txt"), LAND);
  await check.reached();
  assert.match(await use("interrupt_agent", { agent_id: "halted" }), /"was_working":true/);
  await check.release();
  assert.match(await use("land_work", { agent_id: "halted" }), /"status": ?"landed"/);
  assert.doesNotMatch(await stored(host, session), /Your worker/);
});

test("a Plan session cannot start a worker that lands", async () => {
  const { git, use } = await createParent(shared);
  const result = await use("spawn_agent", { name: "planned", prompt: "Go", land: true }, { agent: "plan" });
  assert.match(result, /denied|prevents|rule/i);
  assert.doesNotMatch(await git("branch"), /planned/);
});

test("a reload during the check delays the landing, and it is reported once", async () => {
  const { host, session, git, spawn, readReports } = await createParent(shared);
  const check = await holdCheck();
  const { branch } = await spawn("steady", write("steady.txt"), LAND);
  await check.reached();
  await host.reload();
  await host.prompt(session, "Still here");
  await check.release();
  const reports = await readReports("steady");
  assert.equal(reports.length, 1);
  assert.match(reports[0], /has finished\..*Its work has landed/s);
  assert.equal(occurrences(await git("log", "--merges", "--format=%s"), branch), 1);
});

test("a turn that begins during the check puts the landing off until that turn ends", async () => {
  const { host, model, session, spawn, readReports } = await createParent(shared);
  const check = await holdCheck();
  const { session_id } = await spawn("eager", write("first.txt"), LAND);
  await check.reached();
  await host.prompt(session_id, write("second.txt"));
  assert.match((await readReports("eager"))[0], /has not landed yet, because it has begun another turn/);
  assert.equal(existsSync(join(host.directory, "first.txt")), false);
  await check.release();
  await model.read(session, "Its work has landed");
  assert.equal((await readReports("eager")).length, 2);
  for (const file of ["first.txt", "second.txt"]) assert.ok(existsSync(join(host.directory, file)), file);
});

realHostTest("after a kill the work still lands by itself, unless the stored order is damaged", async () => {
  const { host, model, session, spawn, use, readReports } = await createParent(shared);
  const { session_id, agent_id } = await spawn("survivor", write("early.txt"), LAND);
  await readReports("survivor");
  const workAfterKill = async (file: string, report: string) => {
    await host.idle(session);
    await host.kill();
    await host.restart();
    await host.prompt(session, "Back again");
    const countReports = () => model.listRequests(session).at(-1).userText.split(report).length;
    const before = countReports();
    await host.callTool(session_id, "list_agents", {});
    await host.prompt(session_id, write(file));
    await until(() => countReports() > before, report, 60_000);
    await host.idle(session);
    return existsSync(join(host.directory, file));
  };
  assert.equal(await workAfterKill("late.txt", "Its work has landed"), true);
  await writeFile(join(shared.world.meshDir, "mailboxes", agent_id, "landing.json"), "{");
  assert.equal(await workAfterKill("last.txt", "has not landed, because OpenCode restarted"), false);
  assert.match(await use("land_work", { agent_id: "survivor" }), /"status": ?"landed"/);
});

realHostTest("the parent's config names the check, also when the worktree does not have that file", async (t) => {
  const world = await World.create(t);
  const directory = await world.project("own-config");
  await writeFile(join(world.home, ".config/opencode/opencode.json"), JSON.stringify({ plugin: [PLUGIN] }));
  const plugin = [[PLUGIN, { landCheck: "test -e a.txt" }]];
  await writeFile(join(directory, "opencode.json"), JSON.stringify({ plugin }));
  const host = await world.host("own-config", { directory, plugin: false });
  const { spawn, readReports } = await createParent({ world, host });
  const { agent_id } = await spawn("one", write("a.txt", "a\n"), LAND);
  assert.match((await readReports("one"))[0], /The check passed: test -e a\.txt/);
  const order = JSON.parse(await readFile(join(world.meshDir, "mailboxes", agent_id, "landing.json"), "utf8"));
  assert.equal(order.options.landCheck, "test -e a.txt", "it is kept for when the parent's directory is not loaded");
});
