/** A permission rule of the host. Of a list, the last rule that matches decides. `*` and `?` are wildcards. */
export interface Rule {
  action: string;
  resource: string;
  effect: "allow" | "ask" | "deny";
}

export interface Model {
  providerID: string;
  id: string;
  variant?: string;
}

/** What a session runs with, and what it may choose from. */
export interface Standing {
  agent: string;
  model?: Model;
  /** The session's own rules, which come after its agent's. */
  rules: Rule[];
  agents: { name: string; hidden: boolean; rules: Rule[] }[];
}

/** Where a child session is. */
export interface Posting {
  id: string;
  directory: string;
}

export interface Contract extends Omit<Standing, "agents"> {
  parent: string;
  title: string;
  directory: string;
}

/** How a host starts and stops child sessions. Each call may throw. */
export interface Crew {
  /** `agent` is the one that makes the present tool call, where the host tells. */
  standing(sessionId: string, agent?: string): Promise<Standing>;
  /** Gives the id of a new child session. */
  create(contract: Contract): Promise<string>;
  /** Has the host load its plugins in the child's directory, awaits `ready`, and only then starts the turn. */
  start(child: Posting & Contract, prompt: string, ready: () => Promise<void>): Promise<void>;
  interrupt(child: Posting): Promise<void>;
  remove(child: Posting): Promise<void>;
}
