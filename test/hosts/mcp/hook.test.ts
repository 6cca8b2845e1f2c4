/** This process is the agent, and writes the events. test/hosts/agents/ has the tests on the real programs. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { join } from "opencode-peermesh/client";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch, until } from "../../support/scratch.js";

const SILENCE = { code: 0, stdout: "", stderr: "" };
const tool = { tool_name: "Bash", tool_input: { command: "ls" }, tool_response: {} };
const claude = { session_id: "s", transcript_path: "/t.jsonl", permission_mode: "default" };
const codex = { session_id: "s", transcript_path: null, model: "m", turn_id: "t" };
const gemini = { session_id: "s", transcript_path: "/t.json", timestamp: "2026-01-01T00:00:00Z" };
const step = (cli = claude as object) => ({ ...cli, ...tool, hook_event_name: "PostToolUse" });
const stop = (cli = claude as object, stop_hook_active = false) => ({
  ...cli,
  hook_event_name: "Stop",
  stop_hook_active,
});

/** The `exit` keeps the shell between the agent and the hook. */
function start(env, event: object, flags = "") {
  const command = ["sh", "-c", `"$0" "$1" hook ${flags}; exit $?`, process.execPath, CLI];
  return launch(command, env, { input: JSON.stringify({ cwd: env.HOME, ...event }) });
}

async function scene(t, client?: string) {
  const env = homeEnv(scratch(t));
  const [server, me] = await Promise.all([
    mcp(t, env, { args: ["--name", "bob"], client }),
    join({ storageDir: env.PEERMESH_DIR, name: "ann" }),
  ]);
  t.after(() => me.close());
  const send = async (text: string, options = {}) => (await me.send("bob", text, options)).id;
  const hook = async (event: object) => {
    const { code, stdout, stderr } = await start(env, event).done;
    assert.deepEqual([code, stderr], [0, ""]);
    return stdout ? JSON.parse(stdout) : undefined;
  };
  return { env, server, me, send, hook };
}

test("each CLI gets mail in its own form during a turn and at its end, with no other field", async (t) => {
  const { server, me, send, hook } = await scene(t);
  await hook({ ...gemini, ...tool, hook_event_name: "BeforeTool" });
  const during = [
    step(),
    step(codex),
    { ...gemini, ...tool, hook_event_name: "AfterTool" },
    { ...claude, hook_event_name: "UserPromptSubmit", prompt: "Go" },
    { ...gemini, hook_event_name: "BeforeAgent", prompt: "Go" },
  ];
  for (const event of during) {
    const id = await send("During");
    const output = await hook(event);
    const additionalContext = output.hookSpecificOutput.additionalContext;
    assert.deepEqual(output, { hookSpecificOutput: { hookEventName: event.hook_event_name, additionalContext } });
    assert.match(additionalContext, new RegExp(`^\\[peermesh\\] Message ${id} [\\s\\S]*\\nDuring\\n`));
    await until(async () => (await me.status(id)).final === "delivered", "delivery");
  }
  const afterAgent = {
    ...gemini,
    hook_event_name: "AfterAgent",
    prompt: "Go",
    prompt_response: "",
    stop_hook_active: false,
  };
  for (const [event, decision] of [
    [stop(codex), "block"],
    [afterAgent, "deny"],
  ] as const) {
    await send("At the end");
    const output = await hook(event);
    assert.deepEqual(output, { decision, reason: output.reason });
    assert.match(output.reason, /\nAt the end\n/);
  }
  await send("At the end");
  assert.match((await hook(stop())).hookSpecificOutput.additionalContext, /\nAt the end\n/);
  assert.equal(await server.call("read_messages"), "No messages.");
});

test("what does not fit stays for read_messages, and holds a turn open only once", async (t) => {
  const { server, send, hook } = await scene(t);
  for (const text of ["Small", "x".repeat(8000), "y".repeat(8000)]) await send(text);
  assert.match((await hook(stop(codex))).reason, /\nSmall\n.*\n\n.* 2 messages did not fit here. Call read_messages.$/);
  assert.equal(await hook(stop(codex, true)), undefined);
  const { additionalContext } = (await hook(step())).hookSpecificOutput;
  assert.ok(additionalContext.length < 10_000 && additionalContext.includes("x".repeat(8000)));
  assert.match(await server.call("read_messages"), /\ny{8000}\n/);
});

