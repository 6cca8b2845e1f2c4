import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { launch } from "../../support/cli.js";
import { npm, sourceCopy, tarball } from "../../support/package.js";
import { World } from "../../support/world.js";

test("npm ci accepts the lock, which names no registry and suits this Node", async (t) => {
  const world = await World.create(t);
  const copy = await sourceCopy(world);
  assert.match(
    (await npm(copy, "ci", "--loglevel=notice", "--dry-run", "--ignore-scripts", "--engine-strict")).stdout,
    /added \d+ packages/,
  );
  assert.doesNotMatch(await world.git(copy, "show", "HEAD:package-lock.json"), /"resolved"/);
});

const SOURCES = {
  "npm pack": tarball,
  "a git URL": async (world) => `git+file://${await sourceCopy(world)}`,
};

for (const [source, specOf] of Object.entries(SOURCES)) {
  test(`a global install from ${source} gives a command that works`, async (t) => {
    const world = await World.create(t);
    const prefix = join(world.root, "global");
    await npm(world.root, "install", "--global", "--prefix", prefix, await specOf(world));
    await npm(world.root, "ls", "--global", "--prefix", prefix, "--all");
    const { code, stdout } = await launch([join(prefix, "bin/peermesh"), "install"], world.env).done;
    assert.equal(code, 0);
    assert.ok(stdout.includes(`load ${prefix}/lib/node_modules/opencode-peermesh.`), stdout);
  });
}
