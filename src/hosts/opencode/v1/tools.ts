import { relative } from "node:path";
import type { ToolContext as HostContext, ToolDefinition } from "@opencode-ai/plugin";
import { z } from "zod";
import type { HostConfig, ToolContext } from "../../../api/tool-context.js";
import { ignore } from "../../../util/errors.js";
import { without } from "../../../util/json.js";
import { lazy } from "../../../util/lazy.js";
import { addNotes, allow } from "../permission.js";
import type { PluginRuntime } from "../runtime.js";
import { assertNotDenied } from "./denial.js";

const PURPOSES = {
  run: "run a command",
  enter: "leave the project",
  read: "read a file",
  write: "write a file",
  edit: "edit files",
  fetch: "fetch a page",
};

const hostConfig = lazy(() =>
  z.object({
    skills: z.object({ paths: z.array(z.string()) }).catch({ paths: [] }),
    agent: z.record(z.string(), z.unknown()).catch({}),
  }),
);

function readHostConfig(config: unknown, hiddenAgents: string[]): HostConfig {
  const { skills, agent } = hostConfig.parse(config);
  return { skillPaths: skills.paths, agents: without(agent, ...hiddenAgents) };
}

/** Forks of OpenCode add `progress`, and may leave out what OpenCode has. */
type GivenContext = Partial<HostContext> & { sessionID: string; callID?: string; progress?: unknown };

function adaptToolContext(
  given: GivenContext,
  runtime: PluginRuntime,
  config: ToolContext["config"],
  notes: string[],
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
        notes,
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
      show().catch(ignore("progress is only a hint"));
    },
  };
}

/** The features' tools in the form that OpenCode 1 takes. */
export function adaptTools(runtime: PluginRuntime, getConfig: () => unknown): Record<string, ToolDefinition> {
  const { tools, commands } = runtime.features;
  const hiddenAgents = commands.flatMap(({ agent }) => agent?.name ?? []);
  const config = async () => readHostConfig(getConfig(), hiddenAgents);
  const definitions = tools.map(({ name, description, args, call }): [string, ToolDefinition] => [
    name,
    {
      description,
      // The host first reads this for a request to the model, so no schema is built at start.
      get args() {
        return { ...args };
      },
      async execute(given, context) {
        const notes: string[] = [];
        const { text } = await call(given, adaptToolContext(context, runtime, config, notes));
        return addNotes(text, notes);
      },
    },
  ]);
  return Object.fromEntries(definitions);
}
