import { z } from "zod";
import { lazy } from "../util/lazy.js";
import { matchesWildcard } from "../util/wildcard.js";

/** A permission rule of the host. Of a list, the last rule that matches decides. `*` and `?` are wildcards. */
export const rule = lazy(() =>
  z.object({ action: z.string(), resource: z.string(), effect: z.enum(["allow", "ask", "deny"]) }),
);
export type Rule = z.infer<typeof rule>;

/** The rule that decides. `actions` are the names of one action. */
export function findRule(rules: readonly Rule[], actions: string[], resource: string): Rule | undefined {
  return rules.findLast(
    (one) => actions.some((action) => matchesWildcard(one.action, action)) && matchesWildcard(one.resource, resource),
  );
}

/** Other agents that can be a worker. */
export const WORKER_CLIS = ["claude", "codex", "gemini"] as const;
export type WorkerCli = (typeof WORKER_CLIS)[number];

export const model = lazy(() => z.object({ providerID: z.string(), id: z.string(), variant: z.string().optional() }));
export type Model = z.infer<typeof model>;

/** What a session runs with, and what it may choose from. */
export interface SessionRights {
  agent: string;
  model?: Model;
  /** The session's own rules, which come after its agent's. */
  rules: Rule[];
  agents: { name: string; hidden: boolean; rules: Rule[] }[];
}

/** Where a child session is. */
export interface ChildLocation {
  id: string;
  directory: string;
}

export interface ChildSpec extends Omit<SessionRights, "agents"> {
  parent: string;
  title: string;
  /** Set if another agent does the work, with a model of its own. */
  cli?: { name: WorkerCli; model?: string };
  directory: string;
}

/** How a host starts and stops child sessions. Each call may throw. */
export interface ChildSessions {
  /** `agent` is the one that makes the present tool call, where the host tells. */
  readRights(sessionId: string, agent?: string): Promise<SessionRights>;
  /** The models that a session can run on. */
  listModels(): Promise<Model[]>;
  /** Throws with the way out unless that agent can start. A host that cannot run other agents lacks it. */
  checkCli?(cli: WorkerCli): Promise<void>;
  /** Gives the id of a new child session. */
  create(spec: ChildSpec): Promise<string>;
  /** Has the host load its plugins in the child's directory, awaits `ready`, and only then starts the turn. */
  start(child: ChildLocation & ChildSpec, prompt: string, ready: () => Promise<void>): Promise<void>;
  /** Has the host load its plugins in the child's directory, and starts no turn. */
  load(child: ChildLocation): Promise<unknown>;
  interrupt(child: ChildLocation): Promise<void>;
  remove(child: ChildLocation): Promise<unknown>;
}
