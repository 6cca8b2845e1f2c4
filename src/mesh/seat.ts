import { adoptPolicy } from "../mailbox/inbox.js";
import type { Policy } from "../mailbox/policy.js";
import { judgeAgain } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import type { Entry } from "../registry/entry.js";
import { nameFault, sameName } from "../registry/names.js";
import type { Sighting } from "../registry/registry.js";
import { withLock } from "../storage/lock.js";
import { Desk, type DeskUser } from "./desk.js";
import type { Endpoint } from "./endpoint.js";
import { mailboxId, nonce } from "./ids.js";
import type { Mailbox } from "./mailbox.js";
import { Member } from "./member.js";
import { bearerOf, NameTakenError } from "./naming.js";
import type { Premises, SeatView } from "./premises.js";
import { Serial } from "./serial.js";
import type { Session } from "./session.js";

function freeDesks(sightings: readonly Sighting[]): Entry[] {
  return sightings
    .filter(({ entry, live }) => entry.kind === "desk" && !live)
    .map(({ entry }) => entry)
    .sort((a, b) => Number(b.chosen ?? 0) - Number(a.chosen ?? 0) || b.updatedAt - a.updatedAt);
}

/** One user's place, a terminal or a headless server: a desk with its name, and the session that the name means. */
export class Seat implements SeatView {
  focus: Session | undefined;
  /** Whether a person can see it. */
  terminal = false;
  /** The host's id of the session on its screen. That one is in focus, unless another process has it. */
  screen: string | undefined;
  /** The key of the last message that its terminal would not open a session for. */
  declined: string | undefined;
  /** The latest message that went into a session which its terminal has moved on from. */
  offScreen: { key: string; from: string; title: string } | undefined;
  private readonly visited = new Set<Session>();
  private readonly startedAt = Date.now();
  /** The first has the name. Others had the same name while offline, and still have mail for it. */
  private desks: Desk[] = [];
  private readonly homeMember: Member;
  private readonly changes = new Serial();
  private readonly user: DeskUser;
  /** True until the name has been given on purpose or has pointed at a session. */
  private provisional = true;
  private previous: Session | undefined;
  private homePolicy: Policy | undefined;

  private constructor(private readonly premises: Premises) {
    this.user = {
      describe: (desk) => ({
        startedAt: this.startedAt,
        focus: this.desks[0] === desk ? this.focus?.id : undefined,
        terminal: this.terminal,
        hidden: this.desks.indexOf(desk) > 0,
      }),
      onMail: () => premises.changed(),
    };
    this.homeMember = new Member(
      {
        name: () => this.name,
        project: premises.settings.project,
        own: () => this.desk.endpoint,
        desks: () => this.endpoints,
        behind: () => this.behind.map(({ endpoint }) => endpoint),
      },
      premises.station,
      premises.options,
    );
  }

  /**
   * Takes the wished desk if that is free. Else it takes the configured name, else the one that was last used in this
   * directory, else a new default name.
   */
  static async open(premises: Premises, wish: { name?: string; desk?: string; terminal?: boolean }): Promise<Seat> {
    const { name, desk: deskId, terminal = false } = wish;
    const seat = new Seat(premises);
    seat.terminal = terminal;
    await seat.withNames(async (sightings) => {
      // A service's terminals and its headless sessions do not inherit from each other, nor a named one from any.
      const isKin = (entry: Entry): boolean =>
        !premises.host.service || (!name && Boolean(entry.terminal) === terminal);
      const isHere = (entry: Entry): boolean => entry.directory === premises.host.directory && isKin(entry);
      const free = freeDesks(sightings);
      const candidates = name
        ? [
            ...free.filter((entry) => entry.chosen && sameName(entry.name, name)),
            ...free.filter((entry) => isHere(entry) && !entry.chosen),
          ]
        : free.filter((entry) => isHere(entry) && !(entry.chosen && bearerOf(entry.name, sightings, "")));
      const earlier = sightings.find(({ entry }) => entry.id === deskId)?.entry;
      if (deskId && (earlier?.kind ?? "desk") === "desk")
        await seat.sitAt(deskId, earlier?.chosen ? earlier.name : name);
      for (const entry of candidates)
        if (seat.desks.length === 0) await seat.sitAt(entry.id, name ?? (entry.chosen ? entry.name : undefined));
      if (seat.desks.length === 0) await seat.sitAt(mailboxId("desk", nonce()), name);
      seat.provisional = !name && seat.deskId !== deskId;
      await seat.collect(sightings);
    });
    return seat;
  }

  get name(): string {
    return this.desk.name;
  }

  get deskId(): string {
    return this.desk.id;
  }

  get nameForFocus(): string | undefined {
    return this.terminal ? this.name : this.desk.chosenName;
  }

  /** Who speaks for this seat. */
  get member(): Member {
    return this.focus?.member ?? this.homeMember;
  }

  /** With no session in focus: the latest mail that came in this run and wants a turn. */
  get freshMail(): Incoming | undefined {
    const waiting = this.focus ? [] : this.mailboxes.flatMap(({ state }) => [...state.ready.keys()]);
    return waiting.findLast(
      ({ wake, reader, sentAt, hops }) => wake && !reader && (sentAt >= this.startedAt || hops === 0),
    );
  }

  /** With no session in focus: whether its terminal can be expected to open one for mail, now or when some comes. */
  get isOpeningSession(): boolean {
    const fresh = this.freshMail;
    const isEmpty = this.mailboxes.every(({ state }) => state.ready.size === 0);
    return this.terminal && !this.screen && (fresh ? fresh.key !== this.declined : isEmpty);
  }

