import { z } from "zod";
import { defineTool, type Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { Workers } from "./types.js";

function workersOf({ workers }: ToolContext): Workers {
  if (!workers) throw new Error("this host cannot run workers. They need OpenCode.");
  return workers;
}

export const workerTools: Tool[] = [
  defineTool({
    name: "spawn_agent",
    toolset: "team",
    description:
      "Start a background worker with your model and rights. You can message it. Its answer arrives as a message: do not poll.",
    args: {
      prompt: z.string().describe("The whole task"),
      name: z.string().optional(),
      agent: z.string().optional(),
      worktree: z.boolean().optional().describe("Own git branch, from your last commit"),
    },
    async run({ prompt, name, agent, worktree }, context) {
      if (!prompt.trim()) throw new Error("the prompt is empty. Say what the worker is to do.");
      const order = { prompt, name: name?.trim() || undefined, agent: agent?.trim() || undefined, worktree };
      return JSON.stringify({ success: true, ...(await workersOf(context).spawn(order)) });
    },
  }),
  defineTool({
    name: "interrupt_agent",
    toolset: "team",
    description: "Stop your worker; frees its todos and files.",
    args: { agent_id: z.string().describe("Id or name") },
    async run({ agent_id }, context) {
      return JSON.stringify({ success: true, ...(await workersOf(context).interrupt(agent_id.trim())) });
    },
  }),
];
