import { z } from "zod";
import type { Skill } from "../skills/skill-file.js";
import type { ToolContext } from "./context.js";
import { jsonResult } from "./json-result.js";
import { blankAsEmpty, defineTool, type Tool } from "./tool.js";

async function skillNamed(name: string, context: ToolContext): Promise<Skill> {
  const { findSkill } = await import("../skills/skill-search.js");
  return findSkill(name, context.directory, (await context.config()).skillPaths);
}

const flags = z.looseObject({}, { error: 'it must be an object, such as {"out":"a","dry":true} for --out a --dry' });

export const skillTools: Tool[] = [
  defineTool({
    name: "loadSkill",
    toolset: "state",
    description: "Read a skill's instructions, and on request its scripts.",
    args: { skillName: z.string(), loadContent: z.boolean().optional(), loadScripts: z.boolean().optional() },
    async run({ skillName, loadContent = true, loadScripts = false }, context) {
      const skill = await skillNamed(skillName, context);
      const { name, description, level, metadata, path } = skill;
      const content = loadContent ? skill.content : undefined;
      const scripts = loadScripts ? await (await import("../skills/script-files.js")).readScripts(skill) : undefined;
      return jsonResult({ name, description, level, content, scripts, metadata, path }, `Read the rest in ${path}.`);
    },
  }),
  defineTool({
    name: "runSkillScript",
    toolset: "state",
    description: "Run a file from a skill's scripts/ folder.",
    args: {
      skillName: z.string(),
      scriptPath: z.string(),
      args: z.preprocess(blankAsEmpty, flags).optional().describe("{a:1,b:true} gives --a 1 --b"),
      env: z.preprocess(blankAsEmpty, z.looseObject({})).optional(),
    },
    async run({ skillName, ...call }, context) {
      const { runScript } = await import("../skills/script-run.js");
      const allowCommand = (text: string): Promise<void> =>
        context.allow({ to: "run", text, commands: [text], always: [text] });
      const result = await runScript(await skillNamed(skillName, context), call, { ...context, allowCommand });
      return jsonResult(result, "Have the script write long output to a file.");
    },
  }),
];
