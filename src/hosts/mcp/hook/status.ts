/** What an agent's hooks tell about its work and its needs. */
import type { SessionStatus } from "../../../registry/status.js";
import type { HookCall } from "./event.js";

/** The status after this call. */
export function followStatus(
  status: SessionStatus,
  { event, moment, tool, words }: HookCall,
  now: number,
): SessionStatus {
  const ask = (kind: string): SessionStatus["prompt"] => ({ kind, cause: tool?.summary ?? words ?? "", since: now });
  switch (moment) {
    case "prompt":
    case "interrupt":
      return {};
    case "beforeTool":
      return { doing: tool?.summary, prompt: tool?.isQuestion ? ask("question") : undefined };
    case "asks":
      return { ...status, prompt: status.prompt ?? ask("permission") };
    case "step":
      return event.includes("Tool") ? { doing: status.doing } : {};
    case "end":
      return { doing: words };
    case "failure":
      return { failure: { cause: words ?? "its turn has failed", since: now } };
    default:
      return status;
  }
}
