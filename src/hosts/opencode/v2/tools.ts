import { dirname, relative } from "node:path";
import { z } from "zod";
import { type Tool, toJsonSchema } from "../../../api/tool.js";
import type { HostConfig, ToolContext } from "../../../api/tool-context.js";
import { ignore } from "../../../util/errors.js";
import { lazy } from "../../../util/lazy.js";
import { addNotes, allow } from "../permission.js";
import type { PluginRuntime } from "../runtime.js";
import type { Context, HostTool } from "./api.js";

/** OpenCode's built-in agents. */
const STOCK_AGENTS = ["build", "plan", "general", "explore"];

const skills = lazy(() => z.object({ data: z.array(z.object({ path: z.string() })) }));
const agents = lazy(() =>
  z.object({
    data: z.array(
      z.object({
        id: z.string(),
        description: z.string().optional(),
        mode: z.string(),
        hidden: z.boolean().optional(),
        model: z.object({ providerID: z.string(), id: z.string() }).optional(),
      }),
    ),
  }),
);

/** Version 2 shows a plugin no config, only the skills and agents that it has found. */
async function readHostConfig(ctx: Context): Promise<HostConfig> {
  const [found, defined] = await Promise.all([ctx.skill.list(), ctx.agent.list()]);
  const shown = agents.parse(defined).data.filter(({ id, hidden }) => !hidden && !STOCK_AGENTS.includes(id));
  return {
    skillPaths: [...new Set(skills.parse(found).data.map(({ path }) => dirname(path)))],
    agents: Object.fromEntries(
      shown.map(({ id, description, mode, model }) => [
        id,
        { description, mode, model: model && `${model.providerID}/${model.id}` },
      ]),
    ),
  };
}

/** A Standard Schema that describes the arguments and lets all through: the tool's own check is more forgiving. */
function createInputSchema(tool: Tool): unknown {
  const describe = (): object => toJsonSchema(tool);
  const validate = (value: unknown): object => ({ value });
  return {
    "~standard": { version: 1, vendor: "peermesh", validate, jsonSchema: { input: describe, output: describe } },
  };
}

export function adaptTool(tool: Tool, ctx: Context, runtime: PluginRuntime): HostTool {
  return {
    name: tool.name,
    description: tool.description,
    input: createInputSchema(tool),
    options: { codemode: false },
    async execute(input, { sessionID, agent, messageID, id, signal, progress }) {
      const { directory, project } = ctx.location;
      let refusal: unknown;
      const notes: string[] = [];
      const context: ToolContext = {
        ...runtime.createToolContext(sessionID, id, signal),
        agent,
        signal,
        config: () => readHostConfig(ctx),
        allow: (need) =>
          allow(need, runtime.features.hooks, {
            sessionId: sessionID,
            directory,
            root: project?.directory ?? directory,
            ruleName: (path, isOutside) => (isOutside ? path : relative(directory, path)),
            notes,
            ask: ({ permission, patterns, always, metadata }) =>
              ctx.permission
                .assert({
                  sessionID,
                  agent,
                  action: permission === "bash" ? "shell" : permission,
                  resources: patterns,
                  save: always,
                  metadata,
                  source: { type: "tool", messageID, id },
                })
                .catch((error: unknown) => {
                  refusal = error;
                  throw error;
                }),
          }),
        progress: (title) => void progress({ title }).catch(ignore("progress is only for display")),
      };
      const { text } = await tool.call(input, context);
      // The host ends the step on its own error, as it does for its own tools.
      if (refusal) throw refusal;
      return { content: addNotes(text, notes) };
    },
  };
}
