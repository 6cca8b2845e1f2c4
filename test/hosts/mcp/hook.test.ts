/** No real Claude Code, Codex CLI or Gemini CLI runs here. This process is the agent, and writes their documented events. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { join } from "opencode-peermesh/client";
import { CLI, homeEnv, launch } from "../../support/cli.js";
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

async function scene(t) {
  const env = homeEnv(scratch(t));
  const [server, me] = await Promise.all([
    mcp(t, env, { args: ["--name", "bob"] }),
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
    [stop(), "block"],
    [stop(codex), "block"],
    [afterAgent, "deny"],
  ] as const) {
    await send("At the end");
    const output = await hook(event);
    assert.deepEqual(output, { decision, reason: output.reason });
    assert.match(output.reason, /\nAt the end\n/);
  }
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
    assert.equal((await hook(stop(claude, n > 0)))?.decision, n < 5 ? "block" : undefined);
  }
  assert.deepEqual((await server.call("read_messages")).match(/Round \d|Quiet/g), ["Round 5"]);
});

test("another agent in the directory, a subagent and a hook whose output is closed all leave the mail", async (t) => {
  const { env, server, send, hook } = await scene(t);
  await send("Mine");
  const agent = 'require("child_process").spawnSync(process.execPath, [process.argv[1], "hook"], { stdio: "inherit" })';
  const input = JSON.stringify({ ...step(), cwd: env.HOME });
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
    return (await hook(stop()))?.reason;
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
