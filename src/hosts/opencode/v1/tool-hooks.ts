import type { Hooks } from "@opencode-ai/plugin";
import { ToolHooks } from "../../../api/tool-hooks.js";
import type { PluginRuntime } from "../runtime.js";

export function toolHooks(
  runtime: PluginRuntime,
): Pick<Hooks, "tool.execute.before" | "tool.execute.after" | "shell.env"> {
  const watch = new ToolHooks(runtime);
  return {
    "tool.execute.before": ({ tool, sessionID, callID }, { args }) =>
      watch.before({ tool, sessionId: sessionID, callId: callID, args }),
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const notes = await watch.after({ tool, sessionId: sessionID, callId: callID, args }, result?.metadata);
      if (notes && typeof result?.output === "string") result.output += `\n\n${notes}`;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) Object.assign(env, watch.shellEnv(sessionID));
    },
  };
}
