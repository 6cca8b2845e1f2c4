/** Turns a hook event of Claude Code, Codex CLI or Gemini CLI into one typed call. It reads no file and keeps no state. */
import { resolve } from "node:path";
import { z } from "zod";
import { toOneLine } from "../../../util/text.js";

export type Cli = "claude" | "codex" | "gemini";

/** The MCP tool that Claude Code and Codex call as a hook. It is not listed, so no model is offered it. */
export const HOOK_TOOL = "hook";

/**
 * `prompt` is user input, and `step` follows a tool. `wait` blocks until the agent is idle and has mail that may wake
 * it. `asks` is a permission prompt. `interrupt` and `failure` end a turn, and `leave` the session.
 */
export type Moment =
  "start" | "prompt" | "beforeTool" | "step" | "end" | "wait" | "asks" | "interrupt" | "failure" | "leave";

export interface HookTool {
  name: string;
  /** The CLI's id of this call, if it gives one. */
  id?: string;
  /** The files that it edits, as absolute paths. */
  paths: string[];
  /** One line, such as "Bash npm test". */
  summary: string;
  hasFailed: boolean;
  /** Gemini marks no event of a subagent. They all lie between the two events of this tool. */
  runsSubagent: boolean;
  /** It puts a question to the user. */
  isQuestion: boolean;
}

export interface HookCall {
  cli: Cli;
  /** The CLI's own name for it. */
  event: string;
  moment: Moment;
  /** A subagent's events have the id of its main session. */
  sessionId?: string;
  isSubagent: boolean;
  /** Which subagent, where the CLI says so. */
  subagentId?: string;
  cwd: string;
  transcript?: string;
  /** A hook has already extended this turn. */
  continued: boolean;
  tool?: HookTool;
  /** One line: the last answer, the cause of a failure, or what the user is asked. */
  words?: string;
}

/** What is known besides the event. */
export interface EventSource {
  /** Stands in for an event's own `cwd`. */
  cwd: string;
  /** Without it, the event's fields decide. */
  cli?: Cli;
  /** Codex's `_meta.threadId`, for a hook that is an MCP call. */
  threadId?: string;
  /** The hook was started with `--wait`. */
  wait?: boolean;
}

const CLIENTS = new Map<string, Cli>([
  ["claude-code", "claude"],
  ["codex-mcp-client", "codex"],
  ["gemini-cli-mcp-client", "gemini"],
]);

const MOMENTS = new Map<string, Moment>([
  ["SessionStart", "start"],
  ["UserPromptSubmit", "prompt"],
  ["BeforeAgent", "prompt"],
  ["PreToolUse", "beforeTool"],
  ["BeforeTool", "beforeTool"],
  ["PostToolUse", "step"],
  ["PostToolUseFailure", "step"],
  ["PostToolBatch", "step"],
  ["AfterTool", "step"],
  ["Stop", "end"],
  ["AfterAgent", "end"],
  ["PermissionRequest", "asks"],
  ["Notification", "asks"],
  ["Interrupt", "interrupt"],
  ["StopFailure", "failure"],
  ["SessionEnd", "leave"],
]);

const FILE_TOOLS = new Set(["Edit", "MultiEdit", "Write", "NotebookEdit", "write_file", "replace"]);
const QUESTION_TOOLS = new Set(["AskUserQuestion", "request_user_input", "ask_user"]);
/** How the result of Gemini's shell starts after Esc. */
const CANCELLED = "Command was cancelled by user";
const PATCH_HEADER = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/s;
/** The forms of a shell command that Codex applies as a patch. */
const SHELL_PATCH = /^\s*(?:cd\s+(?:"([^"]*)"|'([^']*)'|([^\s&]+))\s*&&\s*)?apply_?patch\b/;

/** Claude Code fills the placeholders of an MCP hook with text, and with "" for a field that is absent. */
const text = z.string().min(1).optional().catch(undefined);
const flag = z.unknown().transform((value) => value === true || value === "true");

