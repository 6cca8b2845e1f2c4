import { realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Incoming } from "../mailbox/state.js";
import { errorText } from "../storage/errors.js";
import { withLock } from "../storage/lock.js";
import { findProject } from "../storage/project.js";
import { DropFolder } from "../transport/drop-folder.js";
import { Archive } from "./archive.js";
import type { AgentHost } from "./host.js";
import { mailboxId, nonce } from "./ids.js";
import type { MailboxSettings } from "./mailbox.js";
import { bearerOf, NameTakenError } from "./naming.js";
import type { Options } from "./options.js";
import type { Premises } from "./premises.js";
import { remember, resume } from "./reload.js";
import { Seat } from "./seat.js";
import { Session } from "./session.js";
import { Station, type Visit } from "./station.js";
import { Terminals } from "./terminals.js";

const NO_SESSION = "the recipient has no session open, and the mail waits for its first prompt";

/** The folder that holds the workers' worktrees. */
export function worktreesIn({ storageDir }: Options): string {
  return join(storageDir, "worktrees");
}

/** The mesh inside one directory of a host: the sessions that are in use there, and the seats that they are used from. */
export class Office implements Premises {
  readonly station: Station;
  /** Called when mail, a name or a focus has changed. Must not throw. */
  onChange: () => void = () => {};
  /** Called when a session is deleted or dismissed. Must not throw. */
  onSessionEnd: (sessionId: string) => void = () => {};
  /** Resolves once the sessions of a service's last load are back. Never rejects. */
  resumed: Promise<void> = Promise.resolve();
  readonly terminals: Terminals = new Terminals(this);
  readonly archive: Archive = new Archive(this);
  private readonly allSeats: Seat[] = [];
  private readonly sessions = new Map<string, Session>();
  private readonly opening = new Map<string, Promise<Session>>();
  private closing: Promise<void> | undefined;

  private constructor(
    readonly host: AgentHost,
    readonly options: Options,
    readonly settings: MailboxSettings,
    /** Whether the directory is in a worker's worktree. The host's own name has no place there. */
    readonly isWorkshop: boolean,
    private readonly visit: Visit,
  ) {
    this.station = visit.station;
  }

  static async open(host: AgentHost, options: Options): Promise<Office> {
    const [{ root, worktree }, yard, visit] = await Promise.all([
      findProject(host.directory),
      realpath(worktreesIn(options)).catch(() => undefined),
      Station.visit(options, host.report),
    ]);
    const office = new Office(
      host,
      options,
      { ...options, project: root, notices: true },
      dirname(worktree) === yard,
      visit,
    );
    try {
      const before = host.service?.seat;
      if (before !== null && !office.isWorkshop)
        office.allSeats.push(await Seat.open(office, { name: options.name, desk: before?.desk }));
    } catch (error) {
      await office.close();
      throw error;
    }
    office.changed();
    office.resumed = resume(office);
    office.inBackground(
      "mail of an earlier run cannot be finished",
      office.resumed.then(() => office.tidy()),
    );
    return office;
  }

  seats(): Seat[] {
    return this.allSeats;
  }

  seatOf(session: object): Seat | undefined {
    return this.allSeats.find((seat) => seat.focus === session);
  }

  /** The seat that a command typed in this session comes from. */
  async seatFor(session: Session): Promise<Seat> {
    const own = this.allSeats.find(({ terminal }) => !terminal || !this.host.service);
    const known = this.seatOf(session) ?? own;
    if (known) return known;
    if (this.closing) throw new Error("peermesh is closed.");
    // A new desk, since the free ones may have a closed terminal's mail.
    const seat = await Seat.open(this, { desk: mailboxId("desk", nonce()) });
    this.allSeats.push(seat);
    await session.whilePaused(() => seat.turnTo(session));
    return seat;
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
    await session.endpoint.acquire();
    return session;
  }

  /** Puts a child session on the mesh as a worker. Throws if a live peer has the name. */
  async enlist(sessionId: string, name: string): Promise<Session> {
    const session = await this.admitted(sessionId);
    await withLock(this.station.paths.namesLock, async () => {
      const bearer = bearerOf(name, await this.station.survey(), session.id);
      if (bearer) throw new NameTakenError(name, bearer);
      session.employAs(name);
      await session.endpoint.claim();
      await session.endpoint.publish();
    });
    return session;
  }

