import type { Rule, SessionRights } from "../../sessions/child-sessions.js";

const STRICTNESS = { allow: 0, ask: 1, deny: 2 };
/** What a host does when no rule matches. */
const FALLBACK: Rule = { action: "*", resource: "*", effect: "ask" };

/** To the host, a backslash is a slash, and a pattern that ends in " *" also matches the command without arguments. */
function listReadings(pattern: string): string[] {
  const plain = pattern.replaceAll("\\", "/");
  return plain.endsWith(" *") ? [plain, plain.slice(0, -2)] : [plain];
}

/** Whether everything that `narrow` matches is sure to match `wide`. */
function covers(wide: string, narrow: string): boolean {
  return listReadings(narrow).every((inner) => listReadings(wide).some((outer) => includes(outer, inner)));
}

function mayMeet(a: string, b: string): boolean {
  return listReadings(a).some((left) => listReadings(b).some((right) => mayIntersect(left, right)));
}

function includes(wide: string, narrow: string): boolean {
  const source = wide
    .replace(/[.+^${}()|[\]]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", "[^*]");
  return new RegExp(`^${source}$`, "s").test(narrow);
}

function mayIntersect(a: string, b: string): boolean {
  const [left, right] = [a.split(/[*?]/), b.split(/[*?]/)];
  if (left.length === 1 || right.length === 1) return includes(a, b) || includes(b, a);
  const [head = "", otherHead = "", tail = "", otherTail = ""] = [left[0], right[0], left.at(-1), right.at(-1)];
  return (
    (head.startsWith(otherHead) || otherHead.startsWith(head)) && (tail.endsWith(otherTail) || otherTail.endsWith(tail))
  );
}

/** What `limit` makes of `granted`: a rule that matches no more and allows no more. */
function within(granted: Rule, limit: Rule): Rule[] {
  const isStricter = STRICTNESS[limit.effect] > STRICTNESS[granted.effect];
  const common = (own: string, other: string): string | undefined => {
    if (covers(own, other)) return other;
    // No one pattern says where two overlap in part, so a restriction then takes the whole.
    return covers(other, own) || (isStricter && mayMeet(own, other)) ? own : undefined;
  };
  const action = common(granted.action, limit.action);
  const resource = action && common(granted.resource, limit.resource);
  return action && resource ? [{ action, resource, effect: isStricter ? limit.effect : granted.effect }] : [];
}

/**
 * The session rules of a worker. The first matches everything, so its agent's own rules grant nothing; each of the
 * parent's follows, narrowed by that agent's.
 */
export function deriveRights(parent: SessionRights, agent: string): Rule[] {
  const own = parent.agents.find(({ name }) => name === parent.agent);
  if (!own)
    throw new Error(`the rights of your agent "${parent.agent}" cannot be read, so no worker can be given them.`);
  const offered = parent.agents.filter(({ hidden }) => !hidden);
  const limits = agent === parent.agent ? [] : offered.find(({ name }) => name === agent)?.rules;
  if (!limits) {
    const names = offered.map(({ name }) => name).join(", ");
    throw new Error(`there is no agent ${JSON.stringify(agent.slice(0, 64))}. Leave it out, or use one of ${names}.`);
  }
  const rules = new Map<string, Rule>();
  for (const granted of [FALLBACK, ...own.rules, ...parent.rules]) {
    for (const rule of [granted, ...limits.flatMap((limit) => within(granted, limit))]) {
      if (rule.action === "*" && rule.resource === "*") rules.clear();
      const key = `${rule.action}\0${rule.resource}`;
      rules.delete(key);
      rules.set(key, rule);
    }
  }
  return [...rules.values()];
}
