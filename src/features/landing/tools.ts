import { join } from "node:path";
import { z } from "zod";
import type { FeatureEnv } from "../../api/feature.js";
import { formatJsonResult } from "../../api/json-result.js";
import { defineTool, type Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import type { Options } from "../../mesh/options.js";
import { findProject } from "../../project/project.js";
import { errorText } from "../../util/errors.js";
import { lazy } from "../../util/lazy.js";
import type { MergeRequest } from "./merge.js";
import type { LandResult } from "./result.js";

/** What stands for a landing in the permission rules when there is no check to judge. */
const MERGE_COMMAND = "git merge";

/** Asks for the right to edit and the right to run a command. Only what is new since the last call is asked again. */
export function createPermit(context: ToolContext): MergeRequest["permit"] {
  const [allowedFiles, allowedCommands] = [new Set<string>(), new Set<string>()];
  return async (files, commands) => {
    const { worktree } = await findProject(context.directory);
    const isFirst = allowedCommands.size === 0;
    const paths = files.filter((file) => !allowedFiles.has(file)).map((file) => join(worktree, file));
    if (paths.length > 0 || isFirst) await context.allow({ to: "edit", paths });
    for (const file of files) allowedFiles.add(file);
    for (const text of commands.length === 0 && isFirst ? [MERGE_COMMAND] : commands) {
      if (!allowedCommands.has(text)) await context.allow({ to: "run", text, commands: [text], always: [text] });
      allowedCommands.add(text);
    }
  };
}

/** Like the command line, the MCP server reads OpenCode's config for each landing, and never guesses the check. */
async function readLandingOptions({ options, cli, directory, report }: FeatureEnv): Promise<Options> {
  if (!cli) return options;
  const read = await cli.readPluginOptions(directory);
  for (const problem of read.problems) report(problem);
  const { landCheck, landTimeoutMs, worktreeSetup } = read.options;
  return { ...options, landCheck, landTimeoutMs, worktreeSetup };
}

export function createTools(env: FeatureEnv): Tool[] {
  const { sessions } = env;
  return [
    defineTool({
      name: "land_work",
      effect: "run",
      description:
        "Merge an idle worker's worktree into the branch it started from, if the project's tests pass on the merge.",
      args: lazy(() => ({ agent_id: z.string().describe("Id or name") })),
      async run({ agent_id }, context) {
        const [{ land }, me] = await Promise.all([import("./land.js"), context.localPeer()]);
        for (let id: string | undefined = context.sessionId; id && sessions; ) {
          const ancestry = await sessions.readAncestry(id);
          if (ancestry?.worker) throw new Error("a worker cannot land work. Finish your turn, and your parent can.");
          id = ancestry?.parent;
        }
        const { directory, signal } = context;
        const mesh = { listPeers: () => me.peers(true), openSender: async () => me };
        const result = await readLandingOptions(env).then(
          (options) =>
            land({ directory, source: agent_id.trim(), options, signal, ...mesh, permit: createPermit(context) }),
          (error: unknown): LandResult => ({ success: false, status: "blocked", cause: errorText(error) }),
        );
        return { text: formatJsonResult(result, "git shows the rest."), isError: !result.success };
      },
    }),
  ];
}
