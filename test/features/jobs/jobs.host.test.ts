import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { flood } from "../../bench/job-memory.js";
import { type Host, VERSION } from "../../support/host.js";
import { source, sumProject, writeCall } from "../../support/loop-project.js";
import { call } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { put } from "../skills/skill-setup.js";
import { allEnded, awaitFile, FAMILY, isAlive, pidsIn, WITH_PYTHON } from "./setup.js";

const LONG = { timeout: 25 };
const shared = {} as { world: World; host: Host };

before(async () => {
  shared.world = await World.create();
  const directory = await sumProject(shared.world, "jobs");
  shared.host = await shared.world.host("jobs", { directory, options: { toolsets: "all", inboundPolicy: "refuse" } });
});
after(() => shared.world.close());

const at = (name: string) => join(shared.host.directory, name);
const pidsAt = (name: string) =>
  until(() => existsSync(at(name)) && /\.\n/.test(readFileSync(at(name), "utf8")), name).then(() =>
    pidsIn(readFileSync(at(name), "utf8")),
  );

async function setUp() {
  const { host, world } = shared;
  const session = await host.createSession();
  const json = async (tool: string, args: object = {}) => JSON.parse(await host.callTool(session, tool, args));
  const family = async () => {
    const { task_id, output } = await json("Bash", { cmd: FAMILY, wait_for_pattern: "pids.*\n", ...LONG });
    assert.ok(pidsIn(output).every(isAlive));
    return { task_id, pids: pidsIn(output) };
  };
  const reports = () =>
    world.model
      .listRequests(session)
      .at(-1)
      .userText.match(/Job job_\w+/g) ?? [];
  return { host, model: world.model, session, json, family, reports };
}

test("an interactive shell keeps its variables, answers a prompt, and matches no old output", WITH_PYTHON, async () => {
  const { json, reports } = await setUp();
  const { task_id, status } = await json("Bash", { interactive: true });
  assert.equal(status, "running");
  const typed = (cmd: string, wait_for_pattern?: string, timeout = 25) =>
    json("Bash", { task_id, cmd, wait_for_pattern, timeout });
  await typed("greeting=Hello");
  const prompt = await typed(`python3 -c "print('$greeting,', input('Name? '))"`, "Name\\? $");
  assert.deepEqual([prompt.wait_matched, prompt.output], [true, "Name? "]);
  assert.equal((await typed("Ada", "Ada\n")).output, "Hello, Ada\n");

  await typed(`${awaitFile("speak")}; echo Ada; touch spoken`);
  writeFileSync(at("speak"), "");
  await until(() => existsSync(at("spoken")), "the unread output");
  const old = await typed("echo $greeting", "Ada", 3);
  const rest = await typed("echo end", "end\n");
  assert.deepEqual([old.wait_matched, old.output + rest.output], [false, "Ada\nHello\nend\n"]);
  assert.equal((await typed("exit", "never")).status, "exited");
  await json("job_output");
  assert.deepEqual(reports(), []);
});

test("a command past its time-out goes on, and its end wakes the idle session once, whatever the policy", async () => {
  const { host, model, session, json, reports } = await setUp();
  const first = await json("Bash", { cmd: `echo early; ${awaitFile("go")}; echo late; exit 7`, timeout: 3 });
  assert.deepEqual([first.status, first.exit_code], ["running", null]);
  const { task_id } = first;
  const asked = model.listRequests(session).length;
  writeFileSync(at("go"), "");
  assert.match((await model.read(session, `Job ${task_id}`)).news, /exited with code 7.*\nearly\nlate\n/);
  await host.idle(session);
  const rest = await json("job_output", { task_id, output_path: "log.txt" });
  assert.deepEqual([rest.status, rest.exit_code, first.output + rest.output], ["exited", 7, "early\nlate\n"]);
  assert.equal(readFileSync(at("log.txt"), "utf8"), "early\nlate\n");
  assert.deepEqual([model.listRequests(session).length - asked, reports()], [3, [`Job ${task_id}`]]);
});

