import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { SNAPSHOT } from "../../compat/release.js";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch } from "../../support/scratch.js";

const THEIRS = `{
\t// Mine
\t"mcpServers": { "other": { "command": "x" } },
\t"hooks": {
\t\t"Stop": [
\t\t\t{ "hooks": [{ "type": "command", "command": "node other/dist/cli.js hook" }] } // stays
\t\t]
\t}
}
`;
const TOML = `# Mine\r\nnotes = """\r\n[mcp_servers.peermesh]\r\n"""\r\n\r\n[mcp_servers.other] # stays\r\ncommand = "x"\r\n`;
const AGENTS = {
  claude: [".claude.json", ".claude/settings.json"],
  codex: [".codex/config.toml", ".codex/hooks.json"],
  gemini: [".gemini/settings.json", ".gemini/settings.json"],
};

const listFiles = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => statSync(join(folder, path)).isFile())
    .sort();

function home(t, files: Record<string, string> = {}) {
  // No real agent may be found on PATH.
  const env = { ...homeEnv(scratch(t)), PATH: "/nowhere" };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(env.HOME, path)), { recursive: true });
    writeFileSync(join(env.HOME, path), text);
  }
  const read = (path: string) => readFileSync(join(env.HOME, path), "utf8");
  const servers = (path: string) =>
    path.endsWith(".toml") ? parseToml(read(path)).mcp_servers : parseJsonc(read(path)).mcpServers;
  const run = async (...args: string[]) => {
    const { code, stdout, stderr } = await peermesh(env, args);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  return { env, read, servers, run };
}

for (const [agent, [serverFile, hooksFile]] of Object.entries(AGENTS)) {
  test(`install ${agent} adds the server and hooks that run, once, and uninstall gives back each byte`, async (t) => {
    const files = { [serverFile]: agent === "codex" ? TOML : THEIRS, [hooksFile]: THEIRS };
    const { env, read, servers, run } = home(t, files);
    await run("install", agent);
    const { peermesh: ours, other } = servers(serverFile);
    assert.deepEqual(
      [ours.command, ours.args, other.command],
      [process.execPath, [CLI, "mcp", "--project-files-only"], "x"],
    );
    const { hooks } = parseJsonc(read(hooksFile));
    const handlers = Object.values<{ hooks: { command?: string }[] }[]>(hooks)
      .flat()
      .flatMap((group) => group.hooks);
    const { command } = handlers.find((handler) => handler.command?.endsWith("# peermesh"));
    const ran = await launch(["/bin/sh", "-c", command], env, { input: '{"hook_event_name":"PostToolUse"}' }).done;
    assert.deepEqual(ran, { code: 0, stdout: "", stderr: "" });
    assert.doesNotMatch(await run("install", agent), /Added/);
    await run("uninstall", agent);
    for (const [path, text] of Object.entries(files)) assert.equal(read(path), text);
    assert.deepEqual(listFiles(env.HOME), Object.keys(files).sort());
  });
}

