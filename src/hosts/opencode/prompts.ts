import type { Sessions } from "../../api/feature.js";
import type { FeatureSet } from "../../api/feature-set.js";
import type { Session } from "../../sessions/session.js";
import { entersOnly } from "./permission.js";
import { type Prompt, toPermissionPrompt } from "./status/port.js";
import type { StatusTracker } from "./status/tracker.js";

const READING_TOOLS = new Set(["read", "grep", "glob", "list", "send_message"]);

/** Follows the host's permission prompts and questions: who answers each, and which sessions it holds up. */
export class Prompts {
  /** The sessions in whose present turn a permission or question was refused. */
  readonly refused = new Set<string>();
  /** By session: its open calls that may do more than read. A prompt does not say which tool it is for. */
  private readonly otherCalls = new Map<string, Set<string>>();

  constructor(
    private readonly sessions: Sessions,
    private readonly features: FeatureSet,
    private readonly status: StatusTracker,
    private readonly listSessionsAbove: (sessionId: string) => Session[],
  ) {}

  /** Call it before the tool runs, and so before it can ask. */
  toolStarting(sessionId: string, callId: string, tool: string): void {
    if (!READING_TOOLS.has(tool)) this.otherCalls.set(sessionId, new Set(this.otherCalls.get(sessionId)).add(callId));
  }

  toolEnded(sessionId: string, callId: string): void {
    this.otherCalls.get(sessionId)?.delete(callId);
  }

  /** A child's prompt or question holds up every session above it as well. */
  asked(sessionId: string, prompt: Prompt): void {
    this.status.asked(sessionId, prompt);
    this.sessions.find(sessionId)?.turn.asked(prompt.id);
    for (const above of this.listSessionsAbove(sessionId))
      above.turn.asked(prompt.id, this.sessions.lineage.findSpawner(sessionId) !== undefined);
  }

  /** Leaves a permission prompt to the user, or answers it as `peerPermissions` says. A session may read its own mail's files. */
  askedPermission(
    sessionId: string,
    { id, action, resources }: { id: string; action: string; resources: string[] },
    reply: (answer: "once" | "reject") => Promise<unknown>,
  ): void {
    const prompt = toPermissionPrompt(id, action, resources);
    const isReading = !this.otherCalls.get(sessionId)?.size;
    if (isReading && entersOnly(this.sessions.find(sessionId)?.reader.listFileFolders() ?? [], action, resources)) {
      void reply("once").catch(() => this.asked(sessionId, prompt));
      return;
    }
    const { peerPermissions } = this.features.options;
    const isRemote = peerPermissions === "allow" && this.sessions.lineage.actsOnRemoteMail(sessionId);
    if (peerPermissions === "ask" || isRemote || !this.sessions.lineage.worksForPeer(sessionId))
      this.asked(sessionId, prompt);
    else
      void this.features.guard("a permission prompt cannot be answered", () =>
        reply(peerPermissions === "allow" ? "once" : "reject"),
      );
  }

  replied(sessionId: string, promptId: string, rejected: boolean): void {
    if (rejected) {
      this.refused.add(sessionId);
      this.sessions.find(sessionId)?.turn.broke();
      this.features.emit({ type: "promptRefused", sessionId });
    }
    this.status.replied(sessionId, promptId);
    for (const waiting of [this.sessions.find(sessionId), ...this.listSessionsAbove(sessionId)])
      waiting?.turn.replied(promptId);
  }

  turnEnded(sessionId: string): void {
    this.refused.delete(sessionId);
    this.otherCalls.delete(sessionId);
    for (const promptId of this.sessions.find(sessionId)?.turn.openPrompts ?? [])
      for (const above of this.listSessionsAbove(sessionId)) above.turn.replied(promptId);
  }
}