test("only its own session sees a job, and a kill takes its children and sends no message", async () => {
  const [{ json, family, reports }, other] = [await setUp(), await setUp()];
  const { task_id, pids } = await family();
  assert.match((await other.json("job_output", { task_id, action: "kill" })).error, /this session has no job/);
  assert.deepEqual(await other.json("job_output"), { jobs: [] });
  assert.equal((await json("job_output", { task_id, action: "kill" })).status, "killed");
  await allEnded(pids);
  assert.deepEqual([(await json("job_output")).jobs.map(({ status }) => status), reports()], [["killed"], []]);
});

test(
  "the host's shell tool and Bash stay apart and get the same variables, and a missing program is named",
  WITH_PYTHON,
  async () => {
    const { host, model, session, json } = await setUp();
    const cmd = "echo $PEERMESH_SESSION";
    const { output } = await json("Bash", { cmd, ...LONG });
    await host.prompt(session, host.shellCall(cmd));
    const theirs = (await host.transcript(session)).flatMap(({ tools }) => tools).at(-1);
    assert.deepEqual([output, theirs.output.split("\n")[0]], [`${session}\n`, session]);
    const names = model.listRequests(session)[0].tools.map(({ name }) => name);
    assert.ok(names.includes("Bash") && names.includes(VERSION === 1 ? "bash" : "shell"));
    assert.match((await json("Run", { command: "no-such-program" })).error, /not installed or not on PATH/);
    assert.equal((await json("Python", { code: `print(len("${"x".repeat(300_000)}"))`, ...LONG })).output, "300000\n");
  },
);

test("the loop counts a required command that passes in a call of Bash or Run", async () => {
  const { host, session, json } = await setUp();
  const task = "Correct the add function";
  const { traceId } = await json("code_agent_plusplus_start_loop", { task });
  const passed = async () => (await json("code_agent_plusplus_evaluate", { task, traceId })).passed;
  for (const [sum, tool, args] of [
    ["a + b", "Bash", { cmd: "npm test" }],
    ["b + a", "Run", { command: "npm", args: ["test"] }],
  ] as const) {
    await host.prompt(session, writeCall("src/add.js", source(sum)));
    assert.equal(await passed(), false);
    await json(tool, { ...args, ...LONG });
    assert.equal(await passed(), true, tool);
  }
});

test("Esc kills the command that the call started and leaves earlier jobs, which end with their session", async () => {
  const { host, session, family } = await setUp();
  const earlier = await family();
  await host.prompt(session, call("Bash", { cmd: `exec >esc; ${FAMILY}`, timeout: 180 }), { wait: false });
  const pids = await pidsAt("esc");
  await host.abort(session);
  await allEnded(pids);
  assert.ok(earlier.pids.every(isAlive));
  await host.deleteSession(session);
  await allEnded(earlier.pids);
});

realHostTest("a job that prints 800 MB does not fill the host's memory", async () => {
  const { host, session } = await setUp();
  const { start, peak } = await flood(host, session, 8e8);
  // Reads that the host has not yet collected can come to some 300 MiB. Keeping the output would take 763.
  assert.ok(peak - start < 600, `from ${start} to ${peak} MiB`);
});

test("a reload ends the jobs, and their session is told", async () => {
  const { host, model, session, family } = await setUp();
  const { task_id, pids } = await family();
  await host.reload();
  await allEnded(pids);
  await host.prompt(session, "go on");
  assert.match((await model.read(session, `Job ${task_id}`)).userText, /was killed, because its host stopped/);
});

realHostTest("a killed host leaves no job and no skill script running", async () => {
  const { host, session, family } = await setUp();
  const { pids } = await family();
  put(at(".agents/skills/wait/SKILL.md"), "---\nname: wait\ndescription: Waits\n---\nWait.\n");
  put(at(".agents/skills/wait/scripts/run.sh"), `exec >script; ${FAMILY}`);
  await host.prompt(session, call("runSkillScript", { skillName: "wait", scriptPath: "run.sh" }), { wait: false });
  const scripts = await pidsAt("script");
  await host.kill();
  await allEnded([...pids, ...scripts]);
});
