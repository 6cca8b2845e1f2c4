/** Calls that spell their arguments as other agents' prompts do. Every host must accept them. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { put } from "./skill-setup.js";

export async function checkSpellings(directory: string, call) {
  put(join(directory, ".opencode/skills/docx/SKILL.md"), "Convert it.");
  put(join(directory, ".opencode/skills/docx/scripts/show.sh"), 'printf "[%s]" "$@"');
  assert.equal((await call("loadSkill", { skill: "docx" })).content, "Convert it.");
  const run = await call("runSkillScript", {
    skill: "docx",
    script: "show.sh",
    args: ["in file.docx", "-n", 2, "$HOME", "null"],
  });
  assert.equal(run.stdout, "[in file.docx][-n][2][$HOME][null]");
  const [todo] = (await call("taskTodos", { action: "add", content: "Write it", priority: "high" })).todos;
  assert.deepEqual([todo.content, todo.priority, todo.status], ["Write it", "high", "pending"]);
  const { state } = await call("modeState", { action: "start", mode: "ralph", prompt: "Fix it" });
  assert.deepEqual([state.active, state.prompt], [true, "Fix it"]);
}
