import { makeRoom } from "../../../util/bounded.js";
import type { HookCall } from "./event.js";

const KEPT_CALLS = 256;

/** Tells an agent's subagents from the agent itself, since mail is only for the agent. */
export class Subagents {
  /** How many subagents Gemini runs. Undefined until a hook before a tool shows that they can be counted. */
  private running: number | undefined;
  private readonly toolCalls = new Set<string>();

  /** Call it with each hook call, in order. True if the call is, or may be, a subagent's. */
  follow({ cli, moment, tool, isSubagent }: HookCall): boolean {
    if (isSubagent && tool?.id) {
      makeRoom(this.toolCalls, KEPT_CALLS);
      this.toolCalls.add(tool.id);
    }
    if (cli !== "gemini") return isSubagent;
    if (moment === "prompt" || moment === "end") this.running &&= 0;
    if (moment === "beforeTool") this.running = (this.running ?? 0) + (tool?.runsSubagent ? 1 : 0);
    if (moment === "step" && tool?.runsSubagent && this.running) this.running--;
    return tool !== undefined && this.running !== 0;
  }

  /** Whether a call of one of our tools may be a subagent's. */
  mayHaveMade(toolUseId: string | undefined): boolean {
    return Boolean(this.running) || this.toolCalls.has(toolUseId ?? "");
  }
}
