import type { Hooks } from "@opencode-ai/plugin";
import type { Liaison } from "../liaison.js";

export function toolHooks(_liaison: Liaison): Pick<Hooks, "tool.execute.before" | "tool.execute.after" | "shell.env"> {
  return {};
}
