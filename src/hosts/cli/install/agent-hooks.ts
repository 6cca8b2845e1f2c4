/** The hooks that `peermesh install` gives to each agent. A hook is an MCP call where it can be: no process starts. */
import { type Cli, HOOK_TOOL } from "../../mcp/hook/event.js";

const HOOK_SECONDS = 30;
/** Codex allows no more for the hooks that run as a turn or a session is broken off. */
const CLOSING_SECONDS = 3;
const WAITER_SECONDS = 7 * 24 * 3600;
/** A shell comment that identifies our commands, whichever copy of the package they run. */
const MARK = "# peermesh";
const OUR_COMMAND = /# peermesh$|^(\S*\/)?peermesh hook( --wait)?$/;

export interface Hook {
  event: string;
  matcher?: string;
  /** As it stands in the settings, alone in its group. */
  handler: Record<string, unknown>;
}

const toPlaceholders = (fields: string[], prefix = ""): Record<string, string> =>
  Object.fromEntries(fields.map((field) => [field, `\${${prefix}${field}}`]));

/** Codex fails a hook that names a field which its event lacks. */
function callServer(event: string, fields: string[], more: object = {}, timeout = HOOK_SECONDS): Hook {
  const input = { ...toPlaceholders(["hook_event_name", "session_id", "cwd", "transcript_path", ...fields]), ...more };
  return { event, handler: { type: "mcp_tool", server: "peermesh", tool: HOOK_TOOL, input, timeout } };
}

function runCommand(event: string, command: string, fields: object): Hook {
  return { event, handler: { type: "command", command: `${command} ${MARK}`, ...fields } };
}

function listClaudeHooks(program: string): Hook[] {
  const tool = ["agent_id", "tool_name", "tool_use_id"];
  const input = { tool_input: toPlaceholders(["file_path", "notebook_path", "command"], "tool_input.") };
  return [
    callServer("UserPromptSubmit", ["agent_id", "prompt"]),
    ...["PreToolUse", "PermissionRequest", "PostToolUse"].map((event) => callServer(event, tool, input)),
    callServer("PostToolUseFailure", [...tool, "is_interrupt"], input),
    // The only event after a tool that was refused.
    callServer("PostToolBatch", ["agent_id"]),
    callServer("Stop", ["agent_id", "stop_hook_active", "last_assistant_message"]),
    callServer("StopFailure", ["agent_id", "error", "last_assistant_message"]),
    // Only a command can wake it. The one that starts with a prompt is there for a turn that is broken off.
    ...["SessionStart", "UserPromptSubmit", "Stop"].map((event) =>
      runCommand(event, `${program} hook --wait`, { asyncRewake: true, timeout: WAITER_SECONDS }),
    ),
  ];
}

function listCodexHooks(program: string): Hook[] {
  return [
    callServer("UserPromptSubmit", ["prompt"]),
    ...["PreToolUse", "PermissionRequest", "PostToolUse"].map((event) =>
      callServer(event, ["tool_name", "tool_input"]),
    ),
    callServer("Stop", ["stop_hook_active", "last_assistant_message"]),
    callServer("Interrupt", [], {}, CLOSING_SECONDS),
    runCommand("SessionEnd", `${program} hook`, { timeout: CLOSING_SECONDS }),
  ];
}

/** `program` is the shell's words for `peermesh`. */
export function listHooks(cli: Cli, program: string): Hook[] {
  if (cli === "claude") return listClaudeHooks(program);
  if (cli === "codex") return listCodexHooks(program);
  return ["BeforeAgent", "BeforeTool", "Notification", "AfterTool", "AfterAgent"].map((event) =>
    runCommand(event, `${program} hook`, { name: "peermesh", timeout: HOOK_SECONDS * 1000 }),
  );
}

/** Whether any release or copy of peermesh wrote this handler. */
export function isOurHandler(handler: unknown): boolean {
  const { command, server, tool }: Record<string, unknown> = Object(handler);
  return (server === "peermesh" && tool === HOOK_TOOL) || OUR_COMMAND.test(String(command));
}
