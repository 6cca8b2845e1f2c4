import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Host } from "../../support/host.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { DAEMON } from "./process-setup.js";
import { allEnded, awaitFile, pidsIn } from "./setup.js";

const shared = {} as { world: World; host: Host };

before(async () => {
  shared.world = await World.create();
  shared.host = await shared.world.host("jobs", { options: { toolsets: "all" } });
});
after(() => shared.world.close());

/** A session whose subagent starts a job, which ends once `finish` is called. The subagent's last request is held. */
async function delegate(name: string) {
  const { host } = shared;
  const { model } = shared.world;
  const caller = await host.createSession();
  const args = ["-c", `${awaitFile(name)}; echo built; exit 7`];
  const task = call("Run", { command: "sh", args, run_in_background: true });
  let resume = () => {};
  const held = new Promise<undefined>((resolve) => {
    resume = () => resolve(undefined);
  });
  const isAfterStart = ({ userText, news }) => userText.includes(name) && news.includes('"status":"running"');
  model.rule((request) => (isAfterStart(request) ? held : undefined));
  await host.prompt(caller, host.subagentCall(task), { wait: false });
  const { session: subagent, news } = await until(() => model.requests.find(isAfterStart), "the job to start", 60_000);
  const finish = () => writeFileSync(join(host.directory, name), "");
  return { host, model, caller, subagent, task_id: /job_[a-z0-9]{8}/.exec(news)[0], resume, finish };
}

test("the job of a subagent that has returned reports to the caller, which can read it", async () => {
  const { host, model, caller, subagent, task_id, resume, finish } = await delegate("after-return");
  resume();
  await host.idle(caller);
  const asked = model.listRequests(subagent).length;
  finish();
  assert.match((await model.read(caller, `Job ${task_id}`)).news, /your subagent started, exited with code 7.*\nbuilt/);
  await host.idle(caller);
  assert.equal(JSON.parse(await host.callTool(caller, "job_output", { task_id })).output, "built\n");
  assert.equal(model.listRequests(subagent).length, asked);
});

test("a job that ends during a subagent's last step is read once, by the subagent or its caller", async () => {
  const { host, model, caller, subagent, task_id, resume, finish } = await delegate("last-step");
  finish();
  resume();
  const readers = () => model.requests.filter(({ news }) => news.includes(`Job ${task_id}`));
  await until(() => readers().length > 0, "the report to be read", 30_000);
  await host.idle(caller);
  await host.prompt(caller, "go on");
  assert.equal(readers().length, 1);
  const returnedAt = model.requests.indexOf(model.listRequests(caller)[1]);
  assert.ok(model.requests.findLastIndex(({ session }) => session === subagent) < returnedAt);
});

test("a job can write to /dev/stderr, and its daemon ends with a reload, of which the session is told", async () => {
  const { host, world } = shared;
  const session = await host.createSession();
  const cmd = `echo oops >/dev/stderr; ${DAEMON}`;
  const { task_id, output, note } = JSON.parse(await host.callTool(session, "Bash", { cmd, timeout: 25 }));
  assert.match(output, /^oops\n/);
  assert.match(note, /lives on/);
  await host.reload();
  await allEnded(pidsIn(output));
  await host.prompt(session, "go on");
  assert.match((await world.model.read(session, `Job ${task_id}`)).userText, /left in the background was killed/);
});
