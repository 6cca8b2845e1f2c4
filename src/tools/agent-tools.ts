import { z } from "zod";
import { isFields } from "../state/json.js";
import { jsonResult } from "./json-result.js";
import { blankAsEmpty, defineTool, type Tool } from "./tool.js";

/** Models send null for a condition that they leave out. */
function withoutNulls(given: unknown): unknown {
  if (!isFields(given)) return blankAsEmpty(given);
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
}

const conditions = z.strictObject(
  { model: z.string().optional(), name: z.string().optional().describe("Regex"), capability: z.string().optional() },
  { error: "it must be an object with any of model, name and capability" },
);

export const agentTools: Tool[] = [
  defineTool({
    name: "listAgents",
    toolset: "state",
    description: "List agent definitions (not running sessions).",
    args: { filter: z.preprocess(withoutNulls, conditions).optional(), includeDetails: z.boolean().optional() },
    async run({ filter = {}, includeDetails = false }, context) {
      const { agentMatcher, findAgents } = await import("../skills/agents.js");
      const wanted = await agentMatcher(filter);
      const { agents, problems } = await findAgents(context.directory, (await context.config()).agents);
      const shown = agents
        .filter(wanted)
        .map(({ capabilities, permissions, ...brief }) =>
          includeDetails ? { ...brief, capabilities, permissions } : brief,
        );
      const result = { agents: shown, total: agents.length, filtered: shown.length };
      return jsonResult(problems.length > 0 ? { ...result, problems } : result, "Narrow it with `filter`.");
    },
  }),
];
