import type { ToolHooks } from "../../../api/tool-hooks.js";
import type { SessionStatus } from "../../../registry/status.js";
import { errorText } from "../../../util/errors.js";
import { cutToBytes, toOneLine } from "../../../util/text.js";
import { isCodexExec } from "../agent-process.js";
import { queueTurn } from "./codex-queue.js";
import { CodexTerminals } from "./codex-terminals.js";
import { checkEdit } from "./edits.js";
import type { HookCall, Moment } from "./event.js";
import { type HookAnswer, type HookTarget, measureRoom } from "./output.js";
import { followStatus } from "./status.js";
import { Subagents } from "./subagents.js";
import type { Turns } from "./turns.js";
import { type Change, UnhookedWatch } from "./unhooked.js";

const NOTE_BYTES = 3000;
const WITH_MAIL = new Set<Moment>(["prompt", "step", "end", "wait"]);

interface PeerPorts {
  /** The peer's mailbox id. */
  id: string;
  agentPid: number;
  turns: Turns;
  tools: ToolHooks;
  publish(): void;
  /** Ends the pause of `peermesh stop --all`. Never rejects. */
  resumeProject(): Promise<void>;
  report(problem: string): void;
}

/** What hooks do for an agent that a person has started: bring mail, check edits, keep its status and wake it. */
export class PeerHooks implements HookTarget {
  status: SessionStatus = {};
  readonly subagents = new Subagents();
  private readonly closing = new AbortController();
  private isWakingCodex = false;
  private wasInterrupted = false;
  /** The subagent whose prompt is in the status. Undefined if it is the agent's own. */
  private asker: string | undefined;
  private readonly unhooked: UnhookedWatch;
  private readonly terminals: CodexTerminals;

  constructor(private readonly ports: PeerPorts) {
    this.unhooked = new UnhookedWatch(ports.agentPid, (change) => this.followUnhooked(change), ports.report);
    this.terminals = new CodexTerminals(ports.agentPid);
  }

  async answer(call: HookCall, signal: AbortSignal): Promise<HookAnswer> {
    const { id, turns, tools } = this.ports;
    const mayBeSubagent = this.subagents.follow(call);
    this.follow(call);
    if (call.moment === "prompt" && !mayBeSubagent) await this.ports.resumeProject();
    const note = cutToBytes(await checkEdit(tools, id, call), NOTE_BYTES);
    // Gemini gives its model only the error of a tool that has failed.
    const isOutputLost = call.cli === "gemini" && call.tool?.hasFailed;
    if (mayBeSubagent || isOutputLost || !WITH_MAIL.has(call.moment)) return { text: note };
    if (call.cli === "codex" && call.moment === "prompt") this.terminals.noteShown(call);
    if (call.moment === "end" && (await this.terminals.mayHaveLeft())) {
      this.unhooked.stop();
      turns.become("idle");
      return { text: note };
    }
    const room = measureRoom(call);
    const mail = await turns.offer(call, { ...room, bytes: room.bytes - Buffer.byteLength(note) }, signal);
    if (turns.state === "idle") this.unhooked.stop();
    else if (call.moment !== "wait" || mail.text) this.unhooked.follow(call);
    if (call.cli === "codex" && call.moment === "prompt") void this.wakeCodexOnMail(call);
    return { ...mail, text: [note, mail.text].filter(Boolean).join("\n\n") };
  }

  close(): void {
    this.closing.abort();
    this.unhooked.stop();
  }

  /** A subagent may work while its agent is idle, so only its tools and prompts count, and not as a turn. */
  private follow(call: HookCall): void {
    const { turns, publish } = this.ports;
    const { moment, isSubagent, subagentId, tool } = call;
    const { prompt } = this.status;
    const isAsker = prompt !== undefined && subagentId === this.asker;
    if (isSubagent && !tool && !isAsker) return;
    if (!isSubagent && (moment === "interrupt" || moment === "prompt")) this.wasInterrupted = moment === "interrupt";
    this.status = followStatus(this.status, call, Date.now());
    // An agent and its subagents work side by side, so the tools of one do not show that another has its answer.
    if (prompt && !isAsker && (moment === "beforeTool" || moment === "step")) this.status.prompt = prompt;
    if (this.status.prompt !== prompt) this.asker = subagentId;
    if (moment === "interrupt" || moment === "failure") {
      if (!isSubagent) turns.cut();
    } else if (moment === "beforeTool" && !isSubagent) turns.become("busy");
    if (tool && turns.state === "busy") this.unhooked.follow(call);
    publish();
  }

  private followUnhooked({ kind, at, cause = "" }: Change): void {
    const { turns, publish } = this.ports;
    if (kind === "answered") this.status = { ...this.status, prompt: undefined };
    else if (turns.state === "busy") {
      this.status = kind === "failure" ? { failure: { cause: toOneLine(cause.slice(0, 1000)), since: at } } : {};
      this.unhooked.stop();
      turns.cut();
    }
    publish();
  }

  /** Runs until the peer closes. Never rejects. */
  private async wakeCodexOnMail({ sessionId, transcript }: HookCall): Promise<void> {
    if (this.isWakingCodex || !sessionId) return;
    this.isWakingCodex = true;
    const { turns, agentPid, report } = this.ports;
    if (await isCodexExec(agentPid)) return;
    const { signal } = this.closing;
    while (await turns.claimWake(signal, () => this.terminals.waitIfInDoubt(signal))) {
      // After Esc, Codex holds its queue until its user prompts, and that prompt brings the mail.
      if (this.wasInterrupted) continue;
      await queueTurn(sessionId, transcript).catch((error: unknown) =>
        report(`Codex cannot be woken, so its mail waits for the next prompt: ${errorText(error)}`),
      );
    }
  }
}
