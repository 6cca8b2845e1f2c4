import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { mcp } from "../../support/mcp.js";
import { scratch, until } from "../../support/scratch.js";
import { put } from "../skills/skill-setup.js";
import { AS_MACOS, DAEMON } from "./process-setup.js";
import { allEnded, awaitFile, isAlive, pidsIn } from "./setup.js";

const LONG = { timeout: 50 };

async function setUp(t: TestContext, more = {}) {
  const home = scratch(t);
  const env = { PATH: process.env.PATH, HOME: home, PEERMESH_DIR: join(home, "mesh"), ...more };
  return {
    ...(await mcp(t, env, { args: ["--toolsets", "jobs,mesh,state"] })),
    at: (name: string) => join(home, name),
  };
}

test("a job and a skill script can open their streams by name", async (t) => {
  const { json, at } = await setUp(t);
  const script = "echo a >/dev/stdout; echo b >/dev/stderr; echo c >/dev/fd/1; echo d >>/dev/fd/2";
  assert.equal((await json("Bash", { cmd: script, ...LONG })).output, "a\nb\nc\nd\n");
  const { output } = await json("Run", { command: "sh", args: ["-c", script], ...LONG });
  assert.deepEqual(output.split("\n").sort(), ["", "a", "b", "c", "d"]);

  const { task_id } = await json("Run", { command: "head", args: ["-n1", "/dev/stdin"], run_in_background: true });
  const answer = await json("Run", { task_id, command: "hi", wait_for_pattern: "never", ...LONG });
  assert.deepEqual([answer.exit_code, answer.output], [0, "hi\n"]);

  put(at(".agents/skills/say/SKILL.md"), "---\nname: say\ndescription: Says\n---\nSay.\n");
  put(at(".agents/skills/say/scripts/run.sh"), script);
  const { stdout, stderr } = await json("runSkillScript", { skillName: "say", scriptPath: "run.sh" });
  assert.deepEqual([stdout, stderr], ["a\nc\n", "b\nd\n"]);
});

test("no helper process stays after a job has ended or failed to start", {
  skip: !existsSync("/proc/self"),
}, async (t) => {
  const { json, pid } = await setUp(t);
  assert.equal((await json("Bash", { cmd: "true", ...LONG })).note, undefined);
  assert.match((await json("Run", { command: "no-such-program" })).error, /not installed/);
  const children = () => readdirSync(`/proc/${pid}/task`).map((id) => readFileSync(`/proc/${pid}/task/${id}/children`));
  await until(() => children().join("") === "", "the server's children to end");
});

test("a silent job is said to want input, and takes it", async (t) => {
  const { json } = await setUp(t);
  const { task_id, note } = await json("Bash", { cmd: "grep -m1 foo", timeout: 3 });
  assert.match(note, /may be waiting for input.*Bash and task_id.*\/dev\/null/);
  assert.doesNotMatch(note, /do not poll/);
  assert.match((await json("job_output", { task_id, wait: true, timeout: 3 })).note, /may be waiting for input/);
  const answer = await json("Bash", { task_id, cmd: "food", wait_for_pattern: "never", ...LONG });
  assert.deepEqual([answer.output, answer.note], ["food\n", undefined]);
  assert.match((await json("Run", { command: "cat", run_in_background: true })).note, /waits for your input/);
});

test("the message of a job's end names what it left running", async (t) => {
  const { json, call, at } = await setUp(t);
  const script = `${awaitFile("go")}; sleep 100 >/dev/null 2>&1 & echo "pids $!."`;
  await json("Run", { command: "sh", args: ["-c", script], run_in_background: true });
  writeFileSync(at("go"), "");
  const mail = await call("read_messages", { wait_seconds: 50 });
  assert.match(mail, new RegExp(`lives on in the background \\(pid ${pidsIn(mail)[0]}\\)`));
});

for (const [system, env] of [
  ["this system", {}],
  ["macOS", AS_MACOS],
] as const) {
  test(`a process that lives on is named, and ends with a kill or with the host, even after setsid (${system})`, async (t) => {
    const { json, pid: server } = await setUp(t, env);
    const leave = async (cmd: string) => {
      const { task_id, status, output, note } = await json("Bash", { cmd, ...LONG });
      const [pid] = pidsIn(output);
      assert.deepEqual([status, isAlive(pid)], ["exited", true]);
      assert.match(note, new RegExp(`lives on in the background \\(pid ${pid}\\)`));
      return { task_id, pid };
    };
    const child = await leave('sleep 100 >/dev/null 2>&1 & echo "pids $!."');
    const [killed, kept] = [await leave(DAEMON), await leave(DAEMON)];
    assert.equal((await json("job_output", { task_id: killed.task_id, action: "kill" })).note, undefined);
    await allEnded([killed.pid]);
    assert.ok([child.pid, kept.pid].every(isAlive));
    process.kill(server, "SIGKILL");
    await allEnded([child.pid, kept.pid]);
  });
}

test("a daemon that is started without PEERMESH_JOB outlives its job", async (t) => {
  const { json } = await setUp(t);
  const { task_id, output } = await json("Bash", { cmd: `env -u PEERMESH_JOB ${DAEMON}`, ...LONG });
  const [pid] = pidsIn(output);
  t.after(() => process.kill(pid));
  await json("job_output", { task_id, action: "kill" });
  assert.ok(isAlive(pid));
});
