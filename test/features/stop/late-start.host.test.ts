/** Turns that the host starts only after the stop has given up waiting for them. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { peermesh } from "../../support/cli.js";
import { call } from "../../support/model.js";
import { PLUGIN } from "../../support/opencode-setup.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { createLead } from "../workers/life-setup.js";

async function setUp(t: TestContext) {
  const world = await World.create(t);
  const host = await world.host("slow", { plugin: `${PLUGIN}/test/features/stop/slow-plugin` });
  const lead = await createLead({ world, host });
  const stop = async (...args: string[]) =>
    JSON.parse((await peermesh(world.env, ["stop", "--json", ...args], { cwd: host.directory })).stdout);
  /** Stops the project while the host holds the prompt that `cause` leads to, and then waits out its turn. */
  const stopMeanwhile = async (cause: () => Promise<unknown>) => {
    await writeFile(join(world.home, "hold"), "");
    await cause();
    await until(() => existsSync(join(world.home, "late")), "the prompt to be held", 60_000);
    const result = await stop("--all");
    assert.ok(result.success, JSON.stringify(result));
    await rm(join(world.home, "hold"));
    await until(() => !existsSync(join(world.home, "late")), "the late turn to end", 60_000);
  };
  return { ...lead, stop, stopMeanwhile };
}

test("a worker's first prompt that starts after --all makes no request, and does not end the pause", async (t) => {
  const { world, host, model, session, bot, stop, stopMeanwhile, awaitState, readOnlyReport } = await setUp(t);
  await stopMeanwhile(() =>
    host.prompt(session, call("spawn_agent", { name: "tardy", prompt: "Dig" }), { wait: false }),
  );
  const { id: agent_id } = (await bot.me.peers()).find(({ name }) => name === "tardy");
  const worker = JSON.parse(await readFile(join(world.meshDir, "registry", `${agent_id}.json`), "utf8")).session;
  assert.equal(model.listRequests(worker.id).length, 0);
  await awaitState({ agent_id }, "stopped");

  assert.equal((await stop("--resume")).wasPaused, true);
  assert.match(await readOnlyReport("tardy"), /Your worker was interrupted/);
  await bot.post("tardy", "Go on");
  assert.match((await model.read(worker.id, "Go on")).userText, /Dig/);
  await awaitState({ agent_id }, "finished");
});

test("a wake that starts after --all makes no request, and its mail is read after --resume", async (t) => {
  const { host, model, session, id, bot, stop, stopMeanwhile } = await setUp(t);
  const requests = model.listRequests(session).length;
  await stopMeanwhile(() => bot.post(id, "Wake up"));
  assert.equal(model.listRequests(session).length, requests);
  await stop("--resume");
  await model.read(session, "Wake up");
  await host.idle(session);
});
