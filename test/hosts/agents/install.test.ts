/** What the real Claude Code, Codex CLI and Gemini CLI do after only `peermesh install`. */
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { AgentHome } from "../../support/agents/home.js";
import { isolate } from "../../support/agents/isolate.js";
import { CLIS } from "../../support/agents/programs.js";
import { CLI, launch } from "../../support/cli.js";
import { until } from "../../support/scratch.js";

const options = await isolate();

const NOT_RUN = { claude: /permission/i, codex: /cancelled|approval/, gemini: /no tool land_work/ };

/** Makes each Node program that is started as our server note its credentials variable. */
function recordCredentials(home: AgentHome) {
  const [script, log] = [join(home.home, "node-with-log"), join(home.home, "credentials")];
  home.write("node-with-log", `echo "[$PEERMESH_NATS_CREDS]" >>"${log}"\nexec "${process.execPath}" "$@"\n`);
  home.editJson(".gemini/settings.json", ({ mcpServers: { peermesh } }) =>
    Object.assign(peermesh, { command: "/bin/sh", args: [script, ...peermesh.args] }),
  );
  return () => readFileSync(log, "utf8").trim().split("\n").at(-1);
}

for (const cli of CLIS) {
  test(`headless ${cli} sends a message unasked, and does not run land_work`, options, async (t) => {
    const home = await AgentHome.create(t);
    const bob = launch([process.execPath, CLI, "listen", "--as", "bob"], home.env);
    t.after(() => bob.child.kill("SIGKILL"));
    const touch = (name: string) => ({ hooks: [{ type: "command", command: `touch ${join(home.root, name)}` }] });
    home.write(".codex/hooks.json", { hooks: { UserPromptSubmit: [touch("untrusted")] } });
    const { stdout, stderr } = await home.peermesh("install", cli);
    assert.match(stdout, /^Allowed without asking.* send_message.*\nLeft to the approval.* land_work/m);
    assert.equal(stderr, "");
    await until(() => bob.output.stderr.includes("Listening"), "bob to listen");

    const script = [
      ...(cli === "claude"
        ? [
            'CALL ToolSearch {"query":"select:mcp__peermesh__send_message,mcp__peermesh__land_work,mcp__peermesh__taskTodos"}',
          ]
        : []),
      'CALL send_message {"to":"bob","message":"hello from afar"}',
      'CALL taskTodos {"action":"create","todos":[{"content":"water the plants"}]}',
      'CALL land_work {"agent_id":"nobody"}',
    ];
    const run = await home.prompt(cli, script.join("\n"));
    assert.equal(run.code, 0, run.stderr);
    await until(() => bob.output.stdout.includes("hello from afar"), "the message");
    const { items } = home.model.requests.at(-1);
    const results = items.filter(({ kind }) => kind === "result").map(({ text }) => text);
    assert.match(results.join("\n"), /"content": ?"water the plants"/);
    assert.match(cli === "gemini" ? run.stdout : results.at(-1), NOT_RUN[cli]);
    if (cli !== "codex") return;
    assert.match(stdout, /Marked the hooks of peermesh as trusted/);
    assert.match(run.stderr, /^hook: UserPromptSubmit.*^hook: PostToolUse.*^hook: Stop/ms);
    assert.equal(existsSync(join(home.root, "untrusted")), false);
  });
}

test("Gemini passes PEERMESH_NATS_CREDS on, set or not, and a user's deny outranks our rule", options, async (t) => {
  const home = await AgentHome.create(t);
  const deny = ["[[rule]]", 'mcpName = "peermesh"', 'toolName = "send_message"', 'decision = "deny"', "priority = 1"];
  home.write(".gemini/policies/mine.toml", deny.join("\n"));
  await home.peermesh("install", "gemini");
  const readCredentials = recordCredentials(home);
  await home.prompt("gemini", "hello", [], { env: { PEERMESH_NATS_CREDS: "/keys/my.creds" } });
  assert.equal(readCredentials(), "[/keys/my.creds]");
  const offered = home.model.requests.at(-1).tools.map(({ name }) => name);
  assert.deepEqual(
    ["list_agents", "send_message"].map((name) => offered.includes(`mcp_peermesh_${name}`)),
    [true, false],
  );
  await home.prompt("gemini", "hello");
  assert.equal(readCredentials(), "[]");
});

test("Codex still answers when the Node in our entry has gone", options, async (t) => {
  const home = await AgentHome.create(t);
  await home.peermesh("install", "codex");
  home.write(".codex/config.toml", home.read(".codex/config.toml").replace(process.execPath, "/gone/node"));
  const { code, stdout } = await home.prompt("codex", "hello");
  assert.deepEqual([code, stdout], [0, "ok\n"]);
});
