/** `peermesh install` and `peermesh uninstall`. Without an agent, they act on OpenCode. */

import type { AgentCli } from "../../../api/agent-programs.js";
import { warn } from "../../../api/cli-output.js";
import type { Feature } from "../../../api/feature.js";
import { installInAgent, uninstallFromAgent } from "./agent.js";
import { installInOpenCode, uninstallFromOpenCode } from "./opencode.js";
import { IS_IN_NPX_CACHE } from "./plugin-spec.js";

export async function install(features: readonly Feature[], agent?: AgentCli): Promise<void> {
  await (agent ? installInAgent(agent, features) : installInOpenCode());
  if (IS_IN_NPX_CACHE)
    warn("warning: this copy lies in the cache of npx, which npm may clear. Install the package and run this again.");
}

export function uninstall(agent?: AgentCli): Promise<void> {
  return agent ? uninstallFromAgent(agent) : uninstallFromOpenCode();
}
