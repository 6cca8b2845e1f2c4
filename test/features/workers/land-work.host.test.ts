import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { sharedHost, stored } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import { createParent, write } from "./setup.js";

const shared = sharedHost("landing", { options: { landCheck: "test -e same.txt" } });

test("land_work lands, tells an affected peer without a wake, and wakes a worker for its conflict", async () => {
  const { host, model, use, spawn, readReports } = await createParent(shared);
  await spawn("first", write("same.txt", "first\n"));
  await readReports("first");
  const second = await spawn("second", write("same.txt", "second\n"));
  await readReports("second");
  assert.match(await use("land_work", { agent_id: "first" }, { agent: "plan" }), /denied|prevents|rule/i);
  assert.equal(existsSync(join(host.directory, "same.txt")), false);

  const requests = model.listRequests(second.session_id).length;
  const landed = JSON.parse(await use("land_work", { agent_id: "first" }, { agent: "build" }));
  assert.deepEqual([landed.status, landed.files, landed.check], ["landed", ["same.txt"], "test -e same.txt"]);
  assert.ok(existsSync(join(host.directory, "same.txt")));
  await until(async () => /has landed.*same.txt/.test(await stored(host, second.session_id)), "the notice");
  await use("list_agents", {});
  assert.equal(model.listRequests(second.session_id).length, requests);

  assert.equal(JSON.parse(await use("land_work", { agent_id: second.agent_id })).status, "conflict");
  assert.match((await model.read(second.session_id, "did not land")).news, /conflicts with .* in same.txt.*git merge/);
});

test("land_work refuses a worker in mid-turn, and a worker that calls it", async () => {
  const { model, use, spawn, hold, readReports, listResults } = await createParent(shared);
  const release = hold("busy");
  const { session_id } = await spawn("busy", call("land_work", { agent_id: "first" }));
  await model.read(session_id, "land_work");
  assert.match(await use("land_work", { agent_id: "busy" }), /blocked.*mid-turn/s);
  release();
  await readReports("busy");
  assert.match((await listResults(session_id))[0], /a worker cannot land/);
});
