import type { Session } from "./session.js";

/** The subagents and workers that are at work, each with the session that it works for. */
export class Lineage {
  private readonly tasks = new Map<string, { parent: string; forPeer: boolean; hasRemoteMail: boolean }>();

  constructor(private readonly find: (sessionId: string) => Session | undefined) {}

  /** Names a worker's parent, also in turns that mail started and the parent did not. */
  findSpawner(sessionId: string): string | undefined {
    const info = this.find(sessionId)?.info;
    return info?.worker && info.parent;
  }

  /** Records now whether the task is for a peer, because it may outlast the parent's turn. */
  delegated(child: string, parent: string, forPeer = this.worksForPeer(parent)): void {
    this.tasks.set(child, { parent, forPeer, hasRemoteMail: this.actsOnRemoteMail(parent) });
  }

  finished(sessionId: string): void {
    this.tasks.delete(sessionId);
  }

  /** Whether no prompt of a person's is behind the session's present turn. */
  worksForPeer(sessionId: string): boolean {
    return this.tasks.get(sessionId)?.forPeer ?? this.find(sessionId)?.turn.isPeers ?? false;
  }

  /** Whether mail from another machine has reached the session or one above it, now or when it got its task. */
  actsOnRemoteMail(sessionId: string): boolean {
    return this.listAncestors(sessionId).some(
      (id) => this.tasks.get(id)?.hasRemoteMail || this.find(id)?.hasRemoteMail,
    );
  }

  /** The subagents at work for a session, and theirs. Workers are not among them. */
  listSubagents(sessionId: string): string[] {
    return [...this.tasks]
      .filter(([child, { parent }]) => parent === sessionId && !this.findSpawner(child))
      .flatMap(([child]) => [child, ...this.listSubagents(child)]);
  }

  /** The session, its parent, and so on. */
  listAncestors(sessionId: string): string[] {
    const parent = this.tasks.get(sessionId)?.parent ?? this.findSpawner(sessionId);
    return [sessionId, ...(parent ? this.listAncestors(parent) : [])];
  }
}
