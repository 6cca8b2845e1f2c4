import type { MailboxHandle } from "../delivery/handle.js";
import type { HeldMessage, Origin, OutboxRow } from "../delivery/operations.js";
import { type SendResult, type SentMessage, toCurrentResult } from "../delivery/outcome.js";
import { mailboxId } from "../mailbox/id.js";
import type { Draft } from "../mailbox/outbox.js";
import type { Policy } from "../mailbox/policy.js";
import { parseMachine } from "../mailbox/state.js";
import { type Address, AddressError } from "../registry/address.js";
import { anonymize } from "../registry/remote-peers.js";
import { hasPart, type Peer } from "../registry/roster.js";
import type { FileContent } from "../storage/copies.js";
import { NoAnswerError } from "../transport/link.js";
import { isTrusted } from "../transport/nats/settings.js";
import { Serial } from "../util/async.js";
import { errorText, ignore } from "../util/errors.js";
import { Ask, type Asker } from "./ask.js";
import { attachFiles, checkSources, readSources, sendAttached } from "./attach.js";
import { combineResults, fanOut } from "./broadcast.js";
import type { NatsBridge } from "./nats/bridge.js";
import type { MeshNode } from "./node.js";
import type { Options } from "./options.js";
import { checkRequest, newMessageId, type SendRequest } from "./send-request.js";
import { endWait } from "./wait-graph.js";

/** It has to fit a NATS server's default limit. */
const REMOTE_MESSAGE_BYTES = 512 * 1024;

/** Between a session and its child, this many asks or answers count as one hop. An endless exchange still ends. */
const TEAM_MESSAGES_PER_HOP = 10;

/** No message with the given id was sent, or is held. */
export class UnknownMessageError extends Error {
  override name = "UnknownMessageError";
}

type PeerRelation = Pick<Address, "peer" | "parent">;

interface Identity extends Asker {
  name(): string;
  project: string;
  /** Sessions that its terminal has moved on from. Their held and sent mail still concerns its user. */
  behind?(): MailboxHandle[];
  /** Further mailboxes through which mail may have come to it. */
  origins?(): MailboxHandle[];
  /** Messages in the chain that it is acting on. Without this, `replyTo` alone makes a chain. */
  hops?(): number;
  hasRemoteMail?(): boolean;
  /** Whether that peer is its own parent or child. */
  isParentOrChild?(other: PeerRelation): boolean;
}

export type Held = HeldMessage & { key: string };

type Placed = { outcome: Promise<SendResult> };

function toFailure(id: string, error: unknown): SendResult {
  const doubt = error instanceof NoAnswerError ? ` It may yet send this message as ${id}.` : "";
  return { id, status: "error", detail: errorText(error) + doubt };
}

/** What a session, a terminal or a client can do on the mesh. */
export class LocalPeer {
  private readonly bridge: NatsBridge | undefined;
  private readonly addressing = new Serial();
  private readonly lastSends = new Map<string, { mailbox: string; outcome: Promise<unknown> }>();
  private teamMessages = 0;

