import { z } from "zod";
import { defineTool, type Tool } from "../../api/tool.js";
import { WORKER_CLIS } from "../../sessions/child-sessions.js";
import { lazy } from "../../util/lazy.js";
import type { WorkerSupervisor } from "./supervisor.js";

export function createTools(supervisor: WorkerSupervisor): Tool[] {
  return [
    defineTool({
      name: "spawn_agent",
      effect: "run",
      description: "Start a background worker: a peer with your rights. It answers by message: do not poll.",
      args: lazy(() => ({
        prompt: z.string().describe("The whole task"),
        name: z.string().optional(),
        agent: z.string().optional(),
        cli: z.enum(WORKER_CLIS).optional(),
        model: z.string().optional().describe("provider/model"),
        worktree: z.boolean().optional().describe("Own git branch, from HEAD"),
        land: z.boolean().optional().describe("Test and merge its work at the end"),
      })),
      async run({ prompt, name, agent, cli, model, worktree, land }, context) {
        if (!prompt.trim()) throw new Error("the prompt is empty. Say what the worker is to do.");
        const trim = (text?: string): string | undefined => text?.trim() || undefined;
        const request = { prompt, name: trim(name), agent: trim(agent), cli, model: trim(model), worktree, land };
        const started = await (await import("./spawn.js")).spawn(supervisor, context, request);
        return JSON.stringify({ success: true, ...started });
      },
    }),
    defineTool({
      name: "interrupt_agent",
      effect: "run",
      description: "Stop your worker; frees its todos, files.",
      args: lazy(() => ({ agent_id: z.string().describe("Id or name") })),
      async run({ agent_id }, context) {
        const { interrupt } = await import("./interrupt.js");
        return JSON.stringify({ success: true, ...(await interrupt(supervisor, context.sessionId, agent_id.trim())) });
      },
    }),
  ];
}
