/** What Claude Code gives a hook after a tool call, except for `cwd`. */
export const STEP_EVENT = {
  hook_event_name: "PostToolUse",
  session_id: "s",
  transcript_path: "/t.jsonl",
  permission_mode: "default",
  tool_name: "Bash",
  tool_input: { command: "ls" },
  tool_response: {},
};
