/** What Claude Code and Codex say about the caller of a tool. A model cannot write these fields. */
import { z } from "zod";

const id = z.string().min(1).optional().catch(undefined);
const meta = z.object({ threadId: id, sessionId: id, callId: id, "claudecode/toolUseId": id }).catch({});

export interface ToolCaller {
  /** Codex's session. A subagent has that of its agent, and a thread of its own. */
  sessionId?: string;
  threadId?: string;
  isSubagent: boolean;
  /** Set if a model made the call. */
  toolUseId?: string;
}

export function readCaller(given: unknown): ToolCaller {
  const { threadId, sessionId = threadId, callId, "claudecode/toolUseId": toolUseId = callId } = meta.parse(given);
  return threadId
    ? { sessionId, threadId, isSubagent: threadId !== sessionId, toolUseId }
    : { isSubagent: false, toolUseId };
}
