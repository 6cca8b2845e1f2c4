import { EventEmitter, once } from "node:events";
import { sameName } from "../registry/names.js";
import { errorText } from "../storage/errors.js";
import type { Office } from "./office.js";
import { Seat } from "./seat.js";
import { Serial } from "./serial.js";
import type { Session } from "./session.js";

export interface Arrival {
  /** The name that the terminal was started with. */
  name?: string;
  /** The desk that it had before its connection broke. */
  desk?: string;
}

function hasMailAtHome(seat: Seat): boolean {
  return seat.terminal && !seat.focus && seat.mailboxes.some(({ state }) => state.ready.size > 0);
}

/** An office's terminals: their coming and going, and what each has on screen. */
export class Terminals {
  private readonly arrivals = new Serial();
  private readonly shown = new EventEmitter().setMaxListeners(0);

  constructor(private readonly office: Office) {}

  /** One at a time, or two that come back together could take each other's desks. */
  seat(arrival: Arrival): Promise<Seat> {
    return this.arrivals.run(() => this.office.resumed.then(() => this.findSeat(arrival)));
  }

  /** A server's first terminal gets its seat. In a service that seat is for headless sessions, and goes if it has none. */
  private async findSeat({ name, desk }: Arrival): Promise<Seat> {
    const { office } = this;
    const { host, options } = office;
    const seats = office.seats();
    const own = seats.find(({ terminal, focus }) => !terminal && !(focus && host.service));
    const renames = own && name && !options.name && !sameName(name, own.name) ? name : undefined;
    // An unused seat may have taken the desk of another terminal, with that one's mail.
    const fits = own && !host.service && (own.focus || (desk ? own.deskId === desk : !renames));
    if (own && !fits) await this.remove(own);
    const configured = seats.some((seat) => sameName(seat.name, options.name ?? "")) ? undefined : options.name;
    const seat = own && fits ? own : await Seat.open(office, { name: name ?? configured, desk, terminal: true });
    seat.terminal = true;
    if (seat !== own) seats.push(seat);
    else if (renames && !desk) await seat.rename(renames).catch((error: unknown) => host.report(errorText(error)));
    await seat.publish();
    return seat;
  }

  /** The terminal has closed. A server keeps one seat; a service keeps neither the seat nor its sessions. */
  async unseat(seat: Seat): Promise<void> {
    const { office } = this;
    const { service } = office.host;
    if (office.isClosing) return;
    seat.screen = undefined;
    if (!service && office.seats().length === 1) {
      seat.terminal = false;
      await seat.publish();
      return office.changed();
    }
    const sessions = [...seat.behind, ...(seat.focus ? [seat.focus] : [])];
    await (seat.focus ? seat.focus.whilePaused(() => this.remove(seat)) : this.remove(seat));
    for (const session of sessions) if (!office.seatOf(session)) service?.abandoned.add(session.info.id);
    this.dismissAbandoned();
  }

  /** Mail must start no turn that nobody sees. A turn that runs is left to end, and `ending` is one that just has. */
  dismissAbandoned(ending?: string): void {
    const abandoned = this.office.host.service?.abandoned;
    if (!abandoned?.size) return;
    for (const session of this.office.allSessions()) {
      const { id, parent = id } = session.info;
      if (abandoned.has(parent) && (id === ending || session.turn.activity === "idle")) this.office.dismiss(session);
    }
  }

  /** A terminal shows a session, or its home screen. A look at a child session leaves the name with its parent. */
  async show(seat: Seat, sessionId: string | undefined): Promise<void> {
    const { office } = this;
    const move = async (): Promise<void> => {
      const root = await this.rootOf(sessionId);
      if (root) office.host.service?.abandoned.delete(root);
      const session = root && (await office.admitted(root));
      await (session
        ? session.whilePaused(async () => {
            // A first prompt comes before its terminal's word, and has drawn a headless seat to itself.
            const drawn = office.seats().find((other) => !other.terminal && other.focus === session);
            await drawn?.turnBack();
            if (hasMailAtHome(seat)) session.turn.expectPrompt();
            await seat.turnTo((await session.endpoint.acquire()) ? session : undefined);
          })
        : seat.turnTo(undefined));
      seat.screen = root;
      office.changed();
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
    if (!this.office.seatOf(session) && this.office.seats().some(hasMailAtHome))
      await once(this.shown, session.info.id, { signal }).catch(() => {});
  }

  /** A new session's first prompt may be a terminal's, and then must not draw a service's headless name and mail. */
  async claimOn(sessionId: string, signal: AbortSignal): Promise<void> {
    const seats = this.office.seats();
    const isOpen = seats.some(({ terminal }) => !terminal) && seats.some(({ terminal, screen }) => terminal && !screen);
    if (isOpen && !this.office.find(sessionId)) await once(this.shown, sessionId, { signal }).catch(() => {});
  }

  /** The terminal will not open a session for the mail that it has now. */
  keepWaiting(seat: Seat): void {
    seat.declined = seat.freshMail?.key;
    this.office.changed();
  }

  /** Waits for the message in hand, if any. */
  private async remove(seat: Seat): Promise<void> {
    const seats = this.office.seats();
    if (seat.focus) await seat.focus.kick();
    if (seats.includes(seat)) seats.splice(seats.indexOf(seat), 1);
    await seat.close();
  }

  private async rootOf(sessionId: string | undefined): Promise<string | undefined> {
    const { office } = this;
    const info =
      sessionId === undefined ? undefined : (office.find(sessionId)?.info ?? (await office.host.describe(sessionId)));
    return info?.parent ? this.rootOf(info.parent) : info?.id;
  }
}
