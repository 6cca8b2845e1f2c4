/** What a session can do with workers of its own. Failures are errors for the model. */
export interface Workers {
  spawn(order: SpawnRequest): Promise<SpawnResult>;
  /** Takes a worker's id or name. */
  interrupt(worker: string): Promise<InterruptResult>;
}

export interface SpawnRequest {
  prompt: string;
  name?: string;
  agent?: string;
  worktree?: boolean;
}

export interface SpawnResult {
  name: string;
  agent_id: string;
  session_id: string;
  branch?: string;
  worktree?: string;
}

export interface InterruptResult {
  name: string;
  agent_id: string;
  was_working: boolean;
  /** Where its work is, if it has a worktree. */
  work?: string;
}
