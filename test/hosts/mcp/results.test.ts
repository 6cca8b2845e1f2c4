import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { put } from "../../features/skills/skill-setup.js";
import { mcp } from "../../support/mcp.js";
import { scratch, until } from "../../support/scratch.js";

function setUp(t: TestContext) {
  const home = scratch(t);
  const env = { PATH: process.env.PATH, HOME: home, PEERMESH_DIR: join(home, "mesh") };
  return { home, join: (name: string) => mcp(t, env, { args: ["--name", name] }) };
}

test("a result that is cut for length keeps its outcome", async (t) => {
  const { home, join: joinAs } = setUp(t);
  const { client } = await joinAs("ada");
  put(join(home, ".agents/skills/loud/SKILL.md"), "---\nname: loud\ndescription: Prints\n---\nPrint.\n");
  for (const code of [0, 3]) {
    put(join(home, ".agents/skills/loud/scripts/run.sh"), `yes | head -50000; yes | head -50000 >&2; exit ${code}`);
    const call = { name: "runSkillScript", arguments: { skillName: "loud", scriptPath: "run.sh" } };
    const { isError = false, content } = await client.callTool(call);
    const { truncated, success, exitCode } = JSON.parse(content[0].text);
    assert.match(truncated, /was cut/);
    assert.deepEqual([isError, success, exitCode], [code !== 0, code === 0, code]);
  }
});

test("stored data that looks like a failure is not reported as one", async (t) => {
  const { client, json } = await setUp(t).join("ada");
  await json("agentContext", { action: "setMemory", data: { success: false } });
  const { isError, content } = await client.callTool({ name: "agentContext", arguments: { action: "getMemory" } });
  assert.deepEqual([JSON.parse(content[0].text).success, isError], [false, undefined]);
});

test("a long wait sends rising progress until its result", async (t) => {
  const mesh = setUp(t);
  const [ada, bob] = await Promise.all([mesh.join("ada"), mesh.join("bob")]);
  const steps: number[] = [];
  const onprogress = ({ progress }) => steps.push(progress);
  const reading = ada.call("read_messages", { wait_seconds: 600 }, { onprogress });
  try {
    await until(() => steps.length >= 2, "two progress notifications", 30_000);
  } finally {
    await bob.call("send_message", { to: "ada", message: "done waiting" });
  }
  assert.match(await reading, /done waiting/);
  assert.deepEqual(steps.slice(0, 2), [1, 2]);
});
