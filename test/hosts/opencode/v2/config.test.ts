import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { peermesh } from "../../../support/cli.js";
import { PLUGIN } from "../../../support/opencode-setup.js";
import { until } from "../../../support/scratch.js";
import { World } from "../../../support/world.js";

async function machine(t, version) {
  const world = await World.create(t);
  const directory = await world.project("app");
  const folder = `${world.home}/.config/opencode`;
  const write = (path, config) => writeFile(path, JSON.stringify(config));
  const install = async () => assert.equal((await peermesh(world.env, ["install"])).code, 0);
  /** The names of the peers while a host runs whose only word of the plugin is in files. */
  const peers = async () => {
    const host = await world.host("app", { version, directory, plugin: false });
    assert.equal((await host.commands()).filter((name) => name === "peers").length, 1);
    await host.prompt(await host.createSession(), "Hello");
    const online = async () => {
      const listed = JSON.parse((await peermesh(world.env, ["list", "--json"])).stdout);
      const names = listed.filter(({ state }) => state !== "offline").map(({ name }) => name);
      return names.length > 0 && names;
    };
    return until(online, "a peer", 30_000).finally(() => host.stop());
  };
  return { directory, folder, write, install, peers };
}

for (const version of [1, 2]) {
  test(`OpenCode ${version}: an installed config gives one peer, with the options that "plugins" had`, async (t) => {
    const m = await machine(t, version);
    await m.write(`${m.folder}/opencode.json`, { plugins: [{ package: PLUGIN, options: { name: "kept" } }] });
    await m.install();
    assert.deepEqual(await m.peers(), ["kept"]);
  });

  test(`OpenCode ${version}: a plugin in both lists of a file and in the project's config gives one peer`, async (t) => {
    const m = await machine(t, version);
    await m.install();
    const path = `${m.folder}/opencode.json`;
    await m.write(path, { ...JSON.parse(await readFile(path, "utf8")), plugins: [PLUGIN] });
    await m.write(`${m.directory}/opencode.json`, { plugin: [PLUGIN] });
    assert.match((await m.peers()).join(), /^app-\w+$/);
  });
}

test('OpenCode 2 reads "plugin" beside a "plugins" list', async (t) => {
  const m = await machine(t, 2);
  await m.write(`${m.folder}/opencode.json`, { plugins: ["-opencode.wellknown"] });
  await m.install();
  assert.match((await m.peers()).join(), /^app-\w+$/);
});
