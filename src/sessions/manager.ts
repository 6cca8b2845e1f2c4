import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import type { MailboxSettings } from "../delivery/mailbox.js";
import { mailboxId } from "../mailbox/id.js";
import type { Incoming } from "../mailbox/state.js";
import { MeshNode, type NodeHandle } from "../mesh/node.js";
import type { Options } from "../mesh/options.js";
import { findProject } from "../project/project.js";
import { findNameHolder, NameTakenError } from "../registry/name-holder.js";
import { withLock } from "../storage/lock/lock.js";
import { resolveWorktreesFolder } from "../storage/paths.js";
import { errorText, ignore } from "../util/errors.js";
import { nonce } from "../util/ids.js";
import { Frontend } from "./frontend.js";
import type { AgentHost, SessionInfo } from "./host.js";
import { finishEarlierRun, rememberSessions, resumeSessions } from "./runs.js";
import { Session, type SessionOwner } from "./session.js";
import { Terminals } from "./terminals.js";

const NO_SESSION = "the recipient has no session open, and the mail waits for its first prompt";

/** The mesh inside one directory of a host: the sessions that are in use there, and the frontends that they are used from. */
export class SessionManager implements SessionOwner {
  readonly node: MeshNode;
  /** Called when mail, a name or a focus has changed. Must not throw. */
  onChange: () => void = () => {};
  /** Called when a session comes into use here, with the status that its last host left. Must not throw. */
  onAdmit: (session: Session, earlier: Session["status"] | undefined) => void = () => {};
  /** Called when a session's mailbox is opened here, before any of its mail is delivered. Must not throw. */
  onSessionOpen: (sessionId: string) => void = () => {};
  /** Called when a session is deleted or dismissed. Must not throw. */
  onSessionEnd: (sessionId: string) => void = () => {};
  /** Ends a session's turn, at the call of any process. */
  onStop: SessionOwner["onStop"] = async () => ({ stopped: false, detail: "its host is still starting. Try again" });
  /** Resolves once the sessions of a service's last load are back. Never rejects. */
  resumed: Promise<void> = Promise.resolve();
  readonly terminals: Terminals = new Terminals(this);
  private readonly archived = new Set<string>();
  readonly frontends: Frontend[] = [];
  private readonly sessions = new Map<string, Session>();
  private readonly opening = new Map<string, Promise<Session>>();
  private closing: Promise<void> | undefined;

  private constructor(
    readonly host: AgentHost,
    readonly options: Options,
    readonly settings: MailboxSettings,
    /** Whether the directory is in a worker's worktree. The host's own name has no place there. */
    readonly isInWorktree: boolean,
    private readonly nodeHandle: NodeHandle,
  ) {
    this.node = nodeHandle.node;
  }

  static async open(host: AgentHost, options: Options): Promise<SessionManager> {
    const [{ root, worktree }, worktreesFolder, nodeHandle] = await Promise.all([
      findProject(host.directory),
      realpath(resolveWorktreesFolder(options)).catch(ignore("without that folder there is no worktree")),
      MeshNode.join(options, host.report),
    ]);
    const settings = { ...options, project: root, notices: true };
    const manager = new SessionManager(host, options, settings, dirname(worktree) === worktreesFolder, nodeHandle);
    try {
      const before = host.service?.seat;
      if (before !== null && !manager.isInWorktree)
        manager.frontends.push(await Frontend.open(manager, { name: options.name, desk: before?.desk }));
    } catch (error) {
      await manager.close();
      throw error;
    }
    manager.changed();
    manager.resumed = resumeSessions(manager);
    manager.inBackground("mail of an earlier run cannot be finished", finishEarlierRun(manager));
    return manager;
  }

  findFrontend(session: Session): Frontend | undefined {
    return this.frontends.find((frontend) => frontend.focus === session);
  }

  /** The frontend that a command typed in this session comes from. */
  async ensureFrontend(session: Session): Promise<Frontend> {
    const own = this.frontends.find(({ terminal }) => !terminal || !this.host.service);
    const known = this.findFrontend(session) ?? own;
    if (known) return known;
    if (this.closing) throw new Error("peermesh is closed.");
    // A new name mailbox, since the free ones may have a closed terminal's mail.
    const frontend = await Frontend.open(this, { desk: mailboxId("desk", nonce()) });
    this.frontends.push(frontend);
    await session.whilePaused(() => frontend.focusOn(session));
    return frontend;
  }

  get isClosing(): boolean {
    return this.closing !== undefined;
  }

  allSessions(): Session[] {
    return [...this.sessions.values()];
  }

  /** A session that is in use here. */
  find(sessionId: string): Session | undefined {
    return this.sessions.get(sessionId);
  }

  /** Puts a session on the mesh. If another process has it, calls are forwarded there. */
  async session(sessionId: string): Promise<Session> {
    const session = await this.admitted(sessionId);
    await session.handle.acquire();
    return session;
  }

  /** Puts a child session on the mesh as a worker. Throws if a live peer has the name, or the project is stopped. */
  async registerWorker(sessionId: string, name: string): Promise<Session> {
    const session = await this.admitted(sessionId);
    await withLock(this.node.paths.namesLock, async () => {
      const holder = findNameHolder(name, await this.node.scan(), session.id);
      if (holder) throw new NameTakenError(name, holder);
      session.becomeWorker(name);
      await session.handle.claim();
      await session.handle.publish();
    });
    await session.waker.expectFirstTurn();
    return session;
  }

