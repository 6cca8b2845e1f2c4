import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { IS_FAKE } from "../../support/host.js";
import { sharedHost } from "../../support/mesh.js";
import { approvePlan, formatPlan, isPlanner, planCommand, revisePlan, startPlan } from "../../support/plan-steps.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("app");
const PLAN = formatPlan(["Add the table"], ["Add the route", 1]);

async function setUp() {
  const { world, host } = shared;
  for (const name of readdirSync(host.directory)) if (name.startsWith("plan.md")) rmSync(join(host.directory, name));
  const planning = { world, host, session: await host.createSession() };
  const findState = () => {
    const folder = join(world.meshDir, "plans");
    return join(folder, readdirSync(folder)[0], `${planning.session}.json`);
  };
  const crash = async () => {
    if (!IS_FAKE) await host.kill();
    await host.restart();
  };
  return { ...planning, planning, findState, crash, file: join(host.directory, "plan.md") };
}

test("after a restart the plan is still open and guarded, its planner still only reads, and it can be approved", async () => {
  const { planning, world, file, findState, crash } = await setUp();
  await startPlan(planning, "a login with passkeys", PLAN);
  await crash();
  assert.match(await planCommand(planning, "aprove"), /^error: plan\.md is still open/);
  assert.match(await planCommand(planning, "show"), /2\. Add the route/);
  assert.match(await revisePlan(planning, "shorter", formatPlan(["Do it all"])), /1 step/);
  assert.equal(existsSync(`${file}.1.bak`), false, "our own draft needs no backup");
  const { tools, userText } = world.model.requests.findLast(isPlanner);
  assert.match(userText, /a login with passkeys.*shorter/s);
  if (!IS_FAKE) assert.deepEqual(tools.map(({ name }) => name).sort(), ["glob", "grep", "read"]);
  await approvePlan(planning);
  await planning.host.idle(planning.session);
  assert.equal(existsSync(findState()), false);
});

realHostTest(
  "a request that a kill interrupted can be resumed, and an older file does not pass for its answer",
  async () => {
    const { planning, world, file, crash } = await setUp();
    writeFileSync(file, formatPlan(["An older step"]));
    const release = world.model.rule((request) => (isPlanner(request) ? new Promise(() => {}) : undefined));
    const listAsked = () => world.model.requests.filter((one) => isPlanner(one) && one.userText.includes("an export"));
    await planCommand(planning, "an export");
    await until(() => listAsked().length > 0, "the planner's request");
    await crash();
    assert.match(
      await planCommand(planning, "approve"),
      /^error: a restart interrupted .* plan\.md\. Use \/plan resume/,
    );
    release();
    const before = listAsked().length;
    assert.match(await startPlan(planning, "resume", PLAN), /2 steps.*kept as plan\.md\.1\.bak/s);
    assert.ok(listAsked().length > before);
    assert.match(await planCommand(planning, "resume"), /nothing to resume/);
    assert.match(await planCommand(planning, "cancel"), /Left the plan/);
    assert.match(await planCommand(planning, "show"), /no plan is open/);
    assert.equal(readFileSync(file, "utf8"), PLAN);
  },
);

test("damaged state is named and kept, and the plan opens again", async () => {
  const { planning, file, findState } = await setUp();
  await startPlan(planning, "a login", PLAN);
  for (const damage of ['{"draft":{"fi', "{}", '{"draft":{"file":7}}']) {
    writeFileSync(findState(), damage);
    const told = await planCommand(planning, "approve");
    const kept = /^error: .* is damaged, and is kept as (\S+)\. .*\/plan:FILE show/.exec(told)?.[1];
    assert.equal(readFileSync(kept, "utf8"), damage);
    assert.match(await planCommand(planning, ":plan.md show"), /2 steps/);
  }
  assert.equal(readFileSync(file, "utf8"), PLAN);
});

test("stored state that names another session as the planner gets a new planner", async () => {
  const { planning, host, findState } = await setUp();
  await startPlan(planning, "a login", PLAN);
  const readDraft = () => JSON.parse(readFileSync(findState(), "utf8")).draft;
  const other = await host.createSession();
  writeFileSync(findState(), JSON.stringify({ draft: { ...readDraft(), planner: other } }));
  assert.match(await revisePlan(planning, "shorter", formatPlan(["Do it all"])), /1 step/);
  assert.notEqual(readDraft().planner, other);
});

test("a deleted session's plan goes, an unknown session's goes once it is old, and the file stays", async () => {
  const { planning, host, session, file, findState, crash } = await setUp();
  await startPlan(planning, "a login", PLAN);
  const [recent, old] = ["ses_recent", "ses_old"].map((id) => join(dirname(findState()), `${id}.json`));
  for (const path of [recent, old]) writeFileSync(path, readFileSync(findState()));
  for (const path of [old, findState()]) utimesSync(path, 1, 1);
  await crash();
  await host.command(session, "peers");
  await until(() => !existsSync(old), "the old plan to go");
  assert.match(await planCommand(planning, "show"), /2 steps/);
  await host.deleteSession(session);
  await until(() => !existsSync(findState()), "the deleted session's plan to go");
  assert.deepEqual([existsSync(recent), readFileSync(file, "utf8")], [true, PLAN]);
});
