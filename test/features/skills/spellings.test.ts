import assert from "node:assert/strict";
import { test } from "node:test";
import { homeEnv } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { scratch } from "../../support/scratch.js";
import { skillHost } from "./skill-setup.js";
import { checkSpellings } from "./spellings.js";

test("over MCP, other spellings of arguments work and no schema lists them", async (t) => {
  const env = homeEnv(scratch(t));
  const { json, tools } = await mcp(t, env, { args: ["--toolsets", "state"] });
  await checkSpellings(env.HOME, json);
  const argumentsOf = (name: string) => Object.keys(tools.find((tool) => tool.name === name).inputSchema.properties);
  assert.deepEqual(argumentsOf("loadSkill"), ["skillName", "loadContent", "loadScripts"]);
  assert.deepEqual(argumentsOf("taskTodos"), ["action", "todos", "id", "status"]);
  assert.deepEqual(argumentsOf("modeState"), ["action", "mode", "data"]);
});

test("the other state tools take their like spellings, and two that disagree are refused", async (t) => {
  const { call, directory } = await skillHost(t);
  await checkSpellings(directory, call);
  const { todos } = await call("taskTodos", { action: "update", id: "todo-1", content: "Rewrite it" });
  assert.deepEqual([todos[0].content, todos[0].priority], ["Rewrite it", "high"]);
  await call("agentContext", { action: "appendNotepad", content: "A note" });
  assert.match((await call("agentContext", { action: "getNotepad" })).content, /A note/);
  await call("saveCommitMessage", { message: "Fix it" });
  assert.equal((await call("getCommitMessage")).message, "Fix it");
  await call("artifacts", { action: "save", skill: "docx", artifact: { pages: 2 } });
  assert.deepEqual((await call("artifacts", { action: "load", skillName: "docx" })).data, { pages: 2 });

  assert.match((await call("loadSkill", { skill: "a", skillName: "b" })).error, /different values/);
  const both = { action: "update", mode: "ralph", iteration: 1, data: { iteration: 2 } };
  assert.match((await call("modeState", both)).error, /"iteration" and "data.iteration" differ/);
  assert.match((await call("modeState", { action: "get", mdoe: "ralph" })).error, /no argument "mdoe"/);
});

test("the user is asked about a script's positional arguments, and bad ones are refused", async (t) => {
  const { call, directory } = await skillHost(t);
  await checkSpellings(directory, call);
  const asked = [];
  const run = (args: unknown) =>
    call(
      "runSkillScript",
      { skillName: "docx", scriptPath: "show.sh", args },
      { ask: async (need) => asked.push(...need.patterns) },
    );
  assert.equal((await run('["a b"]')).stdout, "[a b]");
  assert.match(asked[0], /show\.sh 'a b'$/);
  assert.match((await run(["a\0"])).error, /NUL/);
  assert.match((await run("a b")).error, /list of words/);
});
