import type { SessionInfo } from "./host.js";
import type { SessionManager } from "./manager.js";
import type { Session } from "./session.js";

/** Takes a session offline when its user archives it, until it is restored or used again. */
export class Archive {
  private readonly archived = new Set<string>();

  constructor(private readonly manager: SessionManager) {}

  /** Whether a change to this session is of interest. */
  follows(sessionId: string): boolean {
    return this.archived.has(sessionId) || this.manager.find(sessionId) !== undefined;
  }

  /** The host has changed a session. */
  async updated(info: SessionInfo): Promise<void> {
    const session = this.manager.find(info.id);
    if (session && info.archived && !session.info.archived) this.archived.add(info.id);
    session?.updated(info);
    if (!info.archived && this.archived.delete(info.id)) await this.manager.session(info.id);
    else if (session?.turn.activity === "idle") this.dismissIfArchived(info.id);
  }

  /** Finds out whether a session was archived through another process, whose events do not come here. */
  async check(session: Session): Promise<void> {
    const info = await this.manager.host.describe(session.info.id);
    if (info?.archived) await this.updated(info);
  }

  used(sessionId: string): void {
    this.archived.delete(sessionId);
  }

  /** Call it only between turns: one that runs is left to end. */
  dismissIfArchived(sessionId: string): void {
    const session = this.manager.find(sessionId);
    if (session && this.archived.has(sessionId)) this.manager.dismiss(session);
  }
}
