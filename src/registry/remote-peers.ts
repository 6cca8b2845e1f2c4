/** The peers that other machines have announced. The data is checked for shape, and otherwise not trusted. */

import { z } from "zod";
import { machineName } from "../mailbox/frame.js";
import { lazy } from "../util/lazy.js";
import { makePrintable, toOneLine } from "../util/text.js";
import { type Address, AddressError, NoSuchPeerError, resolveAddress } from "./address.js";
import { type Entry, entry } from "./entry.js";
import { sameName } from "./names.js";
import type { ScannedEntry } from "./registry.js";
import { buildRoster, type Peer } from "./roster.js";

const MAX_TEXT = 16_384;
const MISSED_BEATS = 3;
const TITLE_LENGTH = 200;
const DIRECTORY_LENGTH = 1024;

/** Every release makes its ids from a hash. An id of another form could carry text to a model. */
export const hashedId = lazy(() => z.string().regex(/^session-[0-9a-f]{12}(@[a-z0-9-]{1,32})?$/));

/** `process` is the heartbeat key of the process that has the mailbox open. */
const notice = lazy(() => z.object({ entry, process: z.string().optional() }));
const beat = lazy(() => z.object({ everyMs: z.number().positive() }));

/** Removes all text that the peer's machine chose. Its id serves as its name. */
export function anonymize(peer: Peer): Peer {
  return { ...peer, name: peer.id, directory: "", session: undefined };
}

/** Free text as one printable line, short enough for any server and any screen. */
function withPlainText(given: Entry): Entry {
  const { directory, session } = given;
  return {
    ...given,
    // It changes with every tool call, and its words stay on their machine.
    status: undefined,
    heldSince: undefined,
    directory: makePrintable(directory.slice(0, DIRECTORY_LENGTH)).replaceAll("\n", " "),
    session: session && { ...session, id: toOneLine(session.id), title: toOneLine(session.title, TITLE_LENGTH) },
  };
}

/** The part of an entry that is published. Counts and times are left out: they change with every message. */
export function buildNotice(given: Entry, process: string): string {
  const { host, limits, trust: _, ...rest } = withPlainText(given);
  const shown = {
    ...rest,
    queued: 0,
    held: 0,
    updatedAt: given.startedAt,
    mailLifeMs: undefined,
    limits: limits && {},
  };
  return JSON.stringify({ entry: shown, process: host && process });
}

