import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import * as fs from "node:fs";
import { test } from "node:test";
import { CLI, homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { binary } from "../../support/opencode-setup.js";
import { scratch, until } from "../../support/scratch.js";

async function machine(t) {
  const home = scratch(t);
  const env = { ...homeEnv(home), PATH: `${home}/bin` };
  fs.mkdirSync(env.PATH);
  await peermesh(env, ["install"]);
  /** The findings of one check, as lines. */
  const doctor = async (...checks) => {
    const { code, stdout } = await peermesh(env, ["doctor", "--json"]);
    const { ok, findings } = JSON.parse(stdout);
    assert.deepEqual([code, ok], findings.some((f) => f.level === "broken") ? [1, false] : [0, true]);
    for (const finding of findings) assert.equal(!finding.mend, finding.level === "ok");
    const wanted = findings.filter((f) => checks.includes(f.check));
    return wanted.map((f) => `${f.level} ${f.text} ${f.mend ?? ""}`).join("\n");
  };
  const listen = async (name) => {
    const peer = launch([process.execPath, CLI, "listen", "--as", name], env);
    t.after(() => peer.child.kill("SIGKILL"));
    await until(() => peer.output.stderr.includes("Listening"), `${name} to listen`);
    return peer;
  };
  const list = (name, ...plugin) => fs.writeFileSync(`${home}/.config/opencode/${name}`, JSON.stringify({ plugin }));
  return { home, env, doctor, listen, list };
}

test("a sound setup passes, and its peer is pinged but gets no message", async (t) => {
  const m = await machine(t);
  fs.symlinkSync(binary(), `${m.env.PATH}/opencode`);
  assert.match(await m.doctor("git"), /^warning git is not on PATH Put git 2.38/);
  fs.symlinkSync(execSync("command -v git", { encoding: "utf8" }).trim(), `${m.env.PATH}/git`);
  const bob = await m.listen("bob");
  const { code, stdout } = await peermesh(m.env, ["doctor"]);
  assert.match(stdout, /^ok +host +OpenCode 1\.19.*^ok +peers +"bob" .* answers in [\d.]+ ms.*^0 broken, 0 warnings/ms);
  assert.equal(code, 0);
  bob.child.kill("SIGINT");
  assert.equal((await bob.done).stdout, "");
});

test("each fault in the config is named, and no folder is made", async (t) => {
  const m = await machine(t);
  m.list("opencode.json", [ROOT, { inboundPolcy: "hold", maxHeld: -1, storageDir: "~/else" }], "opencode-plugin-peers");
  m.list("tui.json");
  const first = await m.doctor("config");
  assert.match(first, /broken .*"inboundPolcy"; the nearest is "inboundPolicy"/);
  assert.match(first, /broken .*"maxHeld" must be/);
  assert.match(first, /warning .*storageDir to .*\/else.*Set PEERMESH_DIR/);
  assert.match(first, /warning .*opencode-plugin-peers/);
  assert.match(first, /broken the TUI config .* does not list peermesh Run: peermesh install/);
  assert.deepEqual(fs.readdirSync(m.home).sort(), [".config", "bin"]);

  fs.cpSync(`${ROOT}package.json`, `${m.home}/clone/package.json`);
  m.list("opencode.json", `${m.home}/clone`, `${m.home}/opencode-peermesh`);
  fs.writeFileSync(`${m.home}/.config/opencode/tui.json`, "{\n,");
  assert.match(await m.doctor("config"), /2 times.*not built.*does not exist.*tui\.json: line 2/s);
  fs.writeFileSync(`${m.home}/.config/opencode/tui.json`, "\ufeff{}", "utf16le");
  assert.match(await m.doctor("config"), /broken .*tui\.json is UTF-16/);
});

test("the version of OpenCode is judged by number", async (t) => {
  const m = await machine(t);
  assert.match(await m.doctor("host"), /^warning opencode is not on PATH/);
  const levels = {
    "1.2.30": "broken",
    "1.18.14": "broken",
    "1.18.15": "ok",
    "1.19.0": "ok",
    "v1.100.1": "ok",
    "3.19.0": "broken",
    local: "warning",
    "opencode v2.1.9": "broken",
    "opencode v2.10.0": "ok",
  };
  for (const [version, level] of Object.entries(levels)) {
    fs.writeFileSync(`${m.env.PATH}/opencode`, `#!/bin/sh\necho ${version}\n`, { mode: 0o755 });
    assert.equal((await m.doctor("host")).split(" ")[0], level, version);
  }
});

test("OpenCode 2 is known by its version, and is asked for nothing else", async (t) => {
  const m = await machine(t);
  const script = `#!/bin/sh\necho "$*" >> "$HOME/calls"\n[ "$*" = --version ] && exec "${binary(2)}" --version\n`;
  fs.writeFileSync(`${m.env.PATH}/opencode`, script, { mode: 0o755 });
  assert.match(await m.doctor("config", "host"), /^ok .*\nok .*\nok OpenCode 2\.\d+\.\d+ $/);
  assert.equal(fs.readFileSync(`${m.home}/calls`, "utf8"), "--version\n");
  assert.deepEqual(fs.readdirSync(`${m.home}/.local/state/opencode`), []);
});

test("an entry that one version ignores is broken with that version on PATH, and a warning with the other", async (t) => {
  const m = await machine(t);
  const write = (name, config) => fs.writeFileSync(`${m.home}/.config/opencode/${name}`, JSON.stringify(config));
  const on = (version) => {
    fs.writeFileSync(`${m.env.PATH}/opencode`, `#!/bin/sh\necho ${version}\n`, { mode: 0o755 });
    return m.doctor("config");
  };
  write("opencode.json", { plugins: [{ package: ROOT, options: { maxHeld: -1 } }, "-opencode-peermesh"] });
  assert.match(await on("1.19.3"), /^broken .*"plugins", which OpenCode 1 ignores/);
  assert.match(await on("2.2.5"), /^warning .*OpenCode 1 ignores.*"maxHeld" must be.*switches off/s);
  write("opencode.json", { plugin: [ROOT], plugins: [ROOT] });
  assert.match(await on("2.2.5"), /^broken .*2 times/);
  write("opencode.json", { plugin: [`${ROOT}dist/server.js`] });
  assert.match(await on("2.2.5"), /^broken .*OpenCode 2 needs the package's folder/);
  write("opencode.json", {});
  write("config.json", { plugin: [ROOT] });
  assert.match(await on("1.19.3"), /^warning .*OpenCode 2 does not read that file/);
  await peermesh(m.env, ["install"]);
  assert.doesNotMatch(await on("2.2.5"), /broken|warning/);
});

test("a stopped or unreachable process is found with its lease, and a killed one is no fault", async (t) => {
  const m = await machine(t);
  const { child, done } = await m.listen("bob");
  child.kill("SIGSTOP");
  const stopped = new RegExp(`^broken "bob" .* does not answer.*\nbroken the lease .* is stopped .*-CONT ${child.pid}`);
  assert.match(await m.doctor("peers", "locks"), stopped);
  child.kill("SIGCONT");
  fs.rmSync(`${m.home}/mesh/run`, { recursive: true });
  assert.match(await m.doctor("locks"), /^broken the lease of "bob".*cannot be reached/);
  child.kill("SIGKILL");
  await done;
  assert.doesNotMatch(await m.doctor("peers", "locks"), /broken|warning/);
});

test("open folders and damaged files are reported", async (t) => {
  const m = await machine(t);
  await peermesh(m.env, ["list"]);
  fs.chmodSync(`${m.home}/mesh/mailboxes`, 0o755);
  fs.writeFileSync(`${m.home}/mesh/registry/session-abc.json`, "{");
  assert.match(
    await m.doctor("folders", "files"),
    /broken .*mode 755 .*chmod 700.*warning 1 damaged file .*session-abc/s,
  );
  fs.rmSync(`${m.home}/mesh`, { recursive: true });
  fs.writeFileSync(`${m.home}/mesh`, "");
  assert.match(await m.doctor("folders"), /^broken .* is not a folder/);
});

/** Every file below `folder`, with its mode and text. */
function snapshot(folder: string) {
  const paths = fs.readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`);
  return paths.sort().map((path) => {
    const stats = fs.statSync(path);
    return [path, stats.mode, stats.isFile() ? fs.readFileSync(path, "utf8") : ""] as const;
  });
}

test("--fix mends modes and a moved copy, says so, keeps options and damaged files, and then changes nothing", async (t) => {
  const m = await machine(t);
  await peermesh(m.env, ["list"]);
  const damaged = `${m.home}/mesh/registry/session-abc.json.damaged`;
  fs.writeFileSync(damaged, "{");
  for (const folder of ["mesh", "mesh/mailboxes"]) fs.chmodSync(`${m.home}/${folder}`, 0o755);
  m.list("opencode.json", [`${m.home}/moved/opencode-peermesh`, { maxHeld: 7 }]);
  m.list("tui.json");
  const before = snapshot(m.home);
  assert.match((await peermesh(m.env, ["doctor"])).stdout, /^peermesh doctor --fix can fix 3 of them\.$/m);
  assert.deepEqual(snapshot(m.home), before);

  const { code, stdout } = await peermesh(m.env, ["doctor", "--fix"]);
  assert.match(stdout, /^fixed +config .*moved\/opencode-peermesh, which does not exist\n +Listed .*Restart OpenCode/m);
  assert.match(stdout, /^fixed +folders .*mailboxes has mode 755.*\n +Set its mode to 700/m);
  assert.match(stdout, /^warning +files +1 damaged file.*^4 fixed, 0 broken/ms);
  assert.equal(code, 0);
  const { plugin } = JSON.parse(fs.readFileSync(`${m.home}/.config/opencode/opencode.json`, "utf8"));
  assert.deepEqual(plugin, [[ROOT.slice(0, -1), { maxHeld: 7 }]]);
  assert.ok(fs.existsSync(damaged));
  const after = snapshot(m.home);
  assert.deepEqual(JSON.parse((await peermesh(m.env, ["doctor", "--fix", "--json"])).stdout).fixed, []);
  assert.deepEqual(snapshot(m.home), after);
});

test("--fix leaves what only the user can decide, and says why a repair failed", async (t) => {
  const m = await machine(t);
  fs.cpSync(`${ROOT}package.json`, `${m.home}/clone/package.json`);
  m.list("tui.json");
  const lists = {
    "not installed": [],
    "another copy": [`${m.home}/clone`],
    "a release from npm": ["opencode-peermesh@0.1.0"],
    "two sets of options": [ROOT, [ROOT, { maxHeld: 7 }]],
    "switched off": [ROOT, "-opencode-peermesh"],
  };
  const fix = async (what: string) => {
    const before = snapshot(m.home);
    const { code, stdout } = await peermesh(m.env, ["doctor", "--fix"]);
    assert.match(stdout, /Run: peermesh install.*^0 fixed/ms, what);
    assert.deepEqual([code, snapshot(m.home)], [1, before], what);
    return stdout;
  };
  for (const [what, plugin] of Object.entries(lists)) {
    m.list("opencode.json", ...plugin);
    await fix(what);
  }
  m.list("opencode.json", ROOT);
  fs.chmodSync(`${m.home}/.config/opencode/tui.json`, 0o400);
  assert.match(await fix("read-only"), /--fix failed: cannot write .*tui\.json/);
});

test("--fix takes no lock from a stopped process", async (t) => {
  const m = await machine(t);
  const { child } = await m.listen("bob");
  child.kill("SIGSTOP");
  const before = snapshot(`${m.home}/mesh/mailboxes`);
  assert.match((await peermesh(m.env, ["doctor", "--fix"])).stdout, /the lease .* is stopped.*^0 fixed/ms);
  assert.deepEqual(snapshot(`${m.home}/mesh/mailboxes`), before);
});

for (const cli of ["claude", "codex", "gemini"]) {
  test(`--fix points ${cli} at this copy after a move, and at nothing else`, async (t) => {
    const m = await machine(t);
    await peermesh(m.env, ["install", cli]);
    const sound = snapshot(m.home);
    const point = (from: string, to: string) => {
      for (const [path, , text] of snapshot(m.home))
        if (text.includes(from)) fs.writeFileSync(path, text.replaceAll(from, to));
    };
    point(CLI, "/moved/dist/cli.js");
    assert.match((await peermesh(m.env, ["doctor", "--fix"])).stdout, /^fixed .* the server .*^fixed .* the hooks /ms);
    assert.doesNotMatch(await m.doctor(cli), /broken|Run: peermesh install/);
    assert.deepEqual(
      snapshot(m.home).map(([path]) => path),
      sound.map(([path]) => path),
    );

    fs.cpSync(CLI, `${m.home}/other/dist/cli.js`);
    point(CLI, `${m.home}/other/dist/cli.js`);
    point(process.execPath, "/moved/node");
    const before = snapshot(m.home);
    assert.match((await peermesh(m.env, ["doctor", "--fix"])).stdout, /needs \/moved\/node.*^0 fixed/ms);
    assert.deepEqual(snapshot(m.home), before);
  });
}

test("--fix restores a missing hook, but no allow rule, and no hooks where the user has none", async (t) => {
  const m = await machine(t);
  await peermesh(m.env, ["install", "claude"]);
  const path = `${m.home}/.claude/settings.json`;
  const { hooks } = JSON.parse(fs.readFileSync(path, "utf8"));
  const fix = async (settings: object) => {
    fs.writeFileSync(path, JSON.stringify(settings));
    await peermesh(m.env, ["doctor", "--fix"]);
    return JSON.parse(fs.readFileSync(path, "utf8"));
  };
  assert.deepEqual(await fix({ hooks: { ...hooks, Stop: undefined } }), { hooks });
  assert.deepEqual(await fix({}), {});
});

test("--fix keeps a command that the user has put around the server, and hooks that the user has edited", async (t) => {
  const m = await machine(t);
  await peermesh(m.env, ["install", "gemini"]);
  const path = `${m.home}/.gemini/settings.json`;
  const settings = JSON.parse(fs.readFileSync(path, "utf8").replaceAll(CLI, "/moved/dist/cli.js"));
  settings.mcpServers.peermesh.command = "node-in-sandbox";
  settings.hooks.AfterTool[0].hooks[0].timeout = 5000;
  fs.writeFileSync(path, JSON.stringify(settings));
  const before = snapshot(m.home);
  const { stdout } = await peermesh(m.env, ["doctor", "--fix"]);
  assert.match(stdout, /the server .* needs \/moved.*the hooks .* need \/moved.*^0 fixed/ms);
  assert.deepEqual(snapshot(m.home), before);
});
