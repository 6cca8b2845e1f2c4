/**
 * Who waits for whose reply on all machines. Each process publishes its own waits in the bucket, and hears the others'.
 * No lock spans machines, so two waits can close a ring at the same moment. The later of them then gives way.
 */
import { z } from "zod";
import { anyName, messageId, parseMachine } from "../../mailbox/frame.js";
import { hashedId, parsed, type RemotePeers } from "../../registry/remote-peers.js";
import { isTrusted } from "../../transport/nats/settings.js";
import { digest } from "../../util/ids.js";
import { type WaitEdge, wayBack } from "../wait-graph.js";

/** After the key of the process's heartbeat. */
export const WAITS_SUFFIX = "-waits";
const MAX_TEXT = 65_536;
const KEPT_ANSWERS = 32;

/** Ids and names are as the publishing machine writes them: bare for its own peers. */
const wait = z.object({ id: messageId, from: z.array(hashedId), to: hashedId, toName: anyName, since: z.number() });
/** `answered` has questions that this process has replied to. Their askers may not have heard of it yet. */
const record = z.object({ waits: z.array(wait), answered: z.array(z.string()) });
type Wait = z.infer<typeof wait>;

function qualify(idOrName: string, machine: string): string {
  return parseMachine(idOrName) ? idOrName : `${idOrName}@${machine}`;
}

function questionKey(asker: string, id: string, machine: string): string {
  return digest(16, qualify(asker, machine), id);
}

export class RemoteWaits {
  /** This process's waits, each with a check to run when there is news. */
  private readonly own = new Map<Wait, () => void>();
  private answered: [asker: string, id: string][] = [];
  /** Other processes' records, by `<machine>.<process>`. */
  private readonly records = new Map<string, z.infer<typeof record>>();

  constructor(
    private readonly remotePeers: Pick<RemotePeers, "home" | "isLive">,
    private readonly publish: () => void,
  ) {}

  get isWaiting(): boolean {
    return this.own.size > 0;
  }

  /** What to publish. */
  get text(): string {
    return JSON.stringify(this.ownRecord());
  }

  hear(process: string, text: string): void {
    const found = parsed(record, text, MAX_TEXT);
    if (found && found.waits.length + found.answered.length > 0) this.records.set(process, found);
    else this.records.delete(process);
  }

  /** Looks again for rings that this process's waits are part of. */
  recheck(): void {
    for (const check of this.own.values()) check();
  }

  markAnswered(asker: string, id: string): void {
    this.answered = [...this.answered.slice(1 - KEPT_ANSWERS), [asker, id]];
    this.publish();
  }

  /** The names of the others in a ring through another machine, if this wait would close one. */
  findRing(edge: WaitEdge, trust: readonly string[]): string[] | undefined {
    return this.ringAmong(edge, [...this.openWaits(trust).values()]);
  }

  /** Publishes a wait until the returned function is called. `onRing` is called if it has to give way. */
  add(id: string, edge: WaitEdge, trust: readonly string[], onRing: (names: string[]) => void): () => void {
    const mine = { id, ...edge, since: Date.now() };
    this.own.set(mine, () => {
      const open = this.openWaits(trust);
      const myKey = questionKey(edge.from[0] ?? "", id, this.remotePeers.home);
      // Every machine puts the waits in the same order, whatever its clock says, so only one of a ring gives way.
      const earlier = [...open].flatMap(([key, other]) =>
        other.since < mine.since || (other.since === mine.since && key < myKey) ? other : [],
      );
      const ring = open.has(myKey) && this.ringAmong(edge, earlier);
      if (ring) onRing(ring);
    });
    this.publish();
    this.recheck();
    return () => {
      this.own.delete(mine);
      this.publish();
    };
  }

  /** A ring within this machine is left to the wait files, which are never out of date. */
  private ringAmong(edge: WaitEdge, others: WaitEdge[]): string[] | undefined {
    const ring = wayBack(edge, edge.from, new Set(others));
    return ring?.some(parseMachine) ? ring : undefined;
  }

  private ownRecord(): z.infer<typeof record> {
    const answered = this.answered.map(([asker, id]) => questionKey(asker, id, this.remotePeers.home));
    return { waits: [...this.own.keys()], answered };
  }

  /** The unanswered waits of live processes by question, with ids and names as this machine writes them. */
  private openWaits(trust: readonly string[]): Map<string, Wait> {
    const { home } = this.remotePeers;
    const records = [...this.records].map(([process, found]) => ({
      ...found,
      machine: process.slice(0, process.indexOf(".")),
      isLive: this.remotePeers.isLive(process),
    }));
    records.push({ ...this.ownRecord(), machine: home, isLive: true });
    // A machine speaks only for its own peers: for the questions that they ask, and those that they answer.
    const answered = new Set(records.flatMap((one) => one.answered.map((key) => `${one.machine} ${key}`)));
    const open = new Map<string, Wait>();
    for (const { machine, waits } of records.filter(({ isLive }) => isLive)) {
      const localize = (idOrName: string): string => qualify(idOrName, machine).replace(new RegExp(`@${home}$`), "");
      for (const one of waits) {
        const key = questionKey(one.from[0] ?? "", one.id, machine);
        if (one.from.some(parseMachine) || answered.has(`${parseMachine(one.to) ?? machine} ${key}`)) continue;
        const [from, to] = [one.from.map(localize), localize(one.to)];
        const isNameShown = [...from, to].every((id) => isTrusted(id, trust));
        open.set(key, { ...one, from, to, toName: isNameShown ? localize(one.toName) : to });
      }
    }
    return open;
  }
}