test("an earlier copy is replaced, and its flags, fields and comments stay", async (t) => {
  const old = { type: "command", command: "'node' '/old/dist/cli.js' hook # peermesh" };
  const { read, servers, run } = home(t, {
    ".codex/config.toml": `[mcp_servers."peermesh"]\ncommand = "np#x" # why\nargs = [\n "peermesh", "mcp", "--name", "cx",\n]\ntool_timeout_sec = 5\n[mcp_servers.peermesh.env]\nA = "b"\n`,
    ".codex/hooks.json": JSON.stringify({ hooks: { Stop: [{ hooks: [old, { command: "mine" }] }] } }),
  });
  await run("install", "codex");
  const { args, tool_timeout_sec, env, env_vars } = servers(".codex/config.toml").peermesh;
  assert.deepEqual(
    [args, tool_timeout_sec, env.A, env_vars[0]],
    [[CLI, "mcp", "--name", "cx", "--project-files-only"], 5, "b", "PEERMESH_DIR"],
  );
  assert.match(read(".codex/config.toml"), /^command = .* # why$/m);
  assert.deepEqual(JSON.parse(read(".codex/hooks.json")).hooks.Stop[0], { hooks: [{ command: "mine" }] });
});

test("missing files are made by install alone, in the folder that the agent's variable names", async (t) => {
  const { env, read, servers, run } = home(t);
  Object.assign(env, { CLAUDE_CONFIG_DIR: join(env.HOME, "c") });
  assert.match(await run("uninstall", "claude"), /do not list/);
  assert.equal(existsSync(join(env.HOME, "c")), false);
  await run("install", "claude");
  assert.equal(servers("c/.claude.json").peermesh.type, "stdio");
  assert.match(JSON.parse(read("c/settings.json")).hooks.SessionStart[0].hooks[0].command, /hook --wait/);
});

test("settings that cannot be edited give the file and the cause, and no file changes", async (t) => {
  for (const [path, text, cause] of [
    [".codex/config.toml", "a = 1\nb = \n", /config\.toml: line 2/],
    [".codex/config.toml", 'mcp_servers = { a = { command = "x" } }\n', /\[mcp_servers\.NAME\]/],
    [".codex/peermesh-install.json", '{"allowed": 1}', /peermesh-install\.json is not as peermesh wrote it/],
    [".codex/hooks.json", '{"hooks": {"Stop": {}}}', /hooks\.json: line 1: "hooks\.Stop" must be an array/],
  ] as const) {
    const files = { ".codex/config.toml": "", ".codex/hooks.json": "{}", [path]: text };
    const { env, read } = home(t, files);
    const { code, stderr } = await peermesh(env, ["install", "codex"]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
    for (const [name, before] of Object.entries(files)) assert.equal(read(name), before);
  }
});

test("uninstall deletes the files that install made, and leaves empty lists and a missing last line end", async (t) => {
  const files = {
    ".claude/settings.json": '{\n  "permissions": {\n    "allow": [],\n    "deny": []\n  },\n  "hooks": {}\n}',
    ".codex/config.toml": '#:schema x\nmodel = "m"',
    ".gemini/policies/peermesh.toml": '[[rule]]\r\ntoolName = "glob"\r\ndecision = "deny"\r\npriority = 5',
  };
  const { env, read, run } = home(t, files);
  for (const command of ["install", "uninstall"]) for (const agent of Object.keys(AGENTS)) await run(command, agent);
  assert.deepEqual(Object.fromEntries(listFiles(env.HOME).map((path) => [path, read(path)])), files);
});

test("the rules that Claude Code's user had, or adds, outlast uninstall", async (t) => {
  const file = ".claude/settings.json";
  const theirs = { allow: ["mcp__peermesh__list_agents"], deny: ["mcp__peermesh__artifacts"] };
  const call = { hooks: [{ type: "mcp_tool", server: "peermesh", tool: "send_message", input: { to: "me" } }] };
  const { env, read, run } = home(t, { [file]: JSON.stringify({ permissions: theirs, hooks: { Stop: [call] } }) });
  await run("install", "claude");
  const settings = JSON.parse(read(file));
  assert.ok(settings.permissions.allow.includes("mcp__peermesh__send_message"));
  const added = ["mcp__peermesh__land_work", "mcp__peermesh__send_message"];
  settings.permissions.allow.push(...added);
  writeFileSync(join(env.HOME, file), JSON.stringify(settings));
  await run("install", "claude");
  await run("uninstall", "claude");
  const permissions = { ...theirs, allow: [...theirs.allow, ...added] };
  assert.deepEqual(JSON.parse(read(file)), { permissions, hooks: { Stop: [call] } });
});

test("Codex keeps its user's choices, and the trust in a user's hook follows it to its new position", async (t) => {
  const old = { hooks: [{ type: "command", command: "'node' '/old/dist/cli.js' hook # peermesh" }] };
  const { env, read, servers, run } = home(t, {
    ".codex/hooks.json": JSON.stringify({ hooks: { Stop: [old, { hooks: [{ type: "command", command: "mine" }] }] } }),
  });
  const key = (group: number) => `${env.HOME}/.codex/hooks.json:stop:${group}:0`;
  const config = [
    "mcp_optional_startup_grace_ms = 5",
    '[mcp_servers]\npeermesh = { command = "old", tools = { send_message = { approval_mode = "prompt" } } }',
    `[hooks.state."${key(0)}"]\ntrusted_hash = "old"\nenabled = false`,
    `[hooks.state."${key(1)}"]\ntrusted_hash = "mine"\n`,
  ];
  writeFileSync(join(env.HOME, ".codex/config.toml"), config.join("\n"));
  const readConfig = () => JSON.parse(JSON.stringify(parseToml(read(".codex/config.toml"))));
  await run("install", "codex");
  const { tools } = servers(".codex/config.toml").peermesh;
  assert.deepEqual([tools.send_message.approval_mode, tools.taskTodos.approval_mode], ["prompt", "approve"]);
  const { state } = readConfig().hooks;
  assert.deepEqual([state[key(0)], state[key(1)].enabled], [{ trusted_hash: "mine" }, false]);
  await run("uninstall", "codex");
  const hooks = { state: { [key(0)]: { trusted_hash: "mine" } } };
  assert.deepEqual(readConfig(), { mcp_optional_startup_grace_ms: 5, mcp_servers: {}, hooks });
});

test("install upgrades what the last release wrote to what it writes afresh", async (t) => {
  const { installed } = JSON.parse(readFileSync(SNAPSHOT, "utf8"));
  for (const agent of Object.keys(AGENTS)) {
    const files = Object.entries<string>(installed[agent]);
    const outcomes = [];
    for (const { env, read, run } of [home(t, Object.fromEntries(files)), home(t)]) {
      await run("install", agent);
      const parse = (path: string) =>
        (path.endsWith(".toml") ? parseToml : JSON.parse)(read(path).replaceAll(env.HOME, "~"));
      outcomes.push(files.map(([path]) => parse(path)));
    }
    assert.deepEqual(outcomes[0], outcomes[1]);
  }
});

test("install names an agent that is missing or too old, and still writes its settings", async (t) => {
  const { env, servers } = home(t);
  const missing = await peermesh(env, ["install", "gemini"]);
  assert.match(missing.stderr, /gemini is not on PATH\. Run: npm install -g @google\/gemini-cli/);
  assert.equal(servers(".gemini/settings.json").peermesh.command, process.execPath);
  writeFileSync(join(env.HOME, "codex"), "#!/bin/sh\necho codex-cli 0.98.0\n", { mode: 0o755 });
  const old = await peermesh({ ...env, PATH: env.HOME }, ["install", "codex"]);
  assert.match(old.stderr, /Codex CLI 0\.98\.0 is too old: peermesh needs 0\.177\.0 or later/);
});

test("no tool that is left to the user's approval has annotations by which Codex would run it", async (t) => {
  const { env, run } = home(t);
  const [allowed, left] = (await run("install", "codex")).match(/(?<=: ).*(?=\.$)/gm).map((list) => list.split(", "));
  const { client } = await mcp(t, env, { command: [process.execPath, CLI, "mcp", "--toolsets", "all"] });
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map(({ name }) => name).sort(), [...allowed, ...left].sort());
  for (const name of ["land_work", "runSkillScript", "Run", "job_output", "fetch_url"])
    assert.ok(left.includes(name), name);
  for (const { name, annotations } of tools.filter(({ name }) => left.includes(name)))
    assert.ok(!annotations.readOnlyHint && (annotations.destructiveHint || annotations.openWorldHint), name);
});

test("the installed server attaches only files that its agent could read unasked", async (t) => {
  const { env, servers, run } = home(t, {
    ...Object.fromEntries(
      ["outside", "app/notes.md", "app/.env", "app/keys/a", "app/b.pem"].map((path) => [path, "x"]),
    ),
    "app/.gitignore": ".env",
    "app/.geminiignore": "*.pem",
    "app/.claude/settings.json": JSON.stringify({ permissions: { deny: ["Read(./keys/**)"] } }),
  });
  const cwd = join(env.HOME, "app");
  execFileSync("git", ["init", "-q", cwd]);
  symlinkSync("../outside", join(cwd, "link"));
  await run("install", "claude");
  const { command, args } = servers(".claude.json").peermesh;
  const start = (name: string) =>
    mcp(t, homeEnv(env.HOME), { command: [command, ...args, "--name", name], cwd, client: name });
  const [claude, gemini] = [await start("claude-code"), await start("gemini-cli-mcp-client")];
  const attach = (from, file: string) =>
    from.call("send_message", { to: "gemini-cli-mcp-client", message: "see", files: [file] });
  assert.match(await attach(claude, "notes.md"), /^queued/);
  for (const file of ["../outside", "link"]) assert.match(await attach(claude, file), /because it is outside/);
  assert.match(await attach(claude, ".env"), /because git ignores it/);
  assert.match(await attach(claude, ".git/config"), /git's own files/);
  assert.match(await attach(claude, "keys/a"), /because Read\(\.\/keys\/\*\*\) in /);
  assert.match(await attach(gemini, "b.pem"), /\.geminiignore lists it/);
});
