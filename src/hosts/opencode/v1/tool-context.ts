import { relative } from "node:path";
import type { ToolContext as HostContext } from "@opencode-ai/plugin";
import { z } from "zod";
import type { HostConfig, ToolContext } from "../../../api/tool-context.js";
import { without } from "../../../util/json.js";
import { allow } from "../permission.js";
import type { PluginRuntime } from "../runtime.js";
import { assertNotDenied } from "./denial.js";

const PURPOSES = { run: "run a command", enter: "leave the project", write: "write a file", fetch: "fetch a page" };

const hostConfig = z.object({
  skills: z.object({ paths: z.array(z.string()) }).catch({ paths: [] }),
  agent: z.record(z.string(), z.unknown()).catch({}),
});

export function readHostConfig(config: unknown, hiddenAgents: string[]): HostConfig {
  const { skills, agent } = hostConfig.parse(config);
  return { skillPaths: skills.paths, agents: without(agent, ...hiddenAgents) };
}

/** Forks of OpenCode add `progress`, and may leave out what OpenCode has. */
type GivenContext = Partial<HostContext> & { sessionID: string; callID?: string; progress?: unknown };

export function adaptToolContext(
  given: GivenContext,
  runtime: PluginRuntime,
  config: ToolContext["config"],
): ToolContext {
  const own = runtime.createToolContext(given.sessionID, given.callID, given.abort);
  const directory = given.directory ?? own.directory;
  return {
    ...own,
    agent: given.agent,
    config,
    directory,
    signal: given.abort ?? new AbortController().signal,
    allow: (need) =>
      allow(need, runtime.features.hooks, {
        sessionId: given.sessionID,
        directory,
        root: given.worktree ?? directory,
        ruleName: (path) => relative(given.worktree ?? directory, path),
        async ask(question) {
          if (typeof given.ask !== "function")
            throw new Error(`this host cannot ask for permission to ${PURPOSES[need.to]}.`);
          await assertNotDenied(runtime, given, question);
          await given.ask(question);
        },
      }),
    progress(text) {
      const show = async (): Promise<unknown> =>
        typeof given.progress === "function" ? given.progress(text) : given.metadata?.({ title: text });
      show().catch(() => {});
    },
  };
}
