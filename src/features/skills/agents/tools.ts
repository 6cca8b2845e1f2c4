import { z } from "zod";
import { formatJsonResult, MAX_RESULT_BYTES, measureJson } from "../../../api/json-result.js";
import { blankAsEmpty, defineTool, dropNulls, type Tool } from "../../../api/tool.js";
import { lazy } from "../../../util/lazy.js";
import { toOneLine } from "../../../util/text.js";

const NARROW = "Narrow it with `filter`.";

const conditions = lazy(() =>
  z.strictObject(
    { model: z.string().optional(), name: z.string().optional().describe("Regex"), capability: z.string().optional() },
    { error: "it must be an object with any of model, name and capability" },
  ),
);
const filterArg = lazy(() => z.preprocess((given) => dropNulls(blankAsEmpty(given)), conditions));

/** Shortens a result that is too long. Descriptions are cut first, so that every agent's name stays. */
function fitResult<Result extends { agents: { name: string; description: string }[] }>(result: Result): object {
  const fits = (value: object): boolean => measureJson(value) <= MAX_RESULT_BYTES;
  if (fits(result)) return result;
  for (let length = 512; length >= 16; length = Math.floor(length * 0.75)) {
    const agents = result.agents.map((agent) => ({ ...agent, description: toOneLine(agent.description, length) }));
    const shorter = { truncated: `Descriptions are cut to ${length} characters. ${NARROW}`, ...result, agents };
    if (fits(shorter)) return shorter;
  }
  return { truncated: `Only the names fit. ${NARROW}`, ...result, agents: result.agents.map(({ name }) => ({ name })) };
}

export const listAgentsTool: Tool = defineTool({
  name: "listAgents",
  effect: "read",
  description: "List agent definitions (not running sessions).",
  args: lazy(() => ({ filter: filterArg.optional(), includeDetails: z.boolean().optional() })),
  async run({ filter = {}, includeDetails = false }, context) {
    const { createAgentMatcher, findAgents } = await import("./definitions.js");
    const wanted = await createAgentMatcher(filter);
    const { agents, problems } = await findAgents(context.directory, (await context.config()).agents);
    const matching = agents.filter(wanted);
    const shown = includeDetails ? matching : matching.map(({ capabilities, permissions, ...brief }) => brief);
    const result = { agents: shown, total: agents.length, filtered: shown.length };
    return formatJsonResult(fitResult(problems.length > 0 ? { ...result, problems } : result), NARROW);
  },
});
