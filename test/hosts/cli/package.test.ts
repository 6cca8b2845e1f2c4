import assert from "node:assert/strict";
import { lstatSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launch, ROOT } from "../../support/cli.js";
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

test("an install is under 50 MB, gives no warning, and has types that resolve", async (t) => {
  const world = await World.create(t);
  const { project, warnings } = await installed(world, await tarball(world));
  assert.doesNotMatch(warnings, /EBADENGINE|deprecated|install-scripts/);
  const files = readdirSync(project, { recursive: true, encoding: "utf8" });
  const megabytes = files.reduce((sum, file) => sum + (lstatSync(join(project, file)).blocks * 512) / 2 ** 20, 0);
  t.diagnostic(`${megabytes.toFixed(0)} MB`);
  assert.ok(megabytes < 50, `${megabytes} MB`);

  writeFileSync(
    join(project, "bot.mts"),
    `import { join } from "opencode-peermesh/client";
    const me = await join({ name: "bot", onMessage: ({ text }) => text.trim() });
    export const count: number = (await me.send("ann", "Hello")).status;`,
  );
  const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
  const tsc = [
    join(ROOT, "node_modules/.bin/tsc"),
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    ...types,
    "bot.mts",
  ];
  const { stdout } = await launch(tsc, world.env, { cwd: project }).done;
  // The one fault is the script's own: a status is no number.
  assert.deepEqual(stdout.match(/^\S.*error TS\d+/gm), ["bot.mts(3,18): error TS2322"], stdout);
});
