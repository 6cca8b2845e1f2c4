import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { VERSION } from "../../support/host.js";
import { agent, client, deliver } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

test("wrong options are reported by name and stop nothing, and a wrong inboundPolicy acts as hold", async (t) => {
  const world = await World.create(t);
  const wrong = { inboundPolicy: "acept", maxQueue: -1, colour: "red" };
  const host = await world.host("backend", { options: { ...wrong, name: "api", maxHeld: 1, heldExpiryMs: 1500 } });
  const { session, name } = await agent(host);
  assert.equal(name, "api");
  const foot = await host.command(session, "peers");
  for (const option of [...Object.keys(wrong), "the nearest to"]) {
    assert.ok(foot.includes(option), foot);
    if (VERSION === 1) await until(() => host.log().includes(option), `${option} in the log`);
    await until(() => host.toasts().join().includes(option), `${option} in a toast`);
  }

  const bot = await client(world);
  const [first, second] = await Promise.all([bot.me.send("api", "one"), bot.me.send("api", "two")]);
  assert.deepEqual([first.status, second.status], ["held", "full"]);
  assert.equal(await bot.final(first.id), "expired");
});

test("auto accepts from any worktree of the same project and holds the rest", async (t) => {
  const world = await World.create(t);
  const host = await world.host("backend", { options: { inboundPolicy: "auto" }, env: { PEERMESH_NAME: "main" } });
  const directory = join(world.root, "feature");
  await world.git(host.directory, "worktree", "add", "--quiet", directory);
  const worktree = await world.host("feature", { directory });
  await agent(host);
  const { session } = await agent(worktree);
  await deliver(worktree, session, "main", "rebased");
  const stranger = await client(world);
  assert.equal((await stranger.me.send("main", "hello")).status, "held");
  assert.equal(await stranger.final(await stranger.post("feature", "by directory name")), "delivered");
});
