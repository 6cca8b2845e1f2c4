import type { MailboxHandle } from "../delivery/handle.js";
import type { HeldMessage, Origin } from "../delivery/operations.js";
import { type SendResult, type SentMessage, toCurrentResult } from "../delivery/outcome.js";
import { parseMachine } from "../mailbox/frame.js";
import type { Draft } from "../mailbox/outbox.js";
import type { Policy } from "../mailbox/policy.js";
import { type Address, AddressError } from "../registry/address.js";
import { anonymize } from "../registry/remote-peers.js";
import { hasPart, type Peer } from "../registry/roster.js";
import { NoAnswerError } from "../transport/link.js";
import { isTrusted } from "../transport/nats/settings.js";
import { Serial } from "../util/async.js";
import { errorText } from "../util/errors.js";
import { mailboxId, newMessageId } from "../util/ids.js";
import { addressAnywhere } from "./address-book.js";
import { Ask, type Asker } from "./ask.js";
import { fanOut, groupResult, isToGroup } from "./broadcast.js";
import type { MeshNode } from "./node.js";
import type { Options } from "./options.js";
import { checkRequest, type SendRequest } from "./send-request.js";
import { endWait } from "./wait-graph.js";

/** It has to fit a NATS server's default limit. */
const REMOTE_MESSAGE_BYTES = 512 * 1024;

type Kinship = Pick<Address, "peer" | "parent">;

interface Identity extends Asker {
  name(): string;
  project: string;
  /** The mailbox that it sends from. */
  own(): MailboxHandle;
  /** The desks whose mail it also reads. */
  nameMailboxes(): MailboxHandle[];
  /** Sessions that its terminal has moved on from. Their held and sent mail still concerns its user. */
  behind?(): MailboxHandle[];
  /** Further mailboxes through which mail may have come to it. */
  origins?(): MailboxHandle[];
  /** Messages in the chain that it is acting on. Without this, `replyTo` alone makes a chain. */
  hops?(): number;
  hasRemoteMail?(): boolean;
  /** Whether that peer is its own parent or child. */
  isParentOrChild?(other: Kinship): boolean;
}

export type Held = HeldMessage & { key: string };

interface Placed {
  outcome: Promise<SendResult>;
}

function failureOf(id: string, error: unknown): SendResult {
  const doubt = error instanceof NoAnswerError ? ` It may yet send this message as ${id}.` : "";
  return { id, status: "error", detail: errorText(error) + doubt };
}

/** What a session, a terminal or a client can do on the mesh. */
export class LocalPeer {
  private readonly addressing = new Serial();
  private readonly lastSends = new Map<string, { mailbox: string; outcome: Promise<unknown> }>();

  constructor(
    private readonly identity: Identity,
    private readonly node: MeshNode,
    private readonly options: Options,
  ) {}

  get id(): string {
    return this.identity.own().id;
  }

  get name(): string {
    return this.identity.name();
  }

  get project(): string {
    return this.identity.project;
  }

  /** The others, offline ones too. */
  async peers(localOnly = false): Promise<Peer[]> {
    return (await this.node.roster(localOnly ? {} : this.options)).filter((peer) => !hasPart(peer, this.id));
  }

  /** The same, without the names, directories and titles of machines that are not trusted. */
  async peersForModel(localOnly = false): Promise<Peer[]> {
    return (await this.peers(localOnly)).map((peer) => (this.trusts(peer.id) ? peer : anonymize(peer)));
  }

  findLiveName(sessionId: string): Promise<string | undefined> {
    return this.node.registry.findLiveName(mailboxId("session", sessionId));
  }

