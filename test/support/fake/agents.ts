/** OpenCode's own agents, and those of the config. */
import { parseRules, type RuleConfig } from "./permissions.js";

export interface AgentsConfig {
  permission?: RuleConfig;
  agent?: Record<string, { prompt?: string; hidden?: boolean; permission?: RuleConfig }>;
}

const DEFAULT_RULES: RuleConfig = { "*": "allow", external_directory: "ask" };

const STOCK_AGENTS: Record<string, RuleConfig> = {
  build: {},
  plan: { edit: "deny" },
  general: {},
  explore: { "*": "deny", read: "allow", bash: "allow", external_directory: "ask" },
};

export function listAgents({ permission, agent = {} }: AgentsConfig) {
  return Object.keys({ ...STOCK_AGENTS, ...agent }).map((name) => ({
    ...agent[name],
    name,
    permission: [DEFAULT_RULES, STOCK_AGENTS[name], permission, agent[name]?.permission].flatMap(parseRules),
  }));
}
