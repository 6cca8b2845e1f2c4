/** Brings a hook, whether it is an MCP call or a process, to the peer that it is meant for. */
import { errorText } from "../../../util/errors.js";
import type { AgentPeers } from "../peers.js";
import { type EventSource, type HookCall, parseEvent } from "./event.js";
import type { HookReply } from "./listener.js";
import { formatOutput } from "./output.js";
import type { HookRequest } from "./pointers.js";

export class HookRouter {
  constructor(
    private readonly peers: AgentPeers,
    private readonly report: (problem: string) => void,
  ) {}

  /** The connection itself says whose hook it is. Never rejects. */
  async answerCall(event: unknown, source: EventSource, signal: AbortSignal): Promise<HookReply | undefined> {
    const call = parseEvent(event, source);
    return call?.sessionId ? this.answer(call, signal) : undefined;
  }

  /** Undefined if it is not this server's. `cli` is the server's client. */
  async answerProcess(
    request: HookRequest,
    cli: EventSource["cli"],
    signal: AbortSignal,
  ): Promise<HookReply | undefined> {
    const call = parseEvent(request.event, { ...request, cli });
    return call && (await this.peers.isMeant(call, request.match)) ? this.answer(call, signal) : undefined;
  }

  private async answer(call: HookCall, signal: AbortSignal): Promise<HookReply> {
    try {
      if (call.moment !== "leave") {
        const { text, ...mail } = await (await this.peers.find(call)).hooks.answer(call, signal);
        return { output: formatOutput(call, text), ...mail };
      }
      if (call.sessionId && !call.isSubagent) await this.peers.leave(call.sessionId);
    } catch (error) {
      this.report(`a hook has failed, and the agent goes on without it: ${errorText(error)}`);
    }
    return { output: formatOutput(call, "") };
  }
}
