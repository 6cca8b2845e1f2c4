/**
 * Tracks who waits for whose reply on all machines. Each process publishes its waits in the bucket and reads the
 * others'. No lock spans machines, so two waits can form a cycle at the same moment. The later one then fails.
 */
import { z } from "zod";
import { anyName, messageId } from "../../mailbox/frame.js";
import { parseMachine } from "../../mailbox/state.js";
import { hashedId, parseUntrusted, type RemotePeers } from "../../registry/remote-peers.js";
import { isTrusted } from "../../transport/nats/settings.js";
import { digest } from "../../util/text.js";
import { findPathBack, type WaitEdge } from "../wait-graph.js";

/** Appended to the key of the process's heartbeat. */
export const WAITS_SUFFIX = "-waits";
const MAX_TEXT = 65_536;
const KEPT_ANSWERS = 32;

/** Ids and names are as the publishing machine writes them: bare for its own peers. */
const wait = z.object({ id: messageId, from: z.array(hashedId), to: hashedId, toName: anyName, since: z.number() });
/** `answered` lists questions that this process has replied to. The replies may not have arrived yet. */
const record = z.object({ waits: z.array(wait), answered: z.array(z.string()) });
type Wait = z.infer<typeof wait>;

function qualify(idOrName: string, machine: string): string {
  return parseMachine(idOrName) ? idOrName : `${idOrName}@${machine}`;
}

function toQuestionKey(asker: string, id: string, machine: string): string {
  return digest(16, qualify(asker, machine), id);
}

export class RemoteWaits {
  /** This process's waits, each with a check to run after a change. */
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
    return JSON.stringify(this.buildOwnRecord());
  }

  receive(process: string, text: string): void {
    const found = parseUntrusted(record, text, MAX_TEXT);
    if (found && found.waits.length + found.answered.length > 0) this.records.set(process, found);
    else this.records.delete(process);
  }

  /** Checks again for cycles that include this process's waits. */
  recheck(): void {
    for (const check of this.own.values()) check();
  }

  markAnswered(asker: string, id: string): void {
    this.answered = [...this.answered.slice(1 - KEPT_ANSWERS), [asker, id]];
    this.publish();
  }

  /** If this wait would close a cycle through another machine, the names of the other peers in it. */
  findRing(edge: WaitEdge, trust: readonly string[]): string[] | undefined {
    return this.findCycleAmong(edge, [...this.listOpenWaits(trust).values()]);
  }

  /** Publishes a wait until the returned function is called. `onCycle` is called if the wait must fail. */
  add(id: string, edge: WaitEdge, trust: readonly string[], onCycle: (names: string[]) => void): () => void {
    const mine = { id, ...edge, since: Date.now() };
    this.own.set(mine, () => {
      const open = this.listOpenWaits(trust);
      const myKey = toQuestionKey(edge.from[0] ?? "", id, this.remotePeers.home);
      // Every machine sorts the waits the same way, whatever its clock says, so only one wait of a cycle fails.
      const earlier = [...open].flatMap(([key, other]) =>
        other.since < mine.since || (other.since === mine.since && key < myKey) ? other : [],
      );
      const cycle = open.has(myKey) && this.findCycleAmong(edge, earlier);
      if (cycle) onCycle(cycle);
    });
    this.publish();
    this.recheck();
    return () => {
      this.own.delete(mine);
      this.publish();
    };
  }

  /** A cycle within this machine is left to the wait files, which are never out of date. */
  private findCycleAmong(edge: WaitEdge, others: WaitEdge[]): string[] | undefined {
    const cycle = findPathBack(edge, edge.from, new Set(others));
    return cycle?.some(parseMachine) ? cycle : undefined;
  }

  private buildOwnRecord(): z.infer<typeof record> {
    const answered = this.answered.map(([asker, id]) => toQuestionKey(asker, id, this.remotePeers.home));
    return { waits: [...this.own.keys()], answered };
  }

  /** The unanswered waits of live processes by question, with ids and names as this machine writes them. */
  private listOpenWaits(trust: readonly string[]): Map<string, Wait> {
    const { home } = this.remotePeers;
    const records = [...this.records].map(([process, found]) => ({
      ...found,
      machine: process.slice(0, process.indexOf(".")),
      isLive: this.remotePeers.isLive(process),
    }));
    records.push({ ...this.buildOwnRecord(), machine: home, isLive: true });
    // A machine is believed only about its own peers: the questions that they ask and those that they answer.
    const answered = new Set(records.flatMap((one) => one.answered.map((key) => `${one.machine} ${key}`)));
    const open = new Map<string, Wait>();
    for (const { machine, waits } of records.filter(({ isLive }) => isLive)) {
      const localize = (idOrName: string): string => qualify(idOrName, machine).replace(new RegExp(`@${home}$`), "");
      for (const one of waits) {
        const key = toQuestionKey(one.from[0] ?? "", one.id, machine);
        if (one.from.some(parseMachine) || answered.has(`${parseMachine(one.to) ?? machine} ${key}`)) continue;
        const [from, to] = [one.from.map(localize), localize(one.to)];
        const isNameShown = [...from, to].every((id) => isTrusted(id, trust));
        open.set(key, { ...one, from, to, toName: isNameShown ? localize(one.toName) : to });
      }
    }
    return open;
  }
}
