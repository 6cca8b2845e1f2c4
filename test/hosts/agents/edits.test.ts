/** A real OpenCode session reserves files, and the real Claude Code, Codex CLI and Gemini CLI try to edit them. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isolate } from "../../support/agents/isolate.js";
import type { Step } from "../../support/agents/model.js";
import type { Cli } from "../../support/agents/programs.js";
import { createScene } from "../../support/agents/scene.js";
import { mcp } from "../../support/mcp.js";
import { World } from "../../support/world.js";

const isolated = { ...(await isolate()), timeout: 400_000 };
const CELL = { id: "a", cell_type: "code", source: "old", metadata: {}, outputs: [], execution_count: null };
const FILES = {
  "held.txt": "old\n",
  "held.ipynb": JSON.stringify({ cells: [CELL], metadata: {}, nbformat: 4, nbformat_minor: 5 }),
};
const patch = (...lines: string[]) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
const UPDATE = patch("*** Update File: held.txt", "@@", "-old", "+new");
const step = (tool: string, args: Record<string, unknown>): Step => ({ tool, args });

test("a reserved file stays untouched by each CLI's edit tools, and its model reads why", isolated, async (t) => {
  const world = await World.create(t);
  const host = await world.host("shared");
  const cwd = host.directory;
  const at = (name: string) => join(cwd, name);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(at(name), text);
  const reservation = { paths: Object.keys(FILES), reason: "a rewrite" };
  assert.match(await host.callTool(await host.createSession(), "reserve_files", reservation), /"success": ?true/);
  const { home, play } = await createScene(t, ["claude", "codex", "gemini"], {}, world.meshDir);
  home.trust(cwd);

  /** Each of `refused` is stopped. `free` then writes the file `tag`. */
  const check = (cli: Cli, tag: string, flags: string[], first: Step[], refused: Step[], free: Step) =>
    t.test(tag, async () => {
      const turn = play(tag, ...first, ...refused, free, { text: "ok" });
      const [requests] = await Promise.all([turn, home.prompt(cli, tag, flags, { cwd })]);
      const results = requests.at(-1).items.filter(({ kind }) => kind === "result");
      for (const { text } of results.slice(first.length, -1))
        assert.match(text, /reserved by .*a rewrite.*mcp_+peermesh_+send_message/);
      assert.equal(results.length, first.length + refused.length + 1);
      for (const [name, text] of Object.entries(FILES)) assert.equal(readFileSync(at(name), "utf8"), text);
      assert.ok(existsSync(at(tag)), results.at(-1).text);
    });

  await check(
    "claude",
    "claude-edits",
    ["--permission-mode", "acceptEdits"],
    [
      ...Object.keys(FILES).map((name) => step("Read", { file_path: at(name) })),
      step("ToolSearch", { query: "select:NotebookEdit" }),
    ],
    [
      step("Write", { file_path: at("held.txt"), content: "new" }),
      step("Edit", { file_path: at("held.txt"), old_string: "old", new_string: "new" }),
      step("NotebookEdit", { notebook_path: at("held.ipynb"), cell_id: "a", new_source: "new" }),
    ],
    step("Write", { file_path: at("claude-edits"), content: "new" }),
  );
  const sandbox = ["-s", "workspace-write"];
  await check(
    "codex",
    "codex-patches",
    [...sandbox, "-m", "gpt-5.5"],
    [],
    [
      step("apply_patch", { input: UPDATE }),
      step("exec_command", { cmd: `apply_patch <<'EOF'\n${UPDATE}\nEOF` }),
      step("exec_command", { cmd: `cd .git && apply_patch <<'EOF'\n${patch("*** Delete File: ../held.txt")}\nEOF` }),
      step("exec_command", {
        cmd: `apply_patch <<'EOF'\n${patch("*** Delete File: ../held.txt")}\nEOF`,
        workdir: at(".git"),
      }),
    ],
    step("apply_patch", { input: patch("*** Add File: codex-patches", "+new") }),
  );
  const inCode = (text: string) => step("exec", { input: `text(await tools.apply_patch(${JSON.stringify(text)}))` });
  const add = inCode(patch("*** Add File: codex-code-mode", "+new"));
  await check("codex", "codex-code-mode", [...sandbox, "-m", "gpt-6.2-sol"], [], [inCode(UPDATE)], add);
  await check(
    "gemini",
    "gemini-edits",
    ["--approval-mode", "auto_edit"],
    [],
    [
      step("write_file", { file_path: "held.txt", content: "new" }),
      step("replace", { file_path: at("held.txt"), instruction: "Renew", old_string: "old", new_string: "new" }),
    ],
    step("write_file", { file_path: "gemini-edits", content: "new" }),
  );
});

test("each CLI's model is warned when its edit conflicts with another worktree", isolated, async (t) => {
  const { home, play } = await createScene(t, ["claude", "codex", "gemini"]);
  const [main, side] = [home.project, join(home.root, "side")];
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.com", ...args], { cwd: main, env: home.env });
  git("commit", "-qm", "Start", "--allow-empty");
  git("worktree", "add", "-q", side);
  await (await mcp(t, home.env, { cwd: side, args: ["--name", "cat"] })).call("list_agents");
  const runs: [Cli, string[], Step][] = [
    ["claude", ["--permission-mode", "acceptEdits"], step("Write", { file_path: join(main, "claude"), content: "a" })],
    [
      "codex",
      ["-s", "workspace-write", "-m", "gpt-5.5"],
      step("apply_patch", { input: patch("*** Add File: codex", "+a") }),
    ],
    ["gemini", ["--approval-mode", "auto_edit"], step("write_file", { file_path: "gemini", content: "a" })],
  ];
  for (const [cli, flags, edit] of runs) {
    writeFileSync(join(side, cli), "b\n");
    const warning = new RegExp(`would conflict with .*cat.*${cli}`);
    // A slow comparison ends as mail.
    const fetch = ({ text }) => (warning.test(text) ? { text: "ok" } : step("read_messages", { wait_seconds: 60 }));
    await Promise.all([play("CLASH", edit, fetch), home.prompt(cli, "CLASH", flags)]);
    assert.match(home.model.requests.at(-1).text, warning);
  }
});

test("hooks whose server cannot start stop no tool", isolated, async (t) => {
  const { home, play } = await createScene(t, ["claude", "codex"]);
  for (const file of [".claude.json", ".codex/config.toml"])
    home.write(file, home.read(file).replace("cli.js", "gone.js"));
  const at = (name: string) => join(home.project, name);
  const runs: [Cli, string[], Step][] = [
    ["claude", ["--permission-mode", "acceptEdits"], step("Write", { file_path: at("claude"), content: "new" })],
    ["codex", ["-s", "workspace-write"], step("exec_command", { cmd: "touch codex" })],
  ];
  for (const [cli, flags, edit] of runs) {
    const [, { code }] = await Promise.all([play("ALONE", edit, { text: "ok" }), home.prompt(cli, "ALONE", flags)]);
    assert.deepEqual([code, existsSync(at(cli))], [0, true], cli);
  }
});
