import type { ToolHooks } from "../../../api/tool-hooks.js";
import { expandHome } from "../../../storage/paths.js";
import type { Prompts } from "../prompts.js";
import { StockTools } from "../stock-tools.js";
import type { Context, Env } from "./api.js";

/**
 * The hook is not told the session. The shell tool puts OPENCODE_SESSION_ID into this same object after the hook and
 * before the spawn, so each variable is worked out when it is read. Parallel commands cannot be mixed up that way.
 */
function addSessionVariables(env: Env, hooks: ToolHooks): void {
  for (const name of Object.keys(hooks.shellEnv(""))) {
    let given: string | undefined;
    Object.defineProperty(env, name, {
      enumerable: true,
      configurable: true,
      get: () => given ?? hooks.shellEnv(env.OPENCODE_SESSION_ID ?? "")[name],
      set(value: string) {
        given = value;
      },
    });
  }
}

export async function registerToolHooks(ctx: Context, hooks: ToolHooks, prompts: Prompts): Promise<void> {
  const stockTools = new StockTools(hooks, ctx.location.directory, expandHome);
  await ctx.tool.hook("execute.before", ({ id, tool, sessionID, input }) => {
    prompts.toolStarting(sessionID, id, tool);
    return stockTools.before({ tool, sessionId: sessionID, callId: id, args: input });
  });
  await ctx.tool.hook("execute.after", async (event) => {
    const { id, tool, sessionID, input, result } = event;
    const text =
      result && (await stockTools.after({ tool, sessionId: sessionID, callId: id, args: input }, result.metadata));
    if (!text) return;
    const { content = [] } = result;
    event.result = {
      ...result,
      content: typeof content === "string" ? `${content}\n\n${text}` : [...content, { type: "text", text }],
    };
  });
  await ctx.shell.hook("create.before", ({ env }) => addSessionVariables(env, hooks));
}
