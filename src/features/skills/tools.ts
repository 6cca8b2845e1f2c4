import { z } from "zod";
import { formatJsonResult, MAX_RESULT_BYTES, measureJson } from "../../api/json-result.js";
import { blankAsEmpty, defineTool, mergeSpellings, type Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import { lazy } from "../../util/lazy.js";
import type { Skill } from "./skill.js";

async function loadSkill(name: string, context: ToolContext): Promise<Skill> {
  const { findSkill } = await import("./search.js");
  return findSkill(name, context.directory, (await context.config()).skillPaths);
}

const word = lazy(() => z.preprocess((given) => (typeof given === "number" ? `${given}` : given), z.string()));
const scriptArguments = lazy(() =>
  z.union([z.array(word), z.looseObject({})], {
    error: 'it must be a list of words, such as ["in.docx","--dry"], or an object, such as {"out":"a"} for --out a',
  }),
);

export const skillTools: Tool[] = [
  defineTool({
    name: "loadSkill",
    effect: "read",
    description: "Read a skill's instructions, and on request its scripts.",
    args: lazy(() => ({
      skillName: z.string(),
      loadContent: z.boolean().optional(),
      loadScripts: z.boolean().optional(),
    })),
    respell: (given) => mergeSpellings(given, "skillName", "skill", "name"),
    async run({ skillName, loadContent = true, loadScripts = false }, context) {
      const skill = await loadSkill(skillName, context);
      const { name, description, level, metadata, path } = skill;
      const content = loadContent ? skill.content : undefined;
      const result = { name, description, level, content, metadata, path };
      const rest = `Read the rest in ${path}.`;
      if (!loadScripts) return formatJsonResult(result, rest);
      const { readScripts } = await import("./scripts/files.js");
      const room = MAX_RESULT_BYTES - measureJson({ ...result, scripts: [] });
      return formatJsonResult({ ...result, scripts: await readScripts(skill, room) }, rest);
    },
  }),
  defineTool({
    name: "runSkillScript",
    effect: "run",
    description: "Run a file from a skill's scripts/ folder.",
    args: lazy(() => ({
      skillName: z.string(),
      scriptPath: z.string(),
      args: z.preprocess(blankAsEmpty, scriptArguments).optional().describe("Words, or {a:1} for --a 1"),
      env: z.preprocess(blankAsEmpty, z.looseObject({})).optional(),
    })),
    respell: (given) => mergeSpellings(mergeSpellings(given, "skillName", "skill"), "scriptPath", "script"),
    async run({ skillName, ...call }, context) {
      const { runScript } = await import("./scripts/run.js");
      return runScript(await loadSkill(skillName, context), call, context);
    },
  }),
];
