import type { ToolHooks } from "../../../api/tool-hooks.js";
import { expandHome } from "../../../storage/paths.js";
import { StockTools } from "../stock-tools.js";
import type { Context } from "./api.js";

interface Execution {
  id: string;
  tool: string;
  sessionID: string;
  input: unknown;
}

interface Outcome extends Execution {
  /** Absent after a failure. */
  result?: { content?: string | object[]; metadata?: unknown };
}

type Env = Record<string, string | undefined>;

interface Hookable {
  tool: {
    hook(name: "execute.before", run: (event: Execution) => Promise<void>): Promise<unknown>;
    hook(name: "execute.after", run: (event: Outcome) => Promise<void>): Promise<unknown>;
  };
  shell: { hook(name: "create.before", run: (event: { env: Env }) => void): Promise<unknown> };
}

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

export async function registerToolHooks(ctx: Context, hooks: ToolHooks): Promise<void> {
  const { tool: tools, shell } = ctx as unknown as Hookable;
  const stockTools = new StockTools(hooks, ctx.location.directory, expandHome);
  await tools.hook("execute.before", ({ id, tool, sessionID, input }) =>
    stockTools.before({ tool, sessionId: sessionID, callId: id, args: input }),
  );
  await tools.hook("execute.after", async (event) => {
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
  await shell.hook("create.before", ({ env }) => addSessionVariables(env, hooks));
}