  /** Never rejects. Sends keep the order of their calls, whether or not each is awaited. */
  async send(request: SendRequest): Promise<SendResult> {
    const id = request.id ?? newMessageId();
    try {
      checkRequest(request, this.options.maxMessageBytes);
      const { outcome } = await this.addressing.run(() =>
        isToGroup(request) ? this.placeAll(id, request) : this.place(id, request),
      );
      const result = await outcome;
      // Nobody else knows an id that we made: the duplicate is our own forward, repeated after its holder went.
      if (result.status !== "duplicate" || request.id || result.results) return result;
      return { ...result, detail: undefined, ...toCurrentResult(await this.status(id)) };
    } catch (error) {
      return failureOf(id, error);
    }
  }

  /** Resolves when each send made so far has its place in the outbox, or has failed. */
  sendsPlaced(): Promise<void> {
    return this.addressing.run(async () => {});
  }

  async status(id: string): Promise<SentMessage> {
    const found = (await Promise.all(this.allHandles().map((handle) => handle.run("status", id)))).find(Boolean);
    if (found) return found;
    throw new Error(
      `"${this.name}" has sent no message ${JSON.stringify(id.slice(0, 130))}. Use the tracking id that the send gave.`,
    );
  }

  /** The latest sent messages, oldest first. */
  async outbox(latest: number): Promise<{ total: number; messages: SentMessage[] }> {
    const boxes = await Promise.all(this.allHandles().map((handle) => handle.run("outbox", latest)));
    const messages = boxes.flatMap((box) => box.messages).sort((a, b) => a.sentAt - b.sentAt);
    return { total: boxes.reduce((sum, box) => sum + box.total, 0), messages: messages.slice(-latest) };
  }

  async held(): Promise<Held[]> {
    const lists = await Promise.all(this.allHandles().map((handle) => handle.run("held", null)));
    return lists.flat().sort((a, b) => a.expiresAt - b.expiresAt);
  }

  /** Gives those of the messages that were still held. */
  async decide(accept: boolean, messages: readonly Held[]): Promise<Held[]> {
    const keys = messages.map((message) => message.key);
    const decided = (
      await Promise.all(this.allHandles().map((handle) => handle.run("decide", { accept, keys })))
    ).flat();
    return messages.filter((message) => decided.includes(message.key));
  }

  policy(): Promise<Policy> {
    return this.identity.own().run("policy", null);
  }

  async setPolicy(policy: Policy): Promise<void> {
    await Promise.all(this.handles().map((handle) => handle.run("setPolicy", policy).then(() => handle.publish())));
  }

  private trusts(id: string): boolean {
    return isTrusted(id, this.options.nats?.trust);
  }

  private allHandles(): MailboxHandle[] {
    return [...this.handles(), ...(this.identity.behind?.() ?? [])];
  }

  private handles(): MailboxHandle[] {
    return [...new Set([this.identity.own(), ...this.identity.nameMailboxes()])];
  }

  /** Resolves once the message has its place in the order. */
  private async place(id: string, request: SendRequest): Promise<Placed> {
    const { draft, peer } = await this.draft(id, request);
    // A peer's two mailboxes have a way each, and only the outcome of the last send keeps the next one behind it.
    const last = this.lastSends.get(peer);
    if (last && last.mailbox !== draft.to) await last.outcome.catch(() => {});
    const { wait } = request;
    const ask = wait?.seconds ? await Ask.begin(draft, wait, this.identity, this.node, this.options) : undefined;
    if (ask?.isWaiting) draft.letter.waits = true;
    const own = this.identity.own();
    const sent = own.run("send", draft);
    this.lastSends.set(peer, { mailbox: draft.to, outcome: sent });
    if (!own.mailbox) await sent.catch(() => {});
    return { outcome: ask ? ask.answer(sent) : sent };
  }

