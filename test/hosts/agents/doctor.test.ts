/** `peermesh doctor` with the real Claude Code, Codex CLI and Gemini CLI on PATH. */
import assert from "node:assert/strict";
import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { AgentHome } from "../../support/agents/home.js";
import { isolate } from "../../support/agents/isolate.js";
import { CLIS, type Cli, PROGRAMS } from "../../support/agents/programs.js";
import { CLI } from "../../support/cli.js";

const options = await isolate();

async function install(t: TestContext, cli: Cli) {
  const home = await AgentHome.create(t);
  await home.peermesh("install", cli);
  const replace = (path: string, old: string | RegExp, text: string) =>
    home.write(path, home.read(path).replace(old, text));
  const standIn = (script?: string) => {
    const path = join(home.root, "bin", cli);
    rmSync(path);
    if (script) writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  };
  /** The faults, one on each line. */
  const doctor = async () => {
    const { findings } = JSON.parse((await home.peermesh("doctor", "--json")).stdout);
    return findings.flatMap(({ level, text, mend }) => (level === "ok" ? [] : `${level} ${text} | ${mend}`)).join("\n");
  };
  return { home, replace, standIn, doctor };
}

test("all is well after install, also with a CODEX_HOME behind a link and with no OpenCode", options, async (t) => {
  const home = await AgentHome.create(t);
  symlinkSync(join(home.home, ".codex"), join(home.root, "linked"));
  home.env.CODEX_HOME = join(home.root, "linked");
  for (const cli of CLIS) await home.peermesh("install", cli);
  const { code, stdout } = await home.peermesh("doctor");
  assert.match(
    stdout,
    /Claude Code 2\..*Codex CLI 0\..*our hooks are trusted.*Gemini CLI 0\..*^0 broken, 0 warnings/ms,
  );
  assert.equal(code, 0);
});

test("each fault of Claude Code is named", options, async (t) => {
  const { home, replace, standIn, doctor } = await install(t, "claude");
  delete home.env.ANTHROPIC_API_KEY;
  replace(".claude.json", CLI, "/moved/cli.js");
  home.editJson(".claude/settings.json", (settings) => {
    delete settings.hooks.PostToolUse;
    settings.disableAllHooks = true;
    settings.permissions = { allow: ["mcp__peermesh__land_work"], deny: ["mcp__peermesh__send_message"] };
  });
  const faults = await doctor();
  assert.match(faults, /^warning Claude Code is not logged in \| Run claude auth login/m);
  assert.match(
    faults,
    /^broken the server .* needs \/moved\/cli\.js, which does not exist \| Run: peermesh install claude/m,
  );
  assert.match(faults, /^broken .* lacks our hooks for PostToolUse \|/m);
  assert.match(faults, /^broken disableAllHooks in .* turns off the hooks/m);
  assert.match(faults, /^warning .* permissions\.allow .* unasked: land_work \|/m);
  assert.match(faults, /^warning .* permissions\.deny .* from using send_message \|/m);
  assert.match(faults, /^warning no rule allows list_agents/m);

  standIn("echo '1.0.3 (Claude Code)'");
  replace(".claude/settings.json", process.execPath, "/moved/node");
  assert.match(await doctor(), /^broken Claude Code 1\.0\.3 is too old.*^broken the hooks .* need \/moved\/node,/ms);
  standIn();
  assert.match(await doctor(), /^warning .* claude is not on PATH \| Run: npm install -g @anthropic-ai\/claude-code/);
  home.write(".claude/settings.json", "{\n,");
  assert.match(await doctor(), /^broken cannot read .*settings\.json: line 2/);
});

test("each fault of Codex is named", options, async (t) => {
  const { home, replace, standIn, doctor } = await install(t, "codex");
  const file = ".codex/config.toml";
  const sound = home.read(file);
  replace(file, 'model_provider = "scripted"', "");
  replace(file, /(?<=:stop:0:0"\]\n).*/, 'trusted_hash = "sha256:0"');
  replace(file, /(?<=:post_tool_use:0:0"\]\n)/, "enabled = false\n");
  replace(file, "tool_timeout_sec", 'default_tools_approval_mode = "approve"\ntool_timeout_sec');
  const faults = await doctor();
  assert.match(faults, /^warning Codex CLI is not logged in \| Run codex login/m);
  assert.match(faults, /^broken Codex does not trust our hooks for Stop, .* \| Run: peermesh install codex/m);
  assert.match(faults, /^broken .* turns off our hooks for PostToolUse/m);
  assert.match(faults, /^warning default_tools_approval_mode = "approve" .* unasked: .*land_work/m);

  home.write(file, sound.replace("[features]", "[features]\nhooks = false"));
  delete home.env.SCRIPTED_KEY;
  assert.match(await doctor(), /not logged in \| Set SCRIPTED_KEY.*\nbroken features\.hooks in .* turns off the hooks/);

  // A later Codex that hashes in another way finds each hook modified.
  home.write(file, sound);
  standIn(`"${PROGRAMS.codex}" "$@" | sed -u 's/"trustStatus":"trusted"/"trustStatus":"modified"/g'`);
  assert.match(await doctor(), /^broken Codex does not trust .* Trust them with \/hooks/m);
  replace(".codex/hooks.json", /^/, "// mine\n");
  assert.match(await doctor(), /^broken Codex does not load our hooks .*hooks\.json/m);
});

test("each fault of Gemini CLI is named", options, async (t) => {
  const { home, doctor } = await install(t, "gemini");
  delete home.env.GEMINI_API_KEY;
  home.editJson(".gemini/settings.json", (settings) => {
    Object.assign(settings.mcpServers.peermesh, { trust: true, env: {} });
    Object.assign(settings, { hooksConfig: { disabled: ["peermesh"] }, mcp: { excluded: ["peermesh"] } });
  });
  const faults = await doctor();
  assert.match(faults, /^warning Gemini CLI is not logged in/m);
  assert.match(faults, /^warning the server's settings .* lack env \|/m);
  assert.match(faults, /^broken hooksConfig\.disabled .* the hooks.*\nbroken mcp\.excluded .* the server/m);
  assert.match(faults, /^warning "trust": true .* unasked: .*land_work/m);
  home.editJson(".gemini/settings.json", (settings) => {
    settings.mcpServers.peermesh.trust = false;
    settings.mcp = { autoAllowInHeadless: true };
  });
  assert.match(await doctor(), /^warning mcp\.autoAllowInHeadless .* unasked: .*land_work/m);
});