  /** A person types in this session, in this process: its mail comes here, and with no terminal the name follows. */
  async attend(sessionId: string, onFound?: (session: Session) => void): Promise<Session> {
    const session = await this.admitted(sessionId);
    onFound?.(session);
    this.host.service?.abandoned.delete(sessionId);
    this.archive.used(sessionId);
    await session.whilePaused(async () => {
      await session.endpoint.claim();
      const showing = this.allSeats.filter((seat) => seat.screen === sessionId);
      const seats = showing.length > 0 ? showing : this.allSeats.filter((seat) => !seat.terminal);
      if (!session.info.parent) await Promise.all(seats.map((seat) => seat.turnTo(session)));
    });
    return session;
  }

  /** Takes a session off the mesh. Its mail waits on disk. */
  dismiss(session: Session): void {
    this.sessions.delete(session.info.id);
    this.onSessionEnd(session.info.id);
    this.inBackground("a session cannot be signed off", session.endpoint.close());
  }

  opened(session: object): void {
    if (!(session instanceof Session)) return;
    // The process that had it may have let it go because it was archived.
    this.inBackground("a session cannot be read", this.archive.check(session));
    for (const seat of this.allSeats.filter(({ screen, focus }) => screen === session.info.id && !focus)) {
      this.inBackground(
        "a name cannot be moved",
        session.whilePaused(() => seat.turnTo(session)),
      );
    }
    this.inBackground(
      "waiting mail cannot be delivered",
      session.kick().then(() => session.turn.wakeLater()),
    );
  }

  closed(session: object): void {
    for (const seat of this.allSeats) {
      if (seat.focus === session && !this.closing) this.inBackground("a name cannot be moved", seat.turnTo(undefined));
    }
  }

  deleted(sessionId: string): void {
    this.onSessionEnd(sessionId);
    this.inBackground("the senders of a deleted session's mail cannot be told", this.bury(sessionId));
  }

  took(session: object, { key, name }: Incoming): void {
    for (const seat of this.allSeats) {
      const left = seat.behind.find((other) => other === session);
      if (left) seat.offScreen = { key, from: name, title: left.info.title };
    }
  }

  changed(): void {
    for (const seat of this.allSeats) {
      if (!seat.focus)
        for (const mailbox of seat.mailboxes) mailbox.explain(seat.isOpeningSession ? undefined : NO_SESSION);
      void seat.focus?.kick();
    }
    this.onChange();
  }

  async close(): Promise<void> {
    // Or what has not come back yet would be forgotten.
    await this.resumed;
    this.closing ??= (async () => {
      remember(this);
      await Promise.allSettled(this.opening.values());
      await Promise.allSettled([...this.sessions.values()].map((session) => session.endpoint.close()));
      await Promise.allSettled(this.allSeats.map((seat) => seat.close()));
      await this.visit.leave();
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
      this.station.registry.read(mailboxId("session", sessionId)),
    ]);
    if (this.closing) throw new Error("peermesh is closed.");
    const known = info ?? earlier?.session;
    if (!known) throw new Error(`the host has no session ${sessionId}.`);
    const session = new Session(known, earlier?.desk, this);
    if (earlier?.session?.worker) session.employAs(earlier.name);
    const turn = this.host.service?.turns.get(sessionId);
    if (turn && known === info && info.busy) session.carryOn(turn);
    this.sessions.set(sessionId, session);
    return session;
  }

  private async bury(sessionId: string): Promise<void> {
    // A service tells of the sessions of all its directories.
    const entry = await this.station.registry.read(mailboxId("session", sessionId));
    if (!this.sessions.has(sessionId) && (!entry || (this.host.service && entry.directory !== this.host.directory)))
      return;
    const session = await this.session(sessionId);
    await session.endpoint.claim();
    await session.bury();
  }

  /** Sessions may have been deleted while no plugin ran, and a desk may have been cut off in mid-delivery. */
  private async tidy(): Promise<void> {
    const { station, host } = this;
    const begun = new Set(
      this.allSeats.flatMap((seat) =>
        seat.mailboxes.flatMap(({ state }) => [...state.ready.keys()].map(({ reader }) => reader)),
      ),
    );
    for (const { entry, live } of await station.survey()) {
      if (live || entry.deleted || !entry.session || entry.directory !== host.directory) continue;
      const dropped = await new DropFolder(station.paths.mailbox(entry.id).drop, station.ports.disk).mailCount();
      if (dropped + entry.queued + entry.held === 0 && !begun.has(entry.id)) continue;
      const info = await host.describe(entry.session.id);
      if (!info) await this.bury(entry.session.id);
      else if (begun.has(entry.id) && !info.archived) await this.session(entry.session.id);
    }
  }
}
