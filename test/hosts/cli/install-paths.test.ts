import assert from "node:assert/strict";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
import { binary } from "../../support/opencode-setup.js";
import { scratch } from "../../support/scratch.js";
import { World } from "../../support/world.js";

/** A PATH that has this version as `opencode`. */
function pathWith(world: World, version: 1 | 2) {
  const folder = join(world.root, `bin${version}`);
  fs.mkdirSync(folder);
  fs.symlinkSync(binary(version), join(folder, "opencode"));
  return folder;
}

test("install, doctor and uninstall use the OPENCODE_CONFIG_DIR that version 2 reads", async (t) => {
  const world = await World.create(t);
  const OPENCODE_CONFIG_DIR = join(world.root, "elsewhere");
  const plain = { ...world.env, PATH: pathWith(world, 2) };
  const env = { ...plain, OPENCODE_CONFIG_DIR };
  await peermesh(plain, ["install"]);
  assert.match((await peermesh(env, ["doctor"])).stdout, /broken .*\/elsewhere does not list peermesh/);
  await peermesh(env, ["install"]);
  assert.equal((await peermesh(env, ["doctor"])).code, 0);
  const host = await world.host("app", { version: 2, plugin: false, env: { OPENCODE_CONFIG_DIR } });
  assert.ok((await host.commands()).includes("peers"));
  const { stdout } = await peermesh(env, ["uninstall"]);
  assert.match(stdout, /\.config\/opencode\/opencode\.json\n.*\/elsewhere\/opencode\.json\n/s);
});

test("version 1 reads both folders, so its entry stays where it is", async (t) => {
  const world = await World.create(t);
  const plain = { ...world.env, PATH: pathWith(world, 1) };
  const env = { ...plain, OPENCODE_CONFIG_DIR: join(world.root, "elsewhere") };
  await peermesh(plain, ["install"]);
  assert.match((await peermesh(env, ["install"])).stdout, /^Already in .*\.config\/opencode\/opencode\.json\n/);
});

const LAYOUTS = {
  Homebrew: { release: "Cellar/node@22/22.1.0_1", link: "opt/node@22" },
  snap: { release: "snap/node/9873", link: "snap/node/current" },
};

for (const [manager, { release, link }] of Object.entries(LAYOUTS)) {
  test(`install writes a path to ${manager}'s Node that outlasts an upgrade and the shell`, async (t) => {
    const home = scratch(t);
    fs.cpSync(process.execPath, join(home, release, "bin/node"));
    fs.mkdirSync(dirname(join(home, link)), { recursive: true });
    fs.symlinkSync(join(home, release), join(home, link));
    fs.symlinkSync(join(home, release), join(home, "this-shell"));
    await launch([join(home, "this-shell/bin/node"), CLI, "install", "gemini"], homeEnv(home)).done;
    const { mcpServers, hooks } = JSON.parse(fs.readFileSync(join(home, ".gemini/settings.json"), "utf8"));
    const node = join(home, link, "bin/node");
    assert.equal(mcpServers.peermesh.command, node);
    assert.ok(hooks.AfterTool[0].hooks[0].command.startsWith(`'${node}' `));
  });
}
