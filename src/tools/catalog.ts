import type { Toolset } from "../mesh/options.js";
import { agentTools } from "./agent-tools.js";
import { checklistTools } from "./checklist-tools.js";
import { fetchTools } from "./fetch-tools.js";
import { jobTools } from "./job-tools.js";
import { loopTools } from "./loop-tools.js";
import { meshTools } from "./mesh-tools.js";
import { reserveTools } from "./reserve-tools.js";
import { skillTools } from "./skill-tools.js";
import { stateTools } from "./state-tools.js";
import { todoTools } from "./todo-tools.js";
import type { Tool } from "./tool.js";
import { workerTools } from "./worker-tools.js";

export function toolsOf(toolsets: readonly Toolset[]): Tool[] {
  return [
    ...meshTools,
    ...stateTools,
    ...todoTools,
    ...skillTools,
    ...agentTools,
    ...reserveTools,
    ...workerTools,
    ...loopTools,
    ...(toolsets.includes("jobs") ? jobTools() : []),
    ...fetchTools,
    ...checklistTools,
  ].filter((tool) => toolsets.includes(tool.toolset));
}