test("a turn is held open five times in a row at most, and never by mail that asks for no turn", async (t) => {
  const { server, send, hook } = await scene(t);
  await send("Quiet", { wake: false });
  assert.equal(await hook(stop()), undefined);
  for (let n = 0; n <= 5; n++) {
    await send(`Round ${n}`);
    assert.equal((await hook(stop(codex, n > 0)))?.decision, n < 5 ? "block" : undefined);
  }
  assert.deepEqual((await server.call("read_messages")).match(/Round \d|Quiet/g), ["Round 5"]);
});

test("another agent in the directory, a subagent and a hook whose output is closed all leave the mail", async (t) => {
  const { env, server, send, hook } = await scene(t);
  await send("Mine");
  const agent = 'require("child_process").spawnSync(process.execPath, [process.argv[1], "hook"], { stdio: "inherit" })';
  const input = JSON.stringify({ ...step(), session_id: "nested", cwd: env.HOME });
  assert.deepEqual(await launch([process.execPath, "-e", agent, CLI], env, { input }).done, SILENCE);
  assert.equal(await hook({ ...step(), agent_id: "a1" }), undefined);
  const deaf = start(env, step());
  deaf.child.stdout.destroy();
  await deaf.done;
  assert.match(await server.call("read_messages", { wait_seconds: 20 }), /\nMine\n/);
});

test("of two waiters one stays, and wakes Claude Code with status 2; a waiter ends with the server", async (t) => {
  const { env, server, send, hook } = await scene(t);
  const waiters = [start(env, { ...claude, hook_event_name: "SessionStart" }, "--wait"), start(env, stop(), "--wait")];
  assert.deepEqual(await Promise.race(waiters.map(({ done }) => done)), SILENCE);
  await send("Wake up");
  const woken = (await Promise.all(waiters.map(({ done }) => done))).find(({ code }) => code === 2);
  assert.match(woken.stderr, /\nWake up\n/);
  assert.equal(await hook(stop()), undefined);
  const later = [start(env, stop(), "--wait").done, start(env, stop(), "--wait").done];
  await Promise.race(later);
  await server.close();
  assert.deepEqual(await Promise.all(later), [SILENCE, SILENCE]);
});

test("with no peer a hook is silent and makes no files, and bad input never gives the status that blocks", async (t) => {
  const env = homeEnv(scratch(t));
  for (const run of [start(env, stop()), start(env, stop(), "--wait"), start(env, { hook_event_name: "New" })]) {
    assert.deepEqual(await run.done, SILENCE);
  }
  assert.equal(existsSync(env.PEERMESH_DIR), false);
  const bad = await launch([process.execPath, CLI, "hook"], env, { input: "{" }).done;
  assert.deepEqual([bad.code, bad.stdout], [1, ""]);
  assert.match(bad.stderr, /JSON on standard input/);
});

test("mail starts twenty turns at most, until a person prompts", async (t) => {
  const { send, hook } = await scene(t);
  const prompt = (text: string) => hook({ ...claude, hook_event_name: "UserPromptSubmit", prompt: text });
  const round = async () => {
    await send("Again");
    return (await hook(stop()))?.hookSpecificOutput.additionalContext;
  };
  let reason = "";
  for (let n = 0; n < 20; n++) {
    reason = await round();
    assert.match(reason, /\nAgain\n/);
  }
  await prompt(reason);
  assert.equal(await round(), undefined);
  await prompt("Go on");
  assert.match(await round(), /\nAgain\n/);
});

test("Gemini's hooks of the last release cannot tell a subagent, so they bring mail only at a turn's ends", async (t) => {
  const { send, hook } = await scene(t, "gemini-cli-mcp-client");
  await send("Mine");
  assert.equal(await hook({ ...gemini, ...tool, hook_event_name: "AfterTool" }), undefined);
  assert.match((await hook({ ...gemini, hook_event_name: "AfterAgent" })).reason, /\nMine\n/);
});

test("Codex's command hooks give a session only its own mail, and none from another folder's server", async (t) => {
  const { env, send, hook } = await scene(t, "codex-mcp-client");
  await send("Mine");
  const other = `${env.HOME}/other`;
  mkdirSync(other);
  assert.equal(await hook({ ...step(codex), session_id: "elsewhere", cwd: other }), undefined);
  assert.match((await hook(step(codex))).hookSpecificOutput.additionalContext, /\nMine\n/);
  await send("Mine too");
  assert.equal(await hook({ ...step(codex), session_id: "second" }), undefined);
  assert.match((await hook(stop(codex))).reason, /\nMine too\n/);
});