  private async placeAll(id: string, request: SendRequest): Promise<Placed> {
    const outcomes = [];
    for (const [peer, partId] of fanOut(
      id,
      request,
      await this.peersForModel(!/@all/i.test(request.to ?? "")),
      this.identity.project,
    )) {
      // A worker that has finished, or was stopped, is set going only by mail to itself.
      const isDone = peer.session?.worker && peer.state === "idle";
      const placed = this.place(partId, { ...request, to: peer.nameBox, wake: request.wake !== false && !isDone });
      const to = { id: peer.id, name: peer.name };
      const outcome = placed.then((one) => one.outcome).catch((error: unknown) => failureOf(partId, error));
      outcomes.push(outcome.then((result) => ({ ...result, to })));
      await placed.catch(() => {});
    }
    return { outcome: Promise.all(outcomes).then((results) => groupResult(id, results)) };
  }

  private async draft(id: string, request: SendRequest): Promise<{ draft: Draft; peer: string }> {
    const { to, text, replyTo, wake = true, notify, byPerson, report } = request;
    if (request.toSelf) {
      const hops = Math.min(this.identity.hops?.() ?? 0, this.options.maxHops);
      const letter = { name: this.name, project: this.identity.project, text, wake, hops, kin: true };
      return { draft: { id, to: this.id, toName: this.name, letter }, peer: this.id };
    }
    const origin = replyTo === undefined ? undefined : await this.originOf(replyTo, to);
    const address = origin ?? (await this.addressOf(to));
    if (parseMachine(address.id)) checkRequest(request, REMOTE_MESSAGE_BYTES);
    if (replyTo && origin?.waits) {
      this.node.findBridge(this.options)?.waits.markAnswered(origin.id, replyTo);
      await endWait(this.node.paths, origin.id, replyTo);
    }
    const chain = byPerson ? 0 : (this.identity.hops?.() ?? origin?.hops ?? 0);
    const hops = report ? Math.max(chain, 1) : chain + 1;
    const far = (!byPerson && this.identity.hasRemoteMail?.()) || undefined;
    const kin = this.identity.isParentOrChild?.(address) || undefined;
    const letter = { name: this.name, project: this.identity.project, text, replyTo, wake, hops, notify, kin, far };
    return { draft: { id, to: address.id, toName: address.name, letter }, peer: address.peer };
  }

  private addressOf(to: string | undefined): Promise<Address> {
    if (typeof to !== "string" || to.trim() === "")
      throw new AddressError("name the recipient, or the message that this replies to.");
    return addressAnywhere(to, this.id, this.node, this.options);
  }

  /** A reply goes to the very sender. `to` only settles which, when two used the same id. */
  private async originOf(replyTo: string, to: string | undefined): Promise<Origin & Kinship> {
    const handles = new Set([...this.handles(), ...(this.identity.origins?.() ?? [])]);
    const all = (await Promise.all([...handles].map((handle) => handle.run("origins", replyTo)))).flat();
    const senders = [...new Map(all.map((origin) => [origin.id, origin])).values()];
    const named = senders.length > 1 && to ? (await this.addressOf(to)).id : undefined;
    const origin = senders.length === 1 ? senders[0] : senders.find(({ id, name }) => id === named || name === to);
    // No hops means that a person has accepted the message, and with it the name of its sender.
    const isShown = ({ id, hops }: Origin): boolean => hops === 0 || this.trusts(id);
    const nameOf = (one: Origin): string => (isShown(one) ? one.name : `a peer@${parseMachine(one.id)}`);
    const labelOf = (one: Origin): string => `"${nameOf(one)}"${isShown(one) ? ` (${one.id})` : ""}`;
    if (!origin) {
      throw new AddressError(
        senders.length === 0
          ? `no message ${replyTo} has come here, so there is nothing to reply to. Check the id, or name the recipient instead.`
          : `${senders.map(labelOf).join(" and ")} each sent a message ${replyTo}. Name the recipient as well.`,
      );
    }
    const address = await this.addressOf(origin.id).catch(async (error: unknown) => {
      if (!parseMachine(origin.id) && (await this.node.registry.read(origin.id))?.deleted) throw error;
    });
    return { ...origin, name: nameOf(origin), peer: address?.peer ?? origin.id, parent: address?.parent };
  }
}
