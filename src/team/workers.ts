/** What a session can do with workers of its own. Failures are errors for the model. */
export interface Workers {
  spawn(order: Order): Promise<Hired>;
  /** Takes a worker's id or name. */
  interrupt(worker: string): Promise<Stopped>;
}

export interface Order {
  prompt: string;
  name?: string;
  agent?: string;
  worktree?: boolean;
}

export interface Hired {
  name: string;
  agent_id: string;
  session_id: string;
  branch?: string;
  worktree?: string;
}

export interface Stopped {
  name: string;
  agent_id: string;
  was_working: boolean;
  /** Where its work is, if it has a worktree. */
  work?: string;
}