const rawEvent = z.object({
  hook_event_name: z.string(),
  session_id: text,
  cwd: text,
  transcript_path: text,
  turn_id: text,
  timestamp: text,
  agent_id: text,
  prompt: text,
  stop_hook_active: flag.optional(),
  is_interrupt: flag.optional(),
  tool_name: text,
  tool_use_id: text,
  tool_input: z.object({ file_path: text, notebook_path: text, command: text, workdir: text }).optional().catch({}),
  tool_response: z.object({ error: z.unknown().optional(), llmContent: text }).optional().catch({}),
  notification_type: text,
  last_assistant_message: text,
  prompt_response: text,
  message: text,
  details: z.object({ command: text, filePath: text }).optional().catch({}),
  error: text,
});
type RawEvent = z.infer<typeof rawEvent>;

/** `client` is what an MCP client calls itself. */
export function identifyCli(client: string): Cli | undefined {
  return CLIENTS.get(client);
}

function listEditedPaths({ tool_name: name = "", tool_input: input = {} }: RawEvent, cwd: string): string[] {
  if (FILE_TOOLS.has(name))
    return [input.file_path ?? input.notebook_path ?? []].flat().map((one) => resolve(cwd, one));
  const { command = "", workdir = "" } = input;
  const shell = SHELL_PATCH.exec(command);
  if (name !== "apply_patch" && !shell) return [];
  const folder = resolve(cwd, workdir, shell?.[1] ?? shell?.[2] ?? shell?.[3] ?? "");
  const paths = command.split("\n").flatMap((line) => PATCH_HEADER.exec(line)?.[1]?.trim() || []);
  return paths.map((path) => resolve(folder, path));
}

function describeTool(event: RawEvent, cwd: string): HookTool | undefined {
  const { tool_name: name, tool_input: input } = event;
  if (!name) return undefined;
  const paths = listEditedPaths(event, cwd);
  const { error, llmContent = "" } = event.tool_response ?? {};
  const subject = paths[0]?.replace(`${cwd}/`, "") ?? input?.command ?? input?.file_path ?? "";
  return {
    name,
    id: event.tool_use_id,
    paths,
    summary: toOneLine(`${name} ${subject.slice(0, 1000)}`.trim()),
    hasFailed: event.hook_event_name === "PostToolUseFailure" || Boolean(error) || llmContent.startsWith(CANCELLED),
    runsSubagent: name === "invoke_agent",
    isQuestion: QUESTION_TOOLS.has(name),
  };
}

function findMoment(event: RawEvent): Moment | undefined {
  if (event.is_interrupt) return "interrupt";
  if (event.hook_event_name === "Notification" && event.notification_type !== "ToolPermission") return undefined;
  const moment = MOMENTS.get(event.hook_event_name);
  // Mail that started a turn may come back as that turn's prompt. It is not user input.
  return moment === "prompt" && event.prompt?.includes("[peermesh") ? "step" : moment;
}

/** Undefined for anything that is not an event that we follow. Never throws. */
export function parseEvent(input: unknown, source: EventSource): HookCall | undefined {
  const event = rawEvent.safeParse(input).data;
  const moment = event && (source.wait ? "wait" : findMoment(event));
  if (!event || !moment) return undefined;
  const { hook_event_name: name, session_id: sessionId } = event;
  const cwd = resolve(source.cwd, event.cwd ?? "");
  const isGemini = event.timestamp !== undefined || /^(Before|After)/.test(name);
  const asked = event.details?.command ?? event.details?.filePath ?? event.message;
  const words = event.last_assistant_message ?? event.prompt_response ?? asked ?? event.error;
  const subagentId = event.agent_id ?? (source.threadId === sessionId ? undefined : source.threadId);
  return {
    cli: source.cli ?? (event.turn_id ? "codex" : isGemini ? "gemini" : "claude"),
    event: name,
    moment,
    sessionId,
    isSubagent: subagentId !== undefined,
    subagentId,
    cwd,
    transcript: event.transcript_path,
    continued: event.stop_hook_active === true,
    tool: describeTool(event, cwd),
    words: words && toOneLine(words.slice(0, 1000)),
  };
}
