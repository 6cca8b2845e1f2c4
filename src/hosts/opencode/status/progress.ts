import type { SessionStatus } from "../../../registry/status.js";
import { toOneLine } from "../../../util/text.js";

const DOING_LENGTH = 100;
/** The arguments that say most about a call, best first. */
const TELLING_ARGUMENTS = ["command", "filePath", "pattern", "path", "url", "query", "to", "description", "name"];

/** What is under way in a session and its subagents. `source` is the session that it happens in. */
export interface Progress {
  /** By the prompt's id, oldest first. */
  prompts: Map<string, { source: string; prompt: NonNullable<SessionStatus["prompt"]> }>;
  /** By source. One that is being tried again stays, so that a run of refusals has one `since`. */
  retries: Map<string, { retry: NonNullable<SessionStatus["retry"]>; isWaiting: boolean }>;
  /** By the call's id, oldest first. */
  tools: Map<string, { source: string; line: string }>;
  lastWords?: string;
}

export function createProgress(lastWords?: string): Progress {
  return { prompts: new Map(), retries: new Map(), tools: new Map(), lastWords };
}

export function describeProgress({ prompts, retries, tools, lastWords }: Progress): SessionStatus {
  return {
    prompt: [...prompts.values()][0]?.prompt,
    retry: [...retries.values()].find(({ isWaiting }) => isWaiting)?.retry,
    doing: [...tools.values()].at(-1)?.line ?? lastWords,
  };
}

export function describeCall(tool: string, args: Record<string, unknown> = {}): string {
  const telling = TELLING_ARGUMENTS.map((name) => args[name]).find((value) => typeof value === "string" && value);
  return toOneLine(telling ? `${tool}: ${telling}` : tool, DOING_LENGTH);
}

/** The last line that has a word in it, so not the end of a code block. */
export function pickLastWords(text: string): string | undefined {
  const line = text.split("\n").findLast((one) => /[\p{L}\p{N}]/u.test(one));
  return line && toOneLine(line, DOING_LENGTH);
}