  constructor(
    private readonly identity: Identity,
    private readonly node: MeshNode,
    private readonly options: Options,
  ) {
    this.bridge = node.findBridge(options);
  }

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
      const { to, replyTo } = request;
      const isToGroup = replyTo === undefined && typeof to === "string" && to.trimStart().startsWith("@");
      const sources = request.files?.length ? checkSources(request.files) : undefined;
      const { outcome } = await this.addressing.run(async () => {
        const files = sources && (await readSources(sources));
        return isToGroup ? this.placeAll(id, request, files) : this.place(id, request, files);
      });
      const result = await outcome;
      // We made this id, so the duplicate is our own forwarded call, repeated after the mailbox's holder exited.
      if (result.status !== "duplicate" || request.id || result.results) return result;
      return { ...result, detail: undefined, ...toCurrentResult(await this.status(id)) };
    } catch (error) {
      return toFailure(id, error);
    }
  }

  /** Resolves when each send made so far has its place in the outbox, or has failed. */
  sendsPlaced(): Promise<void> {
    return this.addressing.run(async () => {});
  }

  async status(id: string): Promise<SentMessage> {
    const found = (await Promise.all(this.allHandles().map((handle) => handle.run("status", id)))).find(Boolean);
    if (found) return found;
    throw new UnknownMessageError(
      `"${this.name}" has sent no message ${JSON.stringify(id.slice(0, 130))}. Use the tracking id that the send gave.`,
    );
  }

  /** The latest sent messages, oldest first. */
  async outbox(latest: number): Promise<{ total: number; messages: OutboxRow[] }> {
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
  private async place(id: string, request: SendRequest, files?: FileContent[]): Promise<Placed> {
    const { draft, peer } = await this.buildDraft(id, request);
    const { maxMessageBytes: maxTextBytes } = this.options;
    const folder = files && (await attachFiles(draft, files, { from: this.id, paths: this.node.paths, maxTextBytes }));
    // A peer's two mailboxes have separate routes. To keep the order, wait for the last send to the other one.
    const last = this.lastSends.get(peer);
    if (last && last.mailbox !== draft.to) await last.outcome.catch(ignore("that send reports its own failure"));
    const { wait } = request;
    const ask = wait?.seconds ? await Ask.begin(draft, wait, this.identity, this.node, this.options) : undefined;
    if (ask?.isWaiting) draft.letter.waits = true;
    const own = this.identity.own();
    const sent = folder ? sendAttached(own, draft, folder) : own.run("send", draft);
    this.lastSends.set(peer, { mailbox: draft.to, outcome: sent });
    if (!own.mailbox) await sent.catch(ignore("the outcome below reports it"));
    return { outcome: ask ? ask.answer(sent) : sent };
  }

  private async placeAll(id: string, request: SendRequest, files?: FileContent[]): Promise<Placed> {
    const outcomes = [];
    const peers = await this.peersForModel(!/@all/i.test(request.to ?? ""));
    for (const [peer, partId] of fanOut(id, request, peers, this.identity.project)) {
      // A worker that has finished, or was stopped, is woken only by mail that names it.
      const isDone = peer.session?.worker && peer.state === "idle";
      const placed = this.place(
        partId,
        { ...request, to: peer.nameBox, wake: request.wake !== false && !isDone },
        files,
      );
      const to = { id: peer.id, name: peer.name };
      const outcome = placed.then((one) => one.outcome).catch((error: unknown) => toFailure(partId, error));
      outcomes.push(outcome.then((result) => ({ ...result, to })));
      await placed.catch(ignore("its outcome reports it"));
    }
    return { outcome: Promise.all(outcomes).then((results) => combineResults(id, results)) };
  }

  private async buildDraft(id: string, request: SendRequest): Promise<{ draft: Draft; peer: string }> {
    const { to, text, replyTo, wake = true, notify, byPerson, report } = request;
    if (request.toSelf) {
      const hops = Math.min(this.identity.hops?.() ?? 0, this.options.maxHops);
      const letter = { name: this.name, project: this.identity.project, text, wake, hops, kin: true };
      return { draft: { id, to: this.id, toName: this.name, letter }, peer: this.id };
    }
    const origin = replyTo === undefined ? undefined : await this.findOrigin(replyTo, to);
    const address = origin ?? (await this.findAddress(to));
    if (parseMachine(address.id)) checkRequest(request, REMOTE_MESSAGE_BYTES);
    if (replyTo && origin?.waits) {
      this.bridge?.waits.markAnswered(origin.id, replyTo);
      await endWait(this.node.paths, origin.id, replyTo);
    }
    const chain = byPerson ? 0 : (this.identity.hops?.() ?? origin?.hops ?? 0);
    const far = (!byPerson && this.identity.hasRemoteMail?.()) || undefined;
    const kin = this.identity.isParentOrChild?.(address) || undefined;
    const isTeamwork = kin && !report && Boolean(request.wait?.seconds || origin?.waits);
    const isFree = report || (isTeamwork && this.teamMessages++ % TEAM_MESSAGES_PER_HOP > 0);
    const hops = isFree ? Math.max(chain, 1) : chain + 1;
    const letter = { name: this.name, project: this.identity.project, text, replyTo, wake, hops, notify, kin, far };
    return { draft: { id, to: address.id, toName: address.name, letter }, peer: address.peer };
  }

  private findAddress(to: string | undefined): Promise<Address> {
    if (typeof to !== "string" || to.trim() === "")
      throw new AddressError("name the recipient, or the message that this replies to.");
    return this.node.addresses.findAnywhere(to, this.id, this.bridge, this.options.nats);
  }

  /** A reply goes to the mailbox that sent the message. `to` is needed only when two senders used the same id. */
  private async findOrigin(replyTo: string, to: string | undefined): Promise<Origin & PeerRelation> {
    const handles = new Set([...this.handles(), ...(this.identity.origins?.() ?? [])]);
    const all = (await Promise.all([...handles].map((handle) => handle.run("origins", replyTo)))).flat();
    const senders = [...new Map(all.map((origin) => [origin.id, origin])).values()];
    const named = senders.length > 1 && to ? (await this.findAddress(to)).id : undefined;
    const origin = senders.length === 1 ? senders[0] : senders.find(({ id, name }) => id === named || name === to);
    // No hops means that a person has accepted the message, and with it the name of its sender.
    const isShown = ({ id, hops }: Origin): boolean => hops === 0 || this.trusts(id);
    const formatName = (one: Origin): string => (isShown(one) ? one.name : `a peer@${parseMachine(one.id)}`);
    const formatLabel = (one: Origin): string => `"${formatName(one)}"${isShown(one) ? ` (${one.id})` : ""}`;
    if (!origin) {
      throw new AddressError(
        senders.length === 0
          ? `no message ${replyTo} has come here, so there is nothing to reply to. Check the id, or name the recipient instead.`
          : `${senders.map(formatLabel).join(" and ")} each sent a message ${replyTo}. Name the recipient as well.`,
      );
    }
    const address = await this.findAddress(origin.id).catch(async (error: unknown) => {
      if (!parseMachine(origin.id) && (await this.node.registry.read(origin.id))?.deleted) throw error;
    });
    return { ...origin, name: formatName(origin), peer: address?.peer ?? origin.id, parent: address?.parent };
  }
}
