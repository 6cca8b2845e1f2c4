import type { Toolset } from "../mesh/options.js";
import { meshTools } from "./mesh-tools.js";
import { skillTools } from "./skill-tools.js";
import type { Tool } from "./tool.js";

export function toolsOf(toolsets: readonly Toolset[]): Tool[] {
  return [...meshTools, ...skillTools].filter((tool) => toolsets.includes(tool.toolset));
}
