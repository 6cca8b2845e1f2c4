/** Turns the answer to a hook call into what that CLI reads. */
import type { Cli, HookCall } from "./event.js";

/** Claude Code takes 10,000 characters, and a character is at least a byte. Codex takes about 2,500 tokens. */
const BYTES: Record<Cli, number> = { claude: 9500, codex: 7000, gemini: 9500 };
const TOOL_PREFIX: Record<Cli, string> = {
  claude: "mcp__peermesh__",
  codex: "mcp__peermesh__",
  gemini: "mcp_peermesh_",
};

export interface HookAnswer {
  /** For the model. Before a tool it stops that tool, and at a turn's end it extends the turn. "" changes nothing. */
  text: string;
  /** Told whether the output reached the CLI. Never rejects. */
  settle?(wasWritten: boolean): Promise<void>;
  /** Gives the mail again, because the CLI cancelled the hook just as it was answered. */
  repeat?(): void;
}

/** What hooks do for one agent. `signal` aborts when the hook has gone. */
export interface HookTarget {
  answer(call: HookCall, signal: AbortSignal): Promise<HookAnswer>;
}

export interface HookOutput {
  stdout: string;
  stderr: string;
  code: number;
}

/** What a hook's output can carry. */
export interface Room {
  bytes: number;
  /** The CLI would change text that matches, so such mail has to take another way. */
  altered?: RegExp;
}

export function measureRoom({ cli, moment }: Pick<HookCall, "cli" | "moment">): Room {
  const bytes = BYTES[cli];
  if (moment === "end") return cli === "codex" ? { bytes, altered: /[<>&]/ } : { bytes };
  return cli === "gemini" ? { bytes, altered: /[<>]/ } : { bytes };
}

/** Codex has a `send_message` of its own. Only the first mention changes, which in an envelope precedes the mail. */
export function nameOurTool(text: string, cli: Cli | undefined): string {
  return cli ? text.replace(/(?<= (?:use|with) )send_message\b/, `${TOOL_PREFIX[cli]}$&`) : text;
}

function buildJson({ cli, event: hookEventName, moment }: HookCall, text: string): object {
  if (cli === "gemini" && (moment === "beforeTool" || moment === "end")) return { decision: "deny", reason: text };
  if (moment === "beforeTool")
    return { hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason: text } };
  // Claude Code would give a `reason` to the model twice, and show it as a problem.
  if (moment === "end" && cli === "codex") return { decision: "block", reason: text };
  return { hookSpecificOutput: { hookEventName, additionalContext: text } };
}

/** A hook that is an MCP call returns `stdout` as its result. */
export function formatOutput(call: HookCall, text: string): HookOutput {
  if (!text) return { stdout: "", stderr: "", code: 0 };
  if (call.moment === "wait") return { stdout: "", stderr: text, code: 2 };
  return { stdout: JSON.stringify(buildJson(call, text)), stderr: "", code: 0 };
}