/** Undefined for text that is too long or not of that shape. */
export function parseUntrusted<T>(shape: z.ZodType<T>, text: string, maxLength = MAX_TEXT): T | undefined {
  try {
    return text.length > maxLength ? undefined : shape.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

function resolveUntrusted(name: string, self: string, entries: readonly ScannedEntry[]): Address {
  try {
    const address = resolveAddress(name, self, entries);
    return sameName(address.name, name) ? address : { ...address, name: address.peer };
  } catch (error) {
    const count = error instanceof NoSuchPeerError ? "no peer" : "no single, existing peer";
    throw new AddressError(
      `${JSON.stringify(name.slice(0, 64))} matches ${count} of that machine. It is not in nats.trust, so its names are not shown here. Use an id from the list of peers.`,
    );
  }
}

export class RemotePeers {
  /** By `<machine>.<mailbox>`. */
  private readonly notices = new Map<string, z.infer<typeof notice>>();
  /** By `<machine>.<process>`: when it counts as gone. */
  private readonly beats = new Map<string, number>();
  /** A cache, cleared at each change. */
  private derived: { machines: Map<string, ScannedEntry[]>; addresses: Map<string, Address> } | undefined;

  constructor(
    /** This machine's name. */
    public home: string,
    private readonly staleMs: number,
  ) {}

  /** Records an announcement or heartbeat. `at` is by our clock. True if the list of peers may have changed. */
  receive(key: string, text: string, at: number): boolean {
    const [machine = "", name = ""] = key.split(".");
    if (!machineName.safeParse(machine).success) return false;
    const everyMs = name.startsWith("process-") && parseUntrusted(beat, text)?.everyMs;
    if (everyMs) {
      const wasLive = this.isLive(key);
      this.beats.set(key, at + Math.max(this.staleMs, MISSED_BEATS * everyMs));
      if (wasLive || machine === this.home) return false;
    } else {
      if (machine === this.home || !hashedId.safeParse(name).success) return false;
      const found = parseUntrusted(notice, text);
      if (found?.entry.id === name) this.notices.set(key, { ...found, entry: withPlainText(found.entry) });
      else if (!this.notices.delete(key)) return false;
    }
    this.derived = undefined;
    return true;
  }

  /** Forgets the heartbeats that have lapsed by `now`. True if there were any. */
  expireHeartbeats(now: number): boolean {
    const before = this.beats.size;
    for (const [key, until] of this.beats) if (until <= now) this.beats.delete(key);
    if (this.beats.size === before) return false;
    this.derived = undefined;
    return true;
  }

  forget(): void {
    this.notices.clear();
    this.derived = undefined;
  }

  /** The known peers, as the key and text that `receive` takes. */
  listKnown(): [string, string][] {
    return [...this.notices].map(([key, { entry }]) => [key, JSON.stringify({ entry })]);
  }

  isOnline(mailbox: string): boolean {
    const [id, machine] = mailbox.split("@");
    return this.isLive(`${machine}.${this.notices.get(`${machine}.${id}`)?.process}`);
  }

  peers(): Peer[] {
    return [...this.view().machines].flatMap(([machine, entries]) =>
      buildRoster(entries).map((peer) => ({
        ...peer,
        id: `${peer.id}@${machine}`,
        name: `${peer.name}@${machine}`,
        nameBox: `${peer.nameBox}@${machine}`,
        project: `${peer.project}@${machine}`,
        parts: [],
        machine,
      })),
    );
  }

  /**
   * `to` is `name@machine`, or a bare name that only one machine has. Throws `AddressError`.
   * Models read the result and the error, so neither has a name from outside `trust` that the caller did not give.
   */
  resolve(to: string, trust: readonly string[]): Address {
    const { addresses } = this.view();
    const key = `${trust} ${to}`;
    const address = addresses.get(key) ?? this.lookUp(to, trust);
    addresses.set(key, address);
    return address;
  }

  /** `process` is `<machine>.<process>`. */
  isLive(process: string): boolean {
    return (this.beats.get(process) ?? 0) > Date.now();
  }

  private lookUp(to: string, trust: readonly string[]): Address {
    const [name = "", wanted] = to.trim().split(/@(?=[^@]*$)/);
    const { machines } = this.view();
    const at = (machine: string): Address => {
      const resolve = trust.includes(machine) ? resolveAddress : resolveUntrusted;
      const { id, name: found, online, peer } = resolve(name, "", machines.get(machine) ?? []);
      return { id: `${id}@${machine}`, name: `${found}@${machine}`, peer: `${peer}@${machine}`, online };
    };
    if (wanted !== undefined) {
      if (machines.has(wanted.toLowerCase())) return at(wanted.toLowerCase());
      const known =
        machines.size > 0 ? `Known are ${[...machines.keys()].slice(0, 10).join(", ")}.` : "None has been seen yet.";
      throw new AddressError(`no other machine is called ${JSON.stringify(wanted.slice(0, 64))}. ${known}`);
    }
    const found = [...machines.keys()].flatMap((machine) => {
      try {
        return at(machine);
      } catch {
        // This machine has no single peer of that name.
        return [];
      }
    });
    const [only, ...more] = found.some(({ online }) => online) ? found.filter(({ online }) => online) : found;
    if (only && more.length === 0) return only;
    if (!only) throw new NoSuchPeerError(`no machine has a peer called ${JSON.stringify(name.slice(0, 64))}.`);
    const names = [only, ...more].slice(0, 10).map((one) => `"${one.name}"`);
    throw new AddressError(`${JSON.stringify(name)} is on several machines. Use one of ${names.join(", ")}.`);
  }

  private view(): NonNullable<RemotePeers["derived"]> {
    this.derived ??= { machines: this.groupByMachine(), addresses: new Map() };
    return this.derived;
  }

  private groupByMachine(): Map<string, ScannedEntry[]> {
    const machines = new Map<string, ScannedEntry[]>();
    for (const [key, { entry, process }] of this.notices) {
      const machine = key.slice(0, key.indexOf("."));
      const scanned = { entry, live: this.isLive(`${machine}.${process}`) };
      if (!machines.get(machine)?.push(scanned)) machines.set(machine, [scanned]);
    }
    return machines;
  }
}
