import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { sharedHost } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { seedConfigFolder } from "../../support/opencode-setup.js";
import { until } from "../../support/scratch.js";
import { put } from "./skill-setup.js";

const shared = sharedHost("skilled", { ask: ["shell"], env: { SOME_API_KEY: "top-secret" } });

async function setUp(script: string) {
  const { host } = shared;
  await seedConfigFolder(join(host.directory, ".opencode"));
  const folder = join(host.directory, ".opencode/skills/work/greeting");
  put(join(folder, "SKILL.md"), "---\nname: greet\ndescription: Use when: someone comes\n---\nSay hello.\n");
  put(join(folder, "scripts/run.sh"), script);
  const mark = join(host.directory, "mark");
  rmSync(mark, { force: true });
  const session = await host.createSession();
  const asked = async (more = {}) => {
    const line = call("runSkillScript", { skillName: "greet", scriptPath: "run.sh", ...more });
    await host.prompt(session, line, { wait: false });
    return until(async () => (await host.permissions(session))[0], "the permission prompt");
  };
  const result = async () => {
    await host.idle(session);
    return (await host.transcript(session)).flatMap((entry) => entry.tools)[0].output;
  };
  return { host, session, mark, asked, result };
}

test("loadSkill finds a project's skill by its frontmatter name", async () => {
  const { host, session } = await setUp("true");
  const skill = JSON.parse(await host.callTool(session, "loadSkill", { skillName: "greet", loadScripts: true }));
  assert.deepEqual(
    [skill.description, skill.content, skill.scripts[0].content],
    ["Use when: someone comes", "Say hello.", "true"],
  );
});

test("a script waits for permission, and does not see the host's secret", async () => {
  const { host, mark, asked, result } = await setUp('touch mark; echo "$@"; env');
  const permission = await asked({ args: { to: "$HOME" }, env: { GIVEN: "yes" } });
  assert.equal(existsSync(mark), false);
  await host.replyPermission(permission, "once");
  const { success, stdout } = JSON.parse(await result());
  assert.deepEqual([success, existsSync(mark)], [true, true]);
  assert.match(stdout, /^--to \$HOME\n.*^GIVEN=yes$/ms);
  assert.doesNotMatch(stdout, /top-secret|OPENCODE/);
});

test("a rejected prompt stops the script", async () => {
  const { host, mark, asked, result } = await setUp("touch mark");
  await host.replyPermission(await asked(), "reject");
  assert.match(await result(), /rejected|declined/);
  assert.equal(existsSync(mark), false);
});

test("Esc ends the script's process group", async () => {
  const { host, session, mark, asked } = await setUp(
    "(trap 'echo ended > mark' TERM; sleep 300 & echo on > mark; wait) & wait",
  );
  const marked = (text: string) => until(() => existsSync(mark) && readFileSync(mark, "utf8") === text, text);
  await host.replyPermission(await asked(), "once");
  await marked("on\n");
  await host.abort(session);
  await marked("ended\n");
});

test("a rule that denies the command stops the script", async () => {
  const { host, session, mark } = await setUp("touch mark");
  await host.restart({ ask: [], deny: ["bash *"] });
  const args = { skillName: "greet", scriptPath: "run.sh", env: { A: "1" } };
  assert.match(await host.callTool(session, "runSkillScript", args), /"success":false.*rule|permission denied/i);
  assert.equal(existsSync(mark), false);
});
