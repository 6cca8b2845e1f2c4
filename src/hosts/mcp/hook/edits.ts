import type { ToolHooks } from "../../../api/tool-hooks.js";
import { errorText } from "../../../util/errors.js";
import type { HookCall } from "./event.js";
import { nameOurTool } from "./output.js";

/** Shows an agent's edit to the features. Returns why it must not happen or, after it, their notes. "" if neither. */
export async function checkEdit(hooks: ToolHooks, sessionId: string, { cli, moment, tool }: HookCall): Promise<string> {
  if (!tool || tool.paths.length === 0) return "";
  const { name, paths, hasFailed } = tool;
  if (moment === "beforeTool")
    return nameOurTool(await hooks.beforeTool(sessionId, name, paths).then(() => "", errorText), cli);
  const notes = moment === "step" && !hasFailed ? await hooks.afterEdit({ sessionId, paths }) : [];
  return notes.map((note) => nameOurTool(note, cli)).join("\n");
}
