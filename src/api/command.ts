import type { LocalPeer } from "../mesh/peer.js";
import type { HiddenAgent } from "../sessions/conversations.js";
import type { Frontend } from "../sessions/frontend.js";
import { errorText } from "../util/errors.js";
import { makePrintable } from "../util/text.js";
import type { Tone } from "./screen.js";

/** Who typed a command. */
export interface Caller {
  /** The session that it was typed in, or the frontend itself at its home screen. */
  me: LocalPeer;
  /** Absent over MCP. */
  frontend?: Frontend;
  /** Faults that the user should know of. */
  problems: readonly string[];
}

export interface CommandContext {
  /** The host's id of the session on screen. Absent at a terminal's home screen. */
  sessionId?: string;
  /** Puts the session on the mesh. Rejects if the mesh cannot be opened. */
  caller(): Promise<Caller>;
}

export interface CommandResult {
  text: string;
  tone: Tone;
  /** A terminal shows it on a page however short it is. The first line is the title. */
  isPage?: boolean;
  /** What that page says if the text is only a title. */
  ifEmpty?: string;
}

/** A slash command. It costs no model request. Over MCP it is a prompt. */
export interface Command {
  name: string;
  description: string;
  /** It takes free text, which a host must not interpret. "terminal" offers it only where we read the keys ourselves. */
  freeText?: "terminal" | "anywhere";
  /** An agent that the host must define for it. */
  agent?: HiddenAgent;
  /** Plain text has the tone "info". */
  run(words: string, context: CommandContext): Promise<string | CommandResult>;
}

export function toErrorResult(error: unknown): CommandResult {
  return { text: `error: ${makePrintable(errorText(error))}`, tone: "error" };
}

/** Never rejects: a failure is a result for the user. */
export async function runCommand(command: Command, words: string, context: CommandContext): Promise<CommandResult> {
  try {
    const result = await command.run(words.trim(), context);
    return typeof result === "string" ? { text: result, tone: "info" } : result;
  } catch (error) {
    return toErrorResult(error);
  }
}
