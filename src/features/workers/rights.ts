import type { Rule, SessionRights } from "../../sessions/child-sessions.js";
import { listReadings, matchesWildcard } from "../../util/wildcard.js";

const STRICTNESS = { allow: 0, ask: 1, deny: 2 };
/** What a host does when no rule matches. */
const FALLBACK: Rule = { action: "*", resource: "*", effect: "ask" };

/** When one pattern is matched against another, a `?` covers any character but a `*`. */
const NOT_A_STAR = "[^*]";

/** Whether everything that `narrow` matches is sure to match `wide`. */
function covers(wide: string, narrow: string): boolean {
  return listReadings(narrow).every((inner) => matchesWildcard(wide, inner, NOT_A_STAR));
}

function mayOverlap(a: string, b: string): boolean {
  return listReadings(a).some((left) => listReadings(b).some((right) => mayIntersect(left, right)));
}

function mayIntersect(a: string, b: string): boolean {
  const [left, right] = [a.split(/[*?]/), b.split(/[*?]/)];
  // `a` and `b` are single readings already. The suffix keeps a final " *" from becoming optional a second time.
  const includes = (wide: string, narrow: string): boolean => matchesWildcard(`${wide}$`, `${narrow}$`, NOT_A_STAR);
  if (left.length === 1 || right.length === 1) return includes(a, b) || includes(b, a);
  const [head = "", otherHead = "", tail = "", otherTail = ""] = [left[0], right[0], left.at(-1), right.at(-1)];
  return (
    (head.startsWith(otherHead) || otherHead.startsWith(head)) && (tail.endsWith(otherTail) || otherTail.endsWith(tail))
  );
}

/** Narrows `granted` by `limit`. The result matches no more and allows no more than `granted`. */
function narrowRule(granted: Rule, limit: Rule): Rule[] {
  const isStricter = STRICTNESS[limit.effect] > STRICTNESS[granted.effect];
  const intersect = (own: string, other: string): string | undefined => {
    if (covers(own, other)) return other;
    // A partial overlap cannot be written as one pattern, so a stricter limit then applies to all of `own`.
    return covers(other, own) || (isStricter && mayOverlap(own, other)) ? own : undefined;
  };
  const action = intersect(granted.action, limit.action);
  const resource = action && intersect(granted.resource, limit.resource);
  return action && resource ? [{ action, resource, effect: isStricter ? limit.effect : granted.effect }] : [];
}

/**
 * Builds a worker's permission rules, so that it can never do more than its parent. The first rule matches
 * everything, which overrides the rules of the worker's agent. The parent's rules follow, narrowed by that agent's.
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
    for (const rule of [granted, ...limits.flatMap((limit) => narrowRule(granted, limit))]) {
      if (rule.action === "*" && rule.resource === "*") rules.clear();
      const key = `${rule.action}\0${rule.resource}`;
      rules.delete(key);
      rules.set(key, rule);
    }
  }
  return [...rules.values()];
}
