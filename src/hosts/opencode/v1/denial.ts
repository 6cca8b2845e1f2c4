import type { Rule } from "../../../sessions/child-sessions.js";
import { ignore } from "../../../util/errors.js";
import { matchesWildcard } from "../../../util/wildcard.js";
import type { PluginRuntime } from "../runtime.js";

async function readRules(runtime: PluginRuntime, sessionId: string, calling?: string): Promise<Rule[]> {
  const { host } = await runtime.manager();
  const { agent, agents, rules } = await host.children.readRights(sessionId, calling);
  return [...(agents.find(({ name }) => name === agent)?.rules ?? []), ...rules];
}

/**
 * In version 1, an "always" given in any session outranks a rule that denies. The host keeps its own tools from such
 * an agent by hiding them, which it does not do for ours.
 */
export async function assertNotDenied(
  runtime: PluginRuntime,
  { sessionID, agent }: { sessionID: string; agent?: string },
  { permission, patterns }: { permission: string; patterns: string[] },
): Promise<void> {
  const all = await readRules(runtime, sessionID, agent).catch(ignore("the host still makes its own check"));
  const rules = (all ?? []).filter(({ action }) => matchesWildcard(action, permission));
  for (const pattern of patterns) {
    const rule = rules.findLast(({ resource }) => matchesWildcard(resource, pattern));
    if (rule?.effect === "deny")
      throw new Error(
        `permission denied: the ${permission} rule ${JSON.stringify(rule.resource)} forbids ${JSON.stringify(pattern.slice(0, 200))}. Go on without it, or ask the user.`,
      );
  }
}
