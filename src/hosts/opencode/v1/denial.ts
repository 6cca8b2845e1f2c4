import type { Rule } from "../../../sessions/child-sessions.js";
import type { PluginRuntime } from "../runtime.js";

/** As the host matches: a rule that ends in " *" also meets the command without arguments. */
function matches(pattern: string, text: string): boolean {
  const source = pattern
    .replaceAll("\\", "/")
    .replace(/[.+^${}()|[\]]/g, "\\$&")
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*")
    .replace(/ \.\*$/, "(?: .*)?");
  return new RegExp(`^${source}$`, "s").test(text.replaceAll("\\", "/"));
}

/** None where a fork does not tell them: its own verdict then stands alone. */
async function rulesOf(runtime: PluginRuntime, sessionId: string, calling?: string): Promise<Rule[]> {
  try {
    const { host } = await runtime.manager();
    const { agent, agents, rules } = await host.children.readRights(sessionId, calling);
    return [...(agents.find(({ name }) => name === agent)?.rules ?? []), ...rules];
  } catch {
    return [];
  }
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
  const rules = (await rulesOf(runtime, sessionID, agent)).filter(({ action }) => matches(action, permission));
  for (const pattern of patterns) {
    const rule = rules.findLast(({ resource }) => matches(resource, pattern));
    if (rule?.effect === "deny")
      throw new Error(
        `permission denied: the ${permission} rule ${JSON.stringify(rule.resource)} forbids ${JSON.stringify(pattern.slice(0, 200))}. Go on without it, or ask the user.`,
      );
  }
}
