import { checklistTools } from "../features/checklist/tools.js";
import { fetchTools } from "../features/fetch/tools.js";
import { jobTools } from "../features/jobs/tools.js";
import { loopTools } from "../features/loop/tools.js";
import { meshTools } from "../features/messaging/tools.js";
import { reserveTools } from "../features/reservations/tools.js";
import { agentTools } from "../features/skills/agent-tools.js";
import { skillTools } from "../features/skills/tools.js";
import { todoTools } from "../features/state/todos/tools.js";
import { stateTools } from "../features/state/tools.js";
import { workerTools } from "../features/workers/tools.js";
import type { Toolset } from "../mesh/options.js";
import type { Tool } from "./tool.js";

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
