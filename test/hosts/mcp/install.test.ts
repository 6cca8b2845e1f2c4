import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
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
  claude: [".claude.json", ".claude/settings.json", "PostToolUse SessionStart Stop UserPromptSubmit"],
  codex: [".codex/config.toml", ".codex/hooks.json", "PostToolUse Stop UserPromptSubmit"],
  gemini: [".gemini/settings.json", ".gemini/settings.json", "AfterAgent AfterTool BeforeAgent Stop"],
};

function home(t, files: Record<string, string> = {}) {
  const env = homeEnv(scratch(t));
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

for (const [agent, [serverFile, hooksFile, events]] of Object.entries(AGENTS)) {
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
    assert.equal(Object.keys(hooks).sort().join(" "), events);
    const [handler] = (hooks.PostToolUse ?? hooks.AfterTool)[0].hooks;
    assert.equal(handler.timeout, agent === "gemini" ? 30_000 : 30);
    assert.equal(hooks.Stop.at(-1).hooks[0].asyncRewake, agent === "claude" || undefined);
    const ran = await launch(["sh", "-c", handler.command], env, { input: '{"hook_event_name":"PostToolUse"}' }).done;
    assert.deepEqual(ran, { code: 0, stdout: "", stderr: "" });
    assert.doesNotMatch(await run("install", agent), /Added/);
    await run("uninstall", agent);
    for (const [path, text] of Object.entries(files)) assert.equal(read(path), text);
    assert.equal(existsSync(join(env.HOME, ".config")), false);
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
