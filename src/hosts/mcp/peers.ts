/** Which peer a call or a hook belongs to. */
import { NameTakenError } from "../../registry/name-holder.js";
import { tryRealpath } from "../../storage/paths.js";
import { Serial } from "../../util/async.js";
import { isCodexDaemon } from "./agent-process.js";
import { type HookCall, identifyCli } from "./hook/event.js";
import type { HookRequest } from "./hook/pointers.js";
import {
  type JoinRequest,
  joinAsAgent,
  joinAsSubagent,
  listDefaultNames,
  type McpPeer,
  openRegistry,
  readEntry,
} from "./peer.js";

export type Caller = Pick<HookCall, "sessionId" | "isSubagent">;

/**
 * The peers of one server. Claude Code and Gemini CLI show one session at a time, so each has one peer, which follows
 * it through `/clear`. Codex may use one server for many sessions, and each is a peer of its own.
 */
export class AgentPeers {
  /** The peer for a caller that names no session. Under Codex, the first session takes it over. */
  private first: McpPeer | undefined;
  private readonly bySession = new Map<string, McpPeer>();
  private readonly changes = new Serial();
  private isOver = false;

  /** `onSession` is told each session that this server answers for. */
  constructor(
    private readonly request: JoinRequest,
    private readonly insistsOnName: boolean,
    private readonly onSession: (sessionId: string) => Promise<void>,
  ) {}

  get all(): McpPeer[] {
    return [...new Set([this.first ?? [], ...this.bySession.values()].flat())];
  }

  get hasSession(): boolean {
    return this.bySession.size > 0;
  }

  private get isCodex(): boolean {
    return identifyCli(this.request.client()) === "codex";
  }

  /** A failure to join is tried again by the next call. */
  find({ sessionId, isSubagent }: Caller = { isSubagent: false }): Promise<McpPeer> {
    return this.changes.run(async () => {
      if (this.isOver) throw new Error("the client has gone.");
      if (!sessionId) return this.all[0] ?? this.openFirst(undefined);
      const known = this.bySession.get(sessionId);
      if (known) return known;
      return this.isCodex && isSubagent ? this.openForSubagent(sessionId) : this.openForSession(sessionId);
    });
  }

  /** Whether the event of a hook process is this server's. A new session counts only if it can be no other's. */
  async isMeant({ sessionId, cwd, moment, isSubagent }: HookCall, match: HookRequest["match"]): Promise<boolean> {
    if (sessionId && this.bySession.has(sessionId)) return true;
    if (match === "session") return false;
    if (!this.isCodex) return match === "only server";
    if (!sessionId || isSubagent || moment === "leave") return false;
    // The session gets a peer of its own, which only has to be in the right folder.
    return (await tryRealpath(cwd)) === (await tryRealpath(this.request.directory));
  }

  /** The session has ended. Other agents' peers end with their server. */
  leave(sessionId: string): Promise<void> {
    return this.changes.run(async () => {
      const peer = this.isCodex ? this.bySession.get(sessionId) : undefined;
      if (peer && this.bySession.delete(sessionId)) await peer.close();
    });
  }

  close(): Promise<void> {
    return this.changes.run(async () => {
      this.isOver = true;
      await Promise.all(this.all.map((peer) => peer.close()));
    });
  }

  private async openFirst(session: string | undefined): Promise<McpPeer> {
    this.first ??= await this.join(session);
    return this.first;
  }

  private async closeFirst(): Promise<void> {
    const { first } = this;
    this.first = undefined;
    await first?.close();
  }

  private async openForSession(session: string): Promise<McpPeer> {
    if (await this.hadAnotherName(session)) await this.closeFirst();
    const peer = await this.openFirst(session);
    if (this.isCodex) this.first = undefined;
    else this.bySession.clear();
    this.bySession.set(session, peer);
    await Promise.all([peer.pin(session), this.onSession(session)]);
    return peer;
  }

  /** A resumed session gets its default name back, and with it its mail, unless this peer is in use already. */
  private async hadAnotherName(session: string): Promise<boolean> {
    const { first, request } = this;
    if (!first || request.options.name || this.bySession.size > 0 || first.mail?.consumer.hasMail) return false;
    const earlier = (await listDefaultNames(request)).find(({ entry }) => entry?.agent?.session === session)?.entry;
    return earlier !== undefined && !(await openRegistry(request).findLiveName(earlier.id));
  }

  private async openForSubagent(session: string): Promise<McpPeer> {
    const entries = await openRegistry(this.request).scan();
    const agent = entries.find(({ entry, live }) => live && entry.agent?.session === session)?.entry;
    if (!agent) return this.openFirst(undefined);
    const peer = await joinAsSubagent(this.request, agent);
    this.bySession.set(session, peer);
    await this.closeFirst();
    return peer;
  }

  /** Codex's daemon passes on the name of the terminal that started it, also to servers in other folders. */
  private async isNameForeign(): Promise<boolean> {
    const { request } = this;
    const { name } = request.options;
    if (!name || this.insistsOnName || !this.isCodex || !(await isCodexDaemon(request.pid))) return false;
    const earlier = await readEntry(request, name);
    return earlier?.agentPid === request.pid && earlier.directory !== request.directory;
  }

  private async join(session: string | undefined): Promise<McpPeer> {
    const request = { ...this.request, session };
    const unnamed = { ...request, options: { ...request.options, name: undefined } };
    if (await this.isNameForeign()) return joinAsAgent(unnamed);
    return joinAsAgent(request).catch((error: unknown) => {
      // A name from the environment may belong to the session whose shell started the agent.
      if (!(error instanceof NameTakenError) || (this.insistsOnName && this.bySession.size === 0)) throw error;
      request.report(`PEERMESH_NAME is not used: ${error.message}`);
      return joinAsAgent(unnamed);
    });
  }
}
