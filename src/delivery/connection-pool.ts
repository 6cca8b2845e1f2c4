import type { Socket } from "node:net";
import type { Frame } from "../mailbox/frame.js";
import { getHostProcess } from "../registry/entry.js";
import type { Registry } from "../registry/registry.js";
import { isDead, type Owner } from "../storage/owner.js";
import { Link, type LinkHandlers } from "../transport/link.js";
import { ignore, succeeds } from "../util/errors.js";
import type { Absence, Channel, Network } from "./ports.js";

export const ANSWER_MS = 1000;

/** Something in this process that others reach by its id. */
export interface CallTarget {
  receive?(frame: Frame): void;
  /** Mail may lie in its drop folder, and its registry entry may be missing or out of date. Must not throw. */
  refresh?(): void;
  /** Undefined means that it is closing, and the caller should look elsewhere. */
  answer(method: string, args: unknown, link: Link): Promise<unknown>;
}

/** Calls a target in the process behind `link`. Undefined when it is not there. */
export async function callTarget(
  link: Link,
  to: string,
  method: string,
  args: unknown,
  timeoutMs: number,
): Promise<{ value?: unknown } | undefined> {
  const answer = await link.call(method, { to, args }, timeoutMs);
  return typeof answer === "object" && answer !== null ? answer : undefined;
}

/** A process's connections: one to each process that it talks to, and those that others opened. */
export class ConnectionPool implements Network {
  private readonly outgoing = new Map<string, Link>();
  private readonly all = new Set<Link>();

  /** `onStale` is called whenever a mailbox may no longer be where it was. */
  constructor(
    private readonly registry: Registry,
    private readonly handlers: LinkHandlers,
    private readonly onStale: () => void,
  ) {}

  admit(socket: Socket): void {
    this.keep(new Link(socket, this.handlers));
  }

  linkTo(socket: string): Link {
    const existing = this.outgoing.get(socket);
    if (existing) return existing;
    const link = this.keep(Link.to(socket, this.handlers));
    this.outgoing.set(socket, link);
    link.watch(undefined, () => this.outgoing.delete(socket));
    return link;
  }

  /** A link to the live process that the registry names for a mailbox. */
  async findHolder(mailbox: string): Promise<{ link: Link; owner: Owner } | undefined> {
    const entry = await this.registry.read(mailbox);
    const owner = entry && getHostProcess(entry);
    if (!owner?.socket || (await isDead(owner))) return undefined;
    return { link: this.linkTo(owner.socket), owner };
  }

  answers(socket: string): Promise<boolean> {
    return succeeds(this.linkTo(socket).call("ping", null, ANSWER_MS));
  }

  async dial(mailbox: string, onLost: () => void): Promise<Channel | Absence> {
    const link = (await this.findHolder(mailbox))?.link;
    const isThere = await link?.call("dial", mailbox, ANSWER_MS).catch(ignore("no answer is handled below"));
    if (link && isThere === true) return { send: link.send.bind(link), disconnect: link.watch(mailbox, onLost) };
    this.onStale();
    return link && !link.isClosed && isThere === undefined ? "not answering" : "offline";
  }

  /** Tells everyone that a mailbox is no longer open here. */
  announceLeft(mailbox: string): void {
    for (const link of this.all) link.send([{ kind: "left", mailbox }]);
  }

  close(): void {
    for (const link of this.all) link.close();
  }

  private keep(link: Link): Link {
    this.all.add(link);
    link.watch(undefined, () => {
      this.all.delete(link);
      this.onStale();
    });
    return link;
  }
}