  /** A person types in this session, in this process: its mail comes here, and with no terminal the name follows. */
  async attend(sessionId: string, onFound?: (session: Session) => void): Promise<Session> {
    const session = await this.admitted(sessionId);
    onFound?.(session);
    this.host.service?.abandoned.delete(sessionId);
    this.archived.delete(sessionId);
    await session.whilePaused(async () => {
      await session.handle.claim();
      const showing = this.frontends.filter((frontend) => frontend.screen === sessionId);
      const frontends = showing.length > 0 ? showing : this.frontends.filter((frontend) => !frontend.terminal);
      if (!session.info.parent) await Promise.all(frontends.map((frontend) => frontend.focusOn(session)));
    });
    return session;
  }

  /** Takes a session off the mesh. Its mail waits on disk. */
  dismiss(session: Session): void {
    this.sessions.delete(session.info.id);
    this.onSessionEnd(session.info.id);
    this.inBackground("a session cannot be signed off", session.handle.close());
  }

  /** Whether a change to this session is of interest. */
  isFollowed(sessionId: string): boolean {
    return this.archived.has(sessionId) || this.find(sessionId) !== undefined;
  }

  /** The host has changed a session. An archived one goes offline until it is restored or used again. */
  async updated(info: SessionInfo): Promise<void> {
    const session = this.find(info.id);
    if (session && info.archived && !session.info.archived) this.archived.add(info.id);
    session?.updated(info);
    if (!info.archived && this.archived.delete(info.id)) await this.session(info.id);
    else if (session?.turn.activity === "idle") this.dismissIfArchived(info.id);
  }

  /** Finds out whether a session was archived through another process, whose events do not come here. */
  private async checkArchived(session: Session): Promise<void> {
    const info = await this.host.describe(session.info.id);
    if (info?.archived) await this.updated(info);
  }

  /** Call it only between turns: one that runs is left to end. */
  dismissIfArchived(sessionId: string): void {
    const session = this.find(sessionId);
    if (session && this.archived.has(sessionId)) this.dismiss(session);
  }

  opened(session: Session): void {
    this.onSessionOpen(session.info.id);
    // The process that had it may have let it go because it was archived.
    this.inBackground("a session cannot be read", this.checkArchived(session));
    for (const frontend of this.frontends.filter(({ screen, focus }) => screen === session.info.id && !focus)) {
      this.inBackground(
        "a name cannot be moved",
        session.whilePaused(() => frontend.focusOn(session)),
      );
    }
    this.inBackground(
      "waiting mail cannot be delivered",
      session.pump().then(() => session.turn.wakeLater()),
    );
  }

  closed(session: Session): void {
    for (const frontend of this.frontends) {
      if (frontend.focus === session && !this.closing)
        this.inBackground("a name cannot be moved", frontend.focusOn(undefined));
    }
  }

  deleted(sessionId: string): void {
    this.onSessionEnd(sessionId);
    this.inBackground("the senders of a deleted session's mail cannot be told", this.markDeleted(sessionId));
  }

  took(session: Session, { key, name }: Incoming): void {
    for (const frontend of this.frontends) {
      const left = frontend.behind.find((other) => other === session);
      if (left) frontend.offScreen = { key, from: name, title: left.info.title };
    }
  }

  changed(): void {
    for (const frontend of this.frontends) {
      if (!frontend.focus)
        for (const mailbox of frontend.mailboxes) mailbox.explain(frontend.isOpeningSession ? undefined : NO_SESSION);
      void frontend.focus?.pump();
    }
    this.onChange();
  }

  async close(): Promise<void> {
    // Otherwise `rememberSessions` would miss the sessions that have not rejoined yet.
    await this.resumed;
    this.closing ??= (async () => {
      rememberSessions(this);
      await Promise.allSettled(this.opening.values());
      await Promise.allSettled([...this.sessions.values()].map((session) => session.handle.close()));
      await Promise.allSettled(this.frontends.map((frontend) => frontend.close()));
      await this.nodeHandle.leave();
    })();
    return this.closing;
  }

  private inBackground(what: string, work: Promise<unknown>): void {
    work.catch((error: unknown) => this.closing || this.host.report(`${what}: ${errorText(error)}`));
  }

  admitted(sessionId: string): Session | Promise<Session> {
    const known = this.sessions.get(sessionId) ?? this.opening.get(sessionId);
    if (known) return known;
    const opening = this.admit(sessionId).finally(() => this.opening.delete(sessionId));
    this.opening.set(sessionId, opening);
    return opening;
  }

  private async admit(sessionId: string): Promise<Session> {
    const [info, earlier] = await Promise.all([
      this.host.describe(sessionId),
      this.node.registry.read(mailboxId("session", sessionId)),
    ]);
    const worker = earlier?.status?.worker;
    // A report that a live process owes is not ours to send.
    const isElsewhere = worker?.report && (await this.node.registry.findLiveName(mailboxId("session", sessionId)));
    if (this.closing) throw new Error("peermesh is closed.");
    const known = info ?? earlier?.session;
    if (!known) throw new Error(`the host has no session ${sessionId}.`);
    const session = new Session(known, earlier?.desk, this);
    session.wasDeleted = !info;
    if (earlier?.session?.worker) session.becomeWorker(earlier.name);
    if (worker) session.updateStatus({ worker: isElsewhere ? { ...worker, report: undefined } : worker });
    const turn = this.host.service?.turns.get(sessionId);
    if (turn && known === info && info.busy) session.resumeTurn(turn);
    this.sessions.set(sessionId, session);
    this.onAdmit(session, earlier?.status);
    return session;
  }

  async markDeleted(sessionId: string): Promise<void> {
    // A service tells of the sessions of all its directories.
    const entry = await this.node.registry.read(mailboxId("session", sessionId));
    if (!this.sessions.has(sessionId) && (!entry || (this.host.service && entry.directory !== this.host.directory)))
      return;
    const session = await this.session(sessionId);
    await session.handle.claim();
    await session.markDeleted();
  }
}
