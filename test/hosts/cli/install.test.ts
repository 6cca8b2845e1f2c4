import assert from "node:assert/strict";
import * as fs from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { parse } from "jsonc-parser";
import { homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { binary, environment } from "../../support/opencode-setup.js";
import { scratch } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const COPY = resolve(ROOT);
const US = JSON.stringify(COPY);

function machine(t, files = {}) {
  const home = scratch(t);
  const folder = `${home}/xdg/opencode`;
  fs.mkdirSync(folder, { recursive: true });
  const write = (name, text) => fs.writeFileSync(`${folder}/${name}`, text);
  for (const [name, text] of Object.entries(files)) write(name, text);
  const read = (name) => fs.readFileSync(`${folder}/${name}`, "utf8");
  const run = (command) => peermesh({ ...homeEnv(home), XDG_CONFIG_HOME: `${home}/xdg` }, [command]);
  return { home, folder, write, read, run, list: (name) => JSON.parse(read(name)).plugin };
}

test("install adds only its entry, a repeat adds nothing, and uninstall gives the same bytes back", async (t) => {
  const layouts = [
    ['{"plugin":["a"],"x":1}', `{"plugin":["a", ${US}],"x":1}`],
    ["{}", `{"plugin": [${US}]}`],
    ['\ufeff{\r\n\t"x": 1 // é\r\n}', `\ufeff{\r\n\t"x": 1, // é\r\n\t"plugin": [${US}]\r\n}`],
    [
      '{\n "plugin": [\n  "a", // , a\n  // "b"\n ],\n}\n',
      `{\n "plugin": [\n  "a", // , a\n  // "b"\n  ${US},\n ],\n}\n`,
    ],
    ['{ "plugin": [ "a" /* , */ ] }', `{ "plugin": [ "a", /* , */ ${US} ] }`],
    ['{"plugin": ["a"], "plugin": ["b"]}', `{"plugin": ["a"], "plugin": ["b", ${US}]}`],
  ];
  for (const [before, after] of layouts) {
    const m = machine(t, { "opencode.jsonc": before, "tui.json": before });
    for (const [command, text] of [
      ["install", after],
      ["install", after],
      ["uninstall", before],
    ]) {
      assert.equal((await m.run(command)).code, 0);
      assert.deepEqual([m.read("opencode.jsonc"), m.read("tui.json")], [text, text]);
    }
  }
});

test("every other spelling of this package gives way to one entry with its options, and look-alikes stay", async (t) => {
  const m = machine(t);
  for (const [folder, name] of [
    ["clone", "opencode-peermesh"],
    ["peermesh", "unrelated"],
  ]) {
    fs.mkdirSync(`${m.home}/${folder}`);
    fs.writeFileSync(`${m.home}/${folder}/package.json`, JSON.stringify({ name }));
  }
  const others = ["opencode-peermesh-extra", "@x/opencode-peermesh", `${m.home}/peermesh`, "opencode-plugin-peers@1"];
  const copies = [
    "opencode-peermesh@^0.1.0",
    "github:x/opencode-peermesh#main",
    `file://${COPY}/dist/server.js`,
    `file:${m.home}/opencode-peermesh-0.1.0.tgz`,
    `${m.home}/gone/opencode-peermesh/`,
    "../../clone",
    "{env:HOME}/clone",
  ];
  m.write("opencode.json", JSON.stringify({ plugin: [["opencode-peermesh", { name: "a" }], ...others, ...copies] }));
  const { stderr } = await m.run("install");
  assert.deepEqual(m.list("opencode.json"), [[COPY, { name: "a" }], ...others]);
  assert.match(stderr, /warning: .*opencode-plugin-peers.*same names/);
  assert.match((await m.run("uninstall")).stderr, /\{"name":"a"\}/);
  assert.deepEqual(m.list("opencode.json"), others);
});

test("the entry moves to the list that counts, with its options", async (t) => {
  const m = machine(t, {
    "config.json": '{"plugin": [["opencode-peermesh", {"name": "a"}], "old"]}',
    "opencode.json": '{"plugin": []}',
    "opencode.jsonc": "{}",
  });
  await m.run("install");
  const lists = () => ["config.json", "opencode.json", "opencode.jsonc"].map(m.list);
  assert.deepEqual(lists(), [["old"], [[COPY, { name: "a" }]], undefined]);
  await m.run("uninstall");
  assert.deepEqual(lists(), [["old"], [], undefined]);
});

test("an entry in OpenCode 2's own list moves with its options to the list that both versions read", async (t) => {
  const others = ["-opencode.wellknown", { package: "other", options: { x: 1 } }];
  for (const [entry, moved] of [
    ["opencode-peermesh", COPY],
    [{ package: COPY }, COPY],
    [{ options: { name: "a" }, package: "opencode-peermesh@0.1.0" }, [COPY, { name: "a" }]],
  ]) {
    const m = machine(t);
    for (const [command, before, after] of [
      ["install", { plugins: [entry] }, { plugin: [moved] }],
      ["install", { plugin: [COPY], plugins: [entry, ...others] }, { plugin: [moved], plugins: others }],
      ["uninstall", { plugin: [COPY], plugins: [...others, entry] }, { plugins: others }],
    ]) {
      m.write("opencode.json", JSON.stringify(before));
      await m.run(command);
      assert.deepEqual(JSON.parse(m.read("opencode.json")), after);
    }
  }
});

test("a list in config.json, which OpenCode 2 does not read, stays in force and gets a second entry", async (t) => {
  const m = machine(t, { "config.json": '{"plugin": ["a", ["opencode-peermesh", {"name": "a"}]]}' });
  await m.run("install");
  assert.doesNotMatch((await m.run("install")).stdout, /Added|Removed|Restart/);
  assert.deepEqual(m.list("config.json"), ["a", [COPY, { name: "a" }]]);
  assert.deepEqual(JSON.parse(m.read("opencode.json")), { plugins: [{ package: COPY, options: { name: "a" } }] });
  await m.run("uninstall");
  assert.deepEqual([m.list("config.json"), JSON.parse(m.read("opencode.json"))], [["a"], {}]);
});

test("in OpenCode 2's cli.json, install takes out other copies, and uninstall this one too", async (t) => {
  const m = machine(t, { "cli.json": JSON.stringify({ plugins: ["a", "opencode-peermesh", COPY] }) });
  await m.run("install");
  assert.deepEqual([JSON.parse(m.read("cli.json")), m.list("tui.json")], [{ plugins: ["a", COPY] }, [COPY]]);
  await m.run("uninstall");
  assert.deepEqual(JSON.parse(m.read("cli.json")), { plugins: ["a"] });
});

test("links and modes stay, also a link to a file that is yet to be made", async (t) => {
  const m = machine(t);
  fs.writeFileSync(`${m.home}/kept.json`, "// mine");
  fs.chmodSync(`${m.home}/kept.json`, 0o664);
  fs.symlinkSync("../../kept.json", `${m.folder}/opencode.json`);
  fs.symlinkSync("../../new.json", `${m.folder}/tui.json`);
  await m.run("install");
  assert.equal(fs.readFileSync(`${m.home}/kept.json`, "utf8"), `// mine\n{\n  "plugin": [${US}]\n}\n`);
  assert.equal(fs.statSync(`${m.home}/kept.json`).mode & 0o777, 0o664);
  assert.deepEqual(JSON.parse(fs.readFileSync(`${m.home}/new.json`, "utf8")), { plugin: [COPY] });
});

test("a file that does not parse is named with its line, and no file changes", async (t) => {
  for (const bad of ['{\n"a": 1\n"b": 2}', '{\r\n\r\n"plugin": "x"}', "\n\n[]"]) {
    const files = { "opencode.json": '{"plugin": ["opencode-peermesh"]}', "tui.json": bad };
    const m = machine(t, files);
    for (const command of ["install", "uninstall"]) {
      const { code, stderr } = await m.run(command);
      assert.equal(code, 1);
      assert.match(stderr, /tui\.json: line 3: .*No file was changed/);
      assert.deepEqual(Object.keys(files).map(m.read), Object.values(files));
    }
  }
});

test("a read-only file stops both changes", async (t) => {
  const m = machine(t, { "opencode.json": "{}", "tui.json": "{}" });
  fs.chmodSync(`${m.folder}/tui.json`, 0o444);
  assert.match((await m.run("install")).stderr, /cannot write .*tui\.json/);
  assert.deepEqual([m.read("opencode.json"), m.read("tui.json")], ["{}", "{}"]);
});

test("uninstall makes no file, and install leaves tui.json to OpenCode while a theme waits to move there", async (t) => {
  const m = machine(t, { "opencode.json": '{"theme": "nord"}' });
  assert.match((await m.run("uninstall")).stdout, /does not list/);
  await m.run("install");
  assert.deepEqual(fs.readdirSync(m.folder).sort(), ["opencode.json", "tui.jsonc"]);
});

test("OpenCode loads the plugin after install and not after uninstall, whoever added it first", async (t) => {
  const world = await World.create(t);
  const folder = `${world.home}/.config/opencode`;
  const directory = await world.project("app");
  const lists = () =>
    ["opencode.json", "tui.json"].map((name) => parse(fs.readFileSync(`${folder}/${name}`, "utf8")).plugin);
  const loads = async () => {
    const host = await world.host("app", { version: 1, directory, plugin: false });
    return (await host.commands().finally(() => host.stop())).includes("peers");
  };
  fs.writeFileSync(`${folder}/opencode.json`, "{}");
  const added = await launch([binary(), "plugin", "-g", COPY], environment(world, { directory, plugin: false })).done;
  assert.deepEqual(lists(), [[COPY], [COPY]], added.stdout);
  await peermesh(world.env, ["install"]);
  assert.deepEqual(lists(), [[COPY], [COPY]]);

  fs.writeFileSync(`${folder}/opencode.jsonc`, '\ufeff{\r\n  // mine\r\n  "plugin": [],\r\n}\r\n');
  assert.equal(await loads(), false, "a later list replaces an earlier one");
  await peermesh(world.env, ["install"]);
  assert.equal(await loads(), true);
  await peermesh(world.env, ["uninstall"]);
  assert.deepEqual(lists(), [[], undefined]);
  assert.equal(await loads(), false);
});
