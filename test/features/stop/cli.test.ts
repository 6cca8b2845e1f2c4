import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { buildRelease, RELEASE, skip } from "../../compat/release.js";
import { machine, sees, server } from "../../mesh/nats/machines.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { FakeHost } from "../../support/fake/driver.js";
import { mcp } from "../../support/mcp.js";
import { agent, client } from "../../support/mesh.js";
import { NO_NATS } from "../../support/nats.js";
import { scratch, until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

test("wrong usage stops nothing and exits with 2", async (t) => {
  const env = homeEnv(scratch(t));
  for (const args of [[], ["a", "--all"], ["--all", "--resume"], [" "]]) {
    const { code, stderr } = await peermesh(env, ["stop", ...args]);
    assert.deepEqual([code, /^error: (give either|a name is empty)/.test(stderr)], [2, true], stderr);
  }
  assert.match((await peermesh(env, ["stop", "--resume"])).stdout, /was not stopped, so nothing changes/);
});

test("an MCP agent, a script and an unknown name are not stopped, each with its cause", async (t) => {
  const world = await World.create(t);
  const cwd = await world.project("app");
  await client(world, { name: "script" });
  await (await client(world, { name: "gone" })).me.close();
  await (await mcp(t, world.env, { args: ["--name", "codex"], cwd })).call("list_agents", {});
  const named = await peermesh(world.env, ["stop", "script", "gone", "Script", "x\x1b[2J"]);
  assert.equal(named.code, 1);
  assert.match(
    named.stdout,
    /^NOT stopped "script": it is a script.*\nStopped "gone": it is not running\.\nNOT .*no peer.*\n$/,
  );
  assert.ok(!named.stdout.includes("\x1b"));
  const all = await peermesh(world.env, ["stop", "--all"], { cwd });
  assert.equal(all.code, 1);
  assert.match(all.stdout, /^NOT stopped "codex": it is an MCP agent.*\nMail wakes no session of .*app until/);
});

test(`a session of ${RELEASE} is not stopped`, { skip }, async (t) => {
  const world = await World.create(t);
  const plugin = pathToFileURL(join(buildRelease(), "dist/server.js")).href;
  const { id } = await agent(await new FakeHost(world, { directory: await world.project("app"), plugin }).launch());
  const { code, stdout } = await peermesh(world.env, ["stop", id]);
  assert.equal(code, 1);
  assert.match(stdout, /^NOT stopped .* runs an older release of peermesh/);
});

test("a peer on another machine is named as not stopped", { skip: NO_NATS }, async (t) => {
  const { url } = await server(t);
  await machine(t, url, "b").peer("bob");
  await sees(await machine(t, url, "c").peer("cat"), "bob@b");
  const env = { ...homeEnv(scratch(t)), PEERMESH_NATS_URL: url, PEERMESH_MACHINE: "a" };
  const { code, stdout } = await peermesh(env, ["stop", "bob@b"]);
  assert.equal(stdout, 'NOT stopped "bob@b": it is on another machine. Run peermesh stop there.\n');
  assert.equal(code, 1);
});

test("a sender is told of the pause for as long as it lasts", async (t) => {
  const world = await World.create(t);
  const cwd = await world.project("app");
  const { id } = await agent(await new FakeHost(world, { directory: cwd }).launch());
  const { me } = await client(world);
  // On a slow machine a send may return before its delivery.
  const deliver = () =>
    until(async () => {
      const result = await me.send(id, "hello");
      return result.status === "delivered" && result;
    }, "a delivery");
  assert.equal((await peermesh(world.env, ["stop", "--all"], { cwd })).code, 0);
  assert.match((await deliver()).detail, /the user has stopped that project/);
  await peermesh(world.env, ["stop", "--resume"], { cwd });
  await until(async () => (await deliver()).detail === undefined, "the hint to go");
});
