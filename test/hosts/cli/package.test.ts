import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "../../support/cli.js";
import { agent, stored } from "../../support/mesh.js";
import { installed, sourceCopy, tarball } from "../../support/package.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const SOURCES = {
  "npm pack": tarball,
  "a git URL": async (world) => `git+file://${await sourceCopy(world)}`,
};

for (const [source, specOf] of Object.entries(SOURCES)) {
  test(`installed from ${source}, the plugin carries a message that peermesh sends`, async (t) => {
    const world = await World.create(t);
    const { folder, command } = await installed(world, await specOf(world));
    const host = await world.host("app", { plugin: folder });
    const { session, id } = await agent(host);
    const { code, stdout } = await launch([command, "send", id, "from the installed copy"], world.env).done;
    assert.match(`${code} ${stdout}`, /^0 (delivered|queued)/);
    await until(async () => (await stored(host, session)).includes("from the installed copy"), "the message");
  });
}