  /** The sessions of this process that its terminal has moved on from and no other shows. */
  get behind(): Session[] {
    return [...this.visited].filter((session) => session.endpoint.mailbox && !this.premises.seatOf(session));
  }

  get endpoints(): Endpoint[] {
    return this.desks.map((desk) => desk.endpoint);
  }

  get mailboxes(): Mailbox[] {
    return this.desks.flatMap((desk) => desk.endpoint.mailbox ?? []);
  }

  async rename(name: string): Promise<void> {
    const fault = nameFault(name);
    if (fault) throw new Error(`${fault}.`);
    await this.changes.run(() =>
      this.withNames(async (sightings) => {
        const bearer = bearerOf(name, sightings, this.desk.id);
        if (bearer && !sameName(name, this.name)) throw new NameTakenError(name, bearer);
        for (const desk of this.desks) desk.chosenName = name;
        this.provisional = false;
        await this.publish();
        await this.collect(sightings);
      }),
    );
    this.premises.changed();
  }

  /** At home it is kept for the next session that has none of its own. */
  async setPolicy(policy: Policy): Promise<void> {
    if (!this.focus) this.homePolicy = policy;
    await this.member.setPolicy(policy);
  }

  /** Points the name at a session, or at none. */
  turnTo(session: Session | undefined): Promise<void> {
    return this.changes.run(async () => {
      if (session === this.focus) return;
      if (session) {
        await this.returnTo(session.deskId);
        await this.sharePolicy(session);
        this.provisional = false;
        session.deskId = this.desk.id;
        await session.endpoint.publish();
      } else {
        await Promise.all(this.mailboxes.map((mailbox) => mailbox.commit(() => adoptPolicy(null))));
      }
      if (this.terminal && this.focus) this.visited.add(this.focus);
      this.previous = this.focus;
      this.focus = session;
      for (const mailbox of this.mailboxes) mailbox.explain(undefined);
      await this.publish();
      this.premises.changed();
    });
  }

  /** Points the name at the session that it meant before, if that is still open here. */
  async turnBack(): Promise<void> {
    await this.turnTo(this.previous?.endpoint.mailbox ? this.previous : undefined);
    this.previous = undefined;
  }

  async publish(): Promise<void> {
    await Promise.all(this.endpoints.map((endpoint) => endpoint.publish()));
  }

  close(): Promise<void> {
    return this.changes.run(async () => {
      await Promise.all(this.endpoints.map((endpoint) => endpoint.close()));
    });
  }

  private get desk(): Desk {
    const [desk] = this.desks;
    if (!desk) throw new Error("this terminal has no mailbox yet. Try again.");
    return desk;
  }

  private withNames(work: (sightings: Sighting[]) => Promise<void>): Promise<void> {
    const { station } = this.premises;
    return withLock(station.paths.namesLock, async () => work(await station.survey()));
  }

  /** Adds a desk behind those that there are, unless another process has it. */
  private async sitAt(id: string, chosenName: string | undefined): Promise<Desk | undefined> {
    const desk = new Desk(id, chosenName, this.user, this.premises);
    this.desks.push(desk);
    try {
      if (await desk.endpoint.acquire()) return desk;
    } finally {
      if (!desk.endpoint.mailbox) this.desks.pop();
    }
    return undefined;
  }

  private async leave(desk: Desk): Promise<void> {
    this.desks = this.desks.filter((other) => other !== desk);
    await desk.endpoint.close();
  }

  /** Takes over the mail that waited for this name at other desks. Those that have none lose the name. */
  private async collect(sightings: readonly Sighting[]): Promise<void> {
    const name = this.desk.chosenName;
    for (const entry of freeDesks(sightings)) {
      if (!name || !entry.chosen || !sameName(entry.name, name)) continue;
      const desk = await this.sitAt(entry.id, name);
      if (!desk || desk.hasMail) continue;
      desk.chosenName = undefined;
      await this.leave(desk);
    }
  }

  /** A resumed session gets its name back, unless this seat has one that its user means to keep. */
  private async returnTo(deskId: string | undefined): Promise<void> {
    const current = this.desk;
    if (!deskId || deskId === current.id || (current.chosenName && !this.provisional)) return;
    await this.withNames(async (sightings) => {
      const entry = freeDesks(sightings).find(({ id }) => id === deskId);
      if (!entry || entry.directory !== this.premises.host.directory) return;
      const wanted = entry.chosen
        ? !bearerOf(entry.name, sightings, current.id)
        : this.provisional && !current.chosenName;
      const before = [...this.desks];
      const desk = wanted && (await this.sitAt(entry.id, entry.chosen ? entry.name : undefined));
      if (!desk) return;
      this.desks = [desk, ...before];
      // Mail for another chosen name goes on waiting for that name. Mail for this terminal stays with it.
      for (const old of before) if (old.chosenName || !old.hasMail) await this.leave(old);
      await this.collect(sightings);
    });
  }

  /** Mail for the name is judged at the desk, so the desk follows the policy of the session in focus. */
  private async sharePolicy(session: Session): Promise<void> {
    const own = session.endpoint.mailbox;
    if (!own) return;
    const policy = own.state.head.policy ?? this.homePolicy ?? null;
    this.homePolicy = undefined;
    for (const mailbox of [own, ...this.mailboxes]) {
      if ((mailbox.state.head.policy ?? null) === policy) continue;
      await mailbox.commit(() => adoptPolicy(policy));
      if (mailbox !== own) await mailbox.commit(judgeAgain);
    }
  }
}