test("the hook tool is not listed, takes garbage, and gives nothing to a model or to another thread", async (t) => {
  const { server, send } = await scene(t, "codex-mcp-client");
  const call = async (event: object, _meta: object) =>
    (await server.client.callTool({ name: "hook", arguments: { ...event }, _meta: { ..._meta } })).content[0].text;
  assert.ok(!server.tools.some(({ name }) => name === "hook"));
  await send("Mine");
  await assert.rejects(call(step(), { threadId: "s", callId: "by a model" }), /no tool "hook"/);
  assert.equal(await call({ hook_event_name: 7 }, { threadId: "s" }), "{}");
  assert.equal(await call({ ...step(), hook_event_name: "PreToolUse", tool_input: 7 }, { threadId: "s" }), "{}");
  assert.equal(await call(step(), { threadId: "another" }), "{}");
  assert.match(await call(step(), { threadId: "s" }), /Mine/);
});

test("a stopped project's mail extends no turn, until a person prompts", async (t) => {
  const { env, send, hook } = await scene(t);
  await peermesh(env, ["stop", "--all"], { cwd: env.HOME });
  await send("During the pause");
  assert.equal(await hook(stop(codex)), undefined);
  const prompted = await hook({ ...codex, hook_event_name: "UserPromptSubmit", prompt: "Go" });
  assert.match(prompted.hookSpecificOutput.additionalContext, /\nDuring the pause\n/);
  await send("After it");
  assert.match((await hook(stop(codex))).reason, /\nAfter it\n/);
});

test("a failed turn and a question need the user", async (t) => {
  const { me, hook } = await scene(t);
  const needs = (sought: RegExp) =>
    until(async () => (await me.peers()).some((peer) => sought.test(peer.needs ?? "")), `${sought}`);
  await hook({ ...claude, hook_event_name: "PreToolUse", tool_name: "AskUserQuestion" });
  await needs(/^question/);
  await hook({ ...claude, hook_event_name: "StopFailure", error: "rate_limit" });
  await needs(/^failed: rate_limit$/);
});

test("huge input and a frozen server end a hook in silence, and the mail stays", async (t) => {
  const { env, server, send, hook } = await scene(t);
  await send("Mine");
  assert.deepEqual(await start(env, { ...step(), tool_response: "x".repeat(40 << 20) }).done, SILENCE);
  process.kill(server.pid, "SIGSTOP");
  const frozen = await start(env, step()).done.finally(() => process.kill(server.pid, "SIGCONT"));
  assert.deepEqual(frozen, SILENCE);
  assert.match((await until(() => hook(step()), "the mail")).hookSpecificOutput.additionalContext, /\nMine\n/);
});

test("an edit that conflicts with another worktree warns both agents", async (t) => {
  const env = homeEnv(scratch(t));
  const [main, side] = [`${env.HOME}/main`, `${env.HOME}/side`];
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.com", ...args], { cwd: main, env });
  mkdirSync(main);
  writeFileSync(`${main}/a.txt`, "old\n");
  git("init", "-q");
  git("add", ".");
  git("commit", "-qm", "Start");
  git("worktree", "add", "-q", side);
  const [one, two] = await Promise.all([main, side].map((cwd) => mcp(t, env, { cwd, client: "claude-code" })));
  for (const cwd of [main, side]) writeFileSync(`${cwd}/a.txt`, `${cwd}\n`);
  const edit = { ...step(), cwd: main, tool_name: "Edit", tool_input: { file_path: "a.txt" } };
  const { content } = await one.client.callTool({ name: "hook", arguments: edit });
  // A slow comparison ends as mail.
  const warning = content[0].text === "{}" ? await one.call("read_messages", { wait_seconds: 30 }) : content[0].text;
  assert.match(warning, /would conflict with that of .*a\.txt/);
  assert.match(await two.call("read_messages", { wait_seconds: 30 }), /would conflict with yours in .*a\.txt/);
});

test("a permission prompt stays in the row until the one that asked goes on", async (t) => {
  const { env, hook } = await scene(t);
  const shows = (pattern: RegExp) =>
    until(async () => pattern.test((await peermesh(env, ["list", "--all"])).stdout), `${pattern}`);
  const event = (hook_event_name: string, more = {}) => hook({ ...claude, ...tool, hook_event_name, ...more });
  await event("PreToolUse");
  await event("PermissionRequest");
  await shows(/bob .*needs user/);
  await event("PreToolUse", { agent_id: "a" });
  await event("PostToolUse", { agent_id: "a" });
  assert.match((await peermesh(env, ["list", "--all"])).stdout, /bob .*needs user/);
  await event("PostToolUse");
  await shows(/bob .*busy/);
  await event("PermissionRequest", { agent_id: "a" });
  await shows(/bob .*needs user/);
  await hook({ ...claude, hook_event_name: "PostToolBatch", agent_id: "a" });
  await shows(/bob .*busy/);
});
