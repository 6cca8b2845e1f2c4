/** What the manual adds to the tools. A model pays for each description in every request, so these are not in src/. */

/** The page in docs/reference/ that explains each tool. */
export const TOOL_PAGES: Record<string, RegExp> = {
  messaging: /^(list_agents|send_message|peer_message_status)$/,
  mcp: /^read_messages$/,
  state: /^(agentContext|modeState|artifacts|getSessionID|saveCommitMessage|getCommitMessage|taskTodos)$/,
  skills: /^(loadSkill|runSkillScript|listAgents)$/,
  reservations: /^reserve_files$/,
  workers: /^(spawn_agent|interrupt_agent)$/,
  landing: /^land_work$/,
  jobs: /^(Run|Bash|pwsh|Python|job_output)$/,
  "worker-tools": /^(fetch_url|todo_write|todo_update)$/,
  loop: /^code_agent_plusplus_/,
};

/**
 * The meaning of an argument, by "tool.argument", or by "argument" for all tools. One for a single tool replaces the
 * schema's description. An argument whose name and type say it all needs none.
 */
export const ARGUMENT_TEXTS: Record<string, string> = {
  "list_agents.include_offline": "Also list offline peers",
  "send_message.wake": "`false` does not wake an idle recipient. Default: `true`",
  "send_message.notify_when_idle": "Get a message when the turn that read it ends",
  "read_messages.wait_seconds": "How long to wait for a message",
  "modeState.mode": "Its name. Required except for `list`",
  "artifacts.artifact": "Required for `save`",
  "artifacts.filename": "Default for `save`: `artifact.json`",
  "taskTodos.todos": "For `create` and `update`",
  "taskTodos.id": "One todo",
  "taskTodos.status": "The new status, or a filter for `list`",
  "loadSkill.loadContent": "Default: `true`",
  "runSkillScript.env": "Extra environment variables",
  "listAgents.includeDetails": "Add capabilities and permissions",
  "reserve_files.paths": "Required for `reserve`",
  "reserve_files.reason": "Shown to other peers",
  "reserve_files.minutes": "At most 1440. Default: 30",
  "spawn_agent.name": "Default: `worker-` and a suffix",
  "spawn_agent.agent": "An OpenCode agent. Default: the parent's",
  "spawn_agent.cli": "Runs [that program](cli-workers.md) as the worker",
  "spawn_agent.model": "`provider/model`, or a model of `cli`. Default in OpenCode: the parent's",
  "spawn_agent.land": "Land its work when its turn ends. Implies `worktree`",
  "Run.cwd": "Default: the session's folder",
  "Run.run_in_background": "Do not wait for the end",
  "fetch_url.offset": "From the previous result",
  "todo_update.rename_to": "A new title",
  "code_agent_plusplus_step.command": "The command that was run",
  "code_agent_plusplus_evaluate.failOn": "The mildest finding that blocks. Default: `required`",
  "code_agent_plusplus_finalize.finalState": "Default: `success`",
  "code_agent_plusplus_start_loop.type": "Default: `auto`",
  "code_agent_plusplus_start_loop.base": "A git ref. It has no effect here",
  "code_agent_plusplus_finalize.base": "A git ref. It has no effect here",
  task_id: "A job's id",
  repo: "Default: this project",
  base: "The git ref to compare with, if no loop was started",
  agent: "Who does the work",
};
