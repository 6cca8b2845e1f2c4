/** A user ran the release's `install`, and then updated that copy. The settings that it wrote must still work. */
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { type TestContext, test } from "node:test";
import { parse as parseToml } from "smol-toml";
import { homeEnv, launch, peermesh, ROOT } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";
import { SNAPSHOT } from "./release.js";

const { installed } = JSON.parse(readFileSync(SNAPSHOT, "utf8"));

/** Puts the release's settings into a new home. `settings` has them parsed, by file. */
function restoreSettings(t: TestContext, agent: string) {
  const env = homeEnv(scratch(t));
  const settings = {};
  for (const [file, recorded] of Object.entries<string>(installed[agent])) {
    const text = recorded.replaceAll("<copy>", resolve(ROOT)).replaceAll("<node>", process.execPath);
    mkdirSync(dirname(join(env.HOME, file)), { recursive: true });
    writeFileSync(join(env.HOME, file), text);
    settings[file] = file.endsWith(".toml") ? parseToml(text) : JSON.parse(text);
  }
  const assertUninstalls = async (...args: string[]) => {
    assert.equal((await peermesh(env, ["uninstall", ...args])).code, 0);
    for (const file of Object.keys(settings))
      assert.ok(!readFileSync(join(env.HOME, file), "utf8").includes(resolve(ROOT)), file);
  };
  return { env, settings, assertUninstalls };
}

test("the folder in OpenCode's settings loads as a server plugin and a TUI plugin, and uninstall finds it", async (t) => {
  const { settings, assertUninstalls } = restoreSettings(t, "opencode");
  for (const [file, entry] of [
    ["opencode.json", "server"],
    ["tui.json", "tui"],
  ]) {
    const [folder] = settings[`.config/opencode/${file}`].plugin;
    const { default: plugin } = await import(createRequire(`${folder}/`).resolve(`opencode-peermesh/${entry}`));
    assert.deepEqual(
      [plugin.id, typeof plugin[entry], typeof plugin.setup],
      ["opencode-peermesh", "function", "function"],
    );
  }
  await assertUninstalls();
});

for (const agent of ["claude", "codex", "gemini"]) {
  test(`the server and hooks in the settings of ${agent} run, and uninstall finds them`, async (t) => {
    const { env, settings, assertUninstalls } = restoreSettings(t, agent);
    const { mcpServers, mcp_servers, hooks } = Object.assign({}, ...Object.values(settings));
    const handlers = Object.values<{ hooks: { command: string }[] }[]>(hooks).flat();
    const commands = new Set(handlers.flatMap((handler) => handler.hooks.map(({ command }) => command)));
    assert.ok(commands.size > 0);
    for (const command of commands) {
      const input = JSON.stringify({ hook_event_name: agent === "gemini" ? "AfterTool" : "PostToolUse" });
      assert.deepEqual(await launch(["sh", "-c", command], env, { input }).done, { code: 0, stdout: "", stderr: "" });
    }
    const { command, args } = (mcpServers ?? mcp_servers).peermesh;
    const server = await mcp(t, env, { command: [command, ...args] });
    assert.match(await server.call("list_agents"), /You are "/);
    await assertUninstalls(agent);
  });
}
