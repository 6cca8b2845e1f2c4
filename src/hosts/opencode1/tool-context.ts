import type { ToolContext as HostContext } from "@opencode-ai/plugin";
import { z } from "zod";
import { without } from "../../state/json.js";
import { PLANNER } from "../../team/planner.js";
import type { HostConfig, ToolContext } from "../../tools/context.js";
import type { Liaison } from "../liaison.js";

const hostConfig = z.object({
  skills: z.object({ paths: z.array(z.string()) }).catch({ paths: [] }),
  agent: z.record(z.string(), z.unknown()).catch({}),
});

export function configOf(config: unknown): HostConfig {
  const { skills, agent } = hostConfig.parse(config);
  return { skillPaths: skills.paths, agents: without(agent, PLANNER) };
}

/** Forks of OpenCode add `progress`, and may leave out what OpenCode has. */
type GivenContext = Partial<HostContext> & { sessionID: string; callID?: string; progress?: unknown };

export function toolContextOf(given: GivenContext, liaison: Liaison, config: ToolContext["config"]): ToolContext {
  const own = liaison.contextOf(given.sessionID, given.callID, given.abort, given.agent);
  return {
    ...own,
    config,
    directory: given.directory ?? own.directory,
    signal: given.abort ?? new AbortController().signal,
    async allowCommand(command) {
      if (typeof given.ask !== "function") throw new Error("this host cannot ask for permission to run a command.");
      await given.ask({ permission: "bash", patterns: [command], always: [command], metadata: { command } });
    },
    progress(text) {
      const show = async (): Promise<unknown> =>
        typeof given.progress === "function" ? given.progress(text) : given.metadata?.({ title: text });
      show().catch(() => {});
    },
  };
}
