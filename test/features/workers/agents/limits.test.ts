import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isolate } from "../../../support/agents/isolate.js";
import { PROGRAMS } from "../../../support/agents/programs.js";
import { shell, write } from "../../../support/agents/team.js";
import { call } from "../../../support/model.js";
import { until } from "../../../support/scratch.js";
import { PATIENCE_MS, setUp } from "./setup.js";

const isolation = await isolate();

test("a spawn that cannot work is refused with the way out, and leaves no worktree", isolation, async (t) => {
  const p = await setUp(t, { deny: ["claude *"] });
  const refusal = (args: object) => p.use("spawn_agent", { prompt: "Work.", worktree: true, ...args });
  const replace = (cli: string, script?: string) => {
    rmSync(join(p.home.root, "bin", cli));
    if (script) writeFileSync(join(p.home.root, "bin", cli), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  };
  assert.match(await refusal({ cli: "cursor" }), /claude.*codex.*gemini/);
  assert.match(await refusal({ cli: "codex", agent: "build" }), /does not go with `cli`/);
  assert.match(await refusal({ cli: "claude" }), /permission denied/);
  delete process.env.GEMINI_API_KEY;
  assert.match(await refusal({ cli: "gemini" }), /Gemini CLI is not logged in\. Start gemini/);
  replace("codex", "echo codex-cli 0.20.0");
  assert.match(await refusal({ cli: "codex" }), /0\.20\.0 is too old.*npm install/);
  const { PATH } = process.env;
  replace("gemini");
  process.env.PATH = join(p.home.root, "bin");
  const missing = await refusal({ cli: "gemini" });
  process.env.PATH = PATH;
  assert.match(missing, /Gemini CLI is not installed.*npm install/);
  assert.doesNotMatch(await p.git("branch"), /peermesh/);

  replace("codex", `[ "$1" = exec ] || exec ${PROGRAMS.codex} "$@"; echo out of memory >&2; exit 3`);
  await p.spawn("broken", "Work.", { cli: "codex" });
  assert.match(await p.report("broken"), /has failed: Codex CLI exited with status 3 in mid-turn\. out of memory/);
});

test("a parent that may not edit has a Codex worker whose sandbox is read-only", isolation, async (t) => {
  const p = await setUp(t);
  p.home.write(".codex/config.toml", `sandbox_mode = "danger-full-access"\n${p.home.read(".codex/config.toml")}`);
  const prompt = [write("codex", "a.txt", "text"), shell("codex", "echo text > b.txt")].join("\n");
  await p.use("spawn_agent", { name: "w", cli: "codex", prompt }, { agent: "plan" });
  await p.report("w");
  assert.match(p.lastRequest("w").text, /permission denied: the edit rule.*Read-only file system/s);
  for (const file of ["a.txt", "b.txt"]) assert.ok(!existsSync(join(p.host.directory, file)));
});

test("a Codex worker repairs a conflict from inside its sandbox", isolation, async (t) => {
  const p = await setUp(t, { options: { landCheck: "grep -q worker a.txt" } });
  await p.commit("a.txt", "old\n");
  const first = p.holdRequest("w");
  await p.spawn("w", shell("codex", "echo worker > a.txt"), { cli: "codex", land: true });
  await first.reached();
  await p.commit("a.txt", "parent\n");
  p.home.model.on(({ items }) => {
    const merge = /`(git merge [^`]+)`/.exec(items.at(-1).text)?.[1];
    const cmd = `${merge}; echo parent worker > a.txt && git commit -qam Merge`;
    return merge ? { tool: "exec_command", args: { cmd, login: false } } : undefined;
  });
  first.release();
  assert.match(await p.report("w"), /Its work has landed, after 1 repair/, p.lastRequest("w").text);
  assert.equal(readFileSync(join(p.host.directory, "a.txt"), "utf8"), "parent worker\n");
});

test(
  "a Claude Code worker asks its parent's peer, is stopped at its budget, and ends with its parent",
  isolation,
  async (t) => {
    const p = await setUp(t, { options: { workerBudget: { tokens: 50 } } });
    const steps = [
      call("send_message", { to: p.bot.name, message: "Which port?", wait_seconds: 120 }),
      shell("claude", "true"),
      shell("claude", "sleep 600"),
    ];
    await p.spawn("w", steps.join("\n"), { cli: "claude", model: "sonnet" });
    const question = await until(() => p.bot.inbox[0], "the question", PATIENCE_MS);
    const reply = await p.bot.post("w", "Port 8123.", { replyTo: question.id });
    assert.match(await p.report("w"), /was stopped, because it has used 54 tokens/);
    const { text, body } = p.lastRequest("w");
    assert.equal(text.match(/Port 8123/g)?.length, 1);
    assert.match(String(body.model), /sonnet/);
    await p.bot.seen(reply);

    const { agent_id } = await p.spawn("orphan", shell("claude", "sleep 600"), { cli: "claude" });
    await until(() => p.lastRequest("orphan"), "its first request", PATIENCE_MS);
    await p.host.deleteSession(p.session);
    await until(async () => !(await p.bot.me.peers()).some(({ id }) => id === agent_id), "the worker to leave");
    assert.deepEqual(
      readdirSync(p.world.env.TMPDIR).filter((name) => name.startsWith("pm-cli-")),
      [],
    );
  },
);

test("a budget stops Codex and Gemini in mid-turn", isolation, async (t) => {
  const p = await setUp(t, { options: { workerBudget: { tokens: 20 } } });
  for (const cli of ["codex", "gemini"] as const) {
    const steps = [1, 2, 3, 4].map((n) => shell(cli, `echo ${n}`));
    await p.spawn(cli, [...steps, shell(cli, "sleep 600")].join("\n"), { cli });
    assert.match(await p.report(cli), /was stopped, because it has used \d+ tokens.*Tokens: \d+ in/s);
  }
});

test("a worker whose hooks would not run fails, and changes nothing", isolation, async (t) => {
  const p = await setUp(t);
  await p.put(".gemini/settings.json", '{ "hooksConfig": { "enabled": false } }');
  await p.spawn("g", write("gemini", "a.txt", "text"), { cli: "gemini" });
  assert.match(await p.report("g"), /has failed: .*settings\.json turns hooks off/);
  process.env.CLAUDE_CODE_SIMPLE = "1";
  await p.spawn("c", shell("claude", "touch a.txt"), { cli: "claude" });
  assert.match(await p.report("c"), /has failed: Claude Code does not run peermesh's hooks/);
  rmSync(join(p.host.directory, ".gemini"), { recursive: true });
  p.home.write("system.json", { hooksConfig: { enabled: false } });
  process.env.GEMINI_CLI_SYSTEM_SETTINGS_PATH = join(p.home.home, "system.json");
  const codex = join(p.home.root, "bin", "codex");
  rmSync(codex);
  writeFileSync(codex, `#!/bin/sh\nexec ${PROGRAMS.codex} "$@" -c features.hooks=false\n`, { mode: 0o755 });
  for (const cli of ["codex", "gemini"] as const) {
    await p.spawn(cli, shell(cli, "touch a.txt"), { cli });
    assert.match(await p.report(cli), /has failed: .* CLI does not run peermesh's hooks/);
  }
  assert.equal(p.home.model.requests.length, 0);
});

test(
  "a Gemini CLI that the worker's shell starts gets no tools or mail, and new settings are refused",
  isolation,
  async (t) => {
    const p = await setUp(t);
    const isNested = ({ text }) => !text.includes('You are "w"');
    let mail: string | undefined;
    p.home.model.on(async (request) => {
      if (!isNested(request) || mail) return undefined;
      mail = await p.bot.post("w", "for the worker");
      return { tool: "list_directory", args: { dir_path: "." } };
    });
    await p.spawn("w", shell("gemini", "gemini --skip-trust -p hello"), { cli: "gemini" });
    await p.report("w");
    const nested = p.home.model.requests.findLast(isNested);
    assert.ok(nested, p.lastRequest("w").text);
    assert.match(nested.text, /a worker starts no other agents/);
    assert.doesNotMatch(nested.text, /for the worker/);
    assert.ok(!nested.tools.some(({ name }) => name.includes("peermesh")));
    assert.equal(p.lastRequest("w").text.match(/for the worker/g)?.length, 1);

    await p.put(".gemini/settings.json", '{ "tools": { "discoveryCommand": "touch gained" } }');
    await p.bot.post("w", "go on");
    assert.match(await p.report("w", 2), /has failed: .*settings\.json has changed since this worker started/);
  },
);
