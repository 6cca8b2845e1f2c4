import { EventEmitter, once } from "node:events";
import type { Incoming } from "../mailbox/state.js";
import { errorText } from "../storage/errors.js";
import { findProject } from "../storage/project.js";
import { DropFolder } from "../transport/drop-folder.js";
import type { AgentHost } from "./host.js";
import { mailboxId } from "./ids.js";
import type { MailboxSettings } from "./mailbox.js";
import type { Options } from "./options.js";
import type { Premises } from "./premises.js";
import { Seat } from "./seat.js";
import { Session } from "./session.js";
import { Station, type Visit } from "./station.js";

const NO_SESSION = "the recipient has no session open, and the mail waits for its first prompt";

/** The mesh inside one directory of a host: the sessions that are in use there, and the seats that they are used from. */
export class Office implements Premises {
  readonly station: Station;
  /** Called when mail, a name or a focus has changed. Must not throw. */
  onChange: () => void = () => {};
  private readonly shown = new EventEmitter().setMaxListeners(0);
  private readonly allSeats: Seat[] = [];
  private readonly sessions = new Map<string, Session>();
  private readonly opening = new Map<string, Promise<Session>>();
  private closing: Promise<void> | undefined;

  private constructor(
    readonly host: AgentHost,
    readonly options: Options,
    readonly settings: MailboxSettings,
    private readonly visit: Visit,
  ) {
    this.station = visit.station;
  }

  static async open(host: AgentHost, options: Options): Promise<Office> {
    const [{ root }, visit] = await Promise.all([findProject(host.directory), Station.visit(options, host.report)]);
    const office = new Office(host, options, { ...options, project: root, notices: true }, visit);
    try {
      office.allSeats.push(await Seat.open(office, options.name));
    } catch (error) {
      await office.close();
      throw error;
    }
    office.changed();
    office.inBackground("mail of an earlier run cannot be finished", office.tidy());
    return office;
  }

  seats(): Seat[] {
    return this.allSeats;
  }

  seatOf(session: object): Seat | undefined {
    return this.allSeats.find((seat) => seat.focus === session);
  }

  /** The seat that a command typed in this session comes from. */
  seatFor(session: Session): Seat {
    const seat = this.seatOf(session) ?? this.allSeats[0];
    if (!seat) throw new Error("peermesh is closed.");
    return seat;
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

  /** A person types in this session, in this process: its mail comes here, and with no terminal the name follows. */
  async attend(sessionId: string, onFound?: (session: Session) => void): Promise<Session> {
    const session = await this.admitted(sessionId);
    onFound?.(session);
    await session.whilePaused(async () => {
      await session.endpoint.claim();
      const showing = this.allSeats.filter((seat) => seat.screen === sessionId);
      const seats = showing.length > 0 ? showing : this.allSeats.filter((seat) => !seat.terminal);
      if (!session.info.parent) await Promise.all(seats.map((seat) => seat.turnTo(session)));
    });
    return session;
  }

  /** The first terminal gets the server's own seat. `name` is the one that it was started with. */
  async seatTerminal(name: string | undefined): Promise<Seat> {
    const seat = this.allSeats.find(({ terminal }) => !terminal) ?? (await Seat.open(this, name));
    seat.terminal = true;
    if (!this.allSeats.includes(seat)) this.allSeats.push(seat);
    else if (name && !this.options.name)
      await seat.rename(name).catch((error: unknown) => this.host.report(errorText(error)));
    await seat.publish();
    return seat;
  }

  /** The terminal has closed. The server keeps one seat. */
  async unseat(seat: Seat): Promise<void> {
    if (this.closing) return;
    seat.screen = undefined;
    if (this.allSeats.length > 1) {
      this.allSeats.splice(this.allSeats.indexOf(seat), 1);
      return seat.close();
    }
    seat.terminal = false;
    await seat.publish();
    this.changed();
  }

  /** A terminal shows a session, or its home screen. A look at a child session leaves the name with its parent. */
  async show(seat: Seat, sessionId: string | undefined): Promise<void> {
    const move = async (): Promise<void> => {
      const root = await this.rootOf(sessionId);
      const session = root && (await this.admitted(root));
      await (session
        ? session.whilePaused(async () => seat.turnTo((await session.endpoint.acquire()) ? session : undefined))
        : seat.turnTo(undefined));
      seat.screen = root;
      this.changed();
      if (root) this.shown.emit(root);
    };
    try {
      await (seat.focus ? seat.focus.whilePaused(move) : move());
    } catch (error) {
      seat.screen = sessionId;
      await seat.turnTo(undefined);
      throw error;
    }
  }

  /** A terminal moves from home to a new session just after its first prompt. Resolves once its mail can follow. */
  async arrivalAt(session: Session, signal: AbortSignal): Promise<void> {
    const hasMail = (seat: Seat): boolean =>
      seat.terminal && !seat.focus && seat.mailboxes.some(({ state }) => state.ready.size > 0);
    if (!this.seatOf(session) && this.allSeats.some(hasMail))
      await once(this.shown, session.info.id, { signal }).catch(() => {});
  }

  /** The terminal will not open a session for the mail that it has now. */
  keepWaiting(seat: Seat): void {
    seat.declined = seat.freshMail?.key;
    this.changed();
  }

  opened(session: object): void {
    if (!(session instanceof Session)) return;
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

  close(): Promise<void> {
    this.closing ??= (async () => {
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

  private async rootOf(sessionId: string | undefined): Promise<string | undefined> {
    const info =
      sessionId === undefined ? undefined : (this.find(sessionId)?.info ?? (await this.host.describe(sessionId)));
    return info?.parent ? this.rootOf(info.parent) : info?.id;
  }

  private admitted(sessionId: string): Session | Promise<Session> {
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
    this.sessions.set(sessionId, session);
    return session;
  }

  private async bury(sessionId: string): Promise<void> {
    if (!this.sessions.has(sessionId) && !(await this.station.registry.read(mailboxId("session", sessionId)))) return;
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
      if (!(await host.describe(entry.session.id))) await this.bury(entry.session.id);
      else if (begun.has(entry.id)) await this.session(entry.session.id);
    }
  }
}
