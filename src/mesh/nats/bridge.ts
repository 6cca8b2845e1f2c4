import { join } from "node:path";
import { z } from "zod";
import { DAY_MS } from "../../delivery/gc.js";
import type { Mailbox } from "../../delivery/mailbox.js";
import type { BridgePort } from "../../delivery/ports.js";
import { type Frame, type Mail, machineName } from "../../mailbox/frame.js";
import type { Entry } from "../../registry/entry.js";
import { buildNotice, parseUntrusted, RemotePeers } from "../../registry/remote-peers.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { Paths } from "../../storage/paths.js";
import { NatsSession } from "../../transport/nats/session.js";
import {
  describeDeniedAcks,
  describeFileProblem,
  describeNatsProblem,
  isDenied,
  isRefusal,
  type NatsSettings,
} from "../../transport/nats/settings.js";
import { backOff, Coalesced, pause, waitAtMost } from "../../util/async.js";
import { errorText, ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import type { Options } from "../options.js";
import { deleteFiles, downloadFiles, uploadFiles } from "./files.js";
import { packFrames, unpackFrames } from "./frames.js";
import { rememberMachineName } from "./machine-name.js";
import { RemoteWaits, WAITS_SUFFIX } from "./remote-waits.js";

const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 5000;
const WAIT_MS = 3000;
const SAVE_DELAY_MS = 1000;
const ECHO_MS = 10_000;
const pairs = z.array(z.tuple([z.string(), z.string()]));

/** A mailbox that is open here and takes mail from other machines. */
type Recipient = Pick<Mailbox, "takeFromBridge" | "resumeSending">;

/** Connects this process to other machines. It keeps a connection open, and repeats its setup after each break. */
export class NatsBridge implements BridgePort {
  readonly remotePeers: RemotePeers;
  readonly waits: RemoteWaits;
  /** This machine's name, once a remembered one has been read. Never rejects. */
  readonly machine: Promise<string>;
  readonly listeners = new Set<() => void>();
  private readonly process = `process-${nonce()}`;
  private readonly recipients = new Map<string, { recipient: Recipient; stop?: Promise<(() => void) | undefined> }>();
  private readonly notices = new Map<string, string>();
  private readonly unpublished = new Set<string>();
  private readonly announcing = new Coalesced(() => this.announcePending());
  private readonly saving = new Coalesced(() =>
    pause(SAVE_DELAY_MS).then(() => (this.closed ? undefined : this.saveCache())),
  );
  private readonly echoes = new Map<string, () => void>();
  private readonly file: string;
  private readonly firstTry: Promise<void>;
  private natsSession: NatsSession | undefined;
  private nodes: string[] = [];
  private hasReportedFailure = false;
  private hasReportedAcks = false;
  /** How far our clock is ahead of the server's. */
  private skew = 0;
  private announcedAllAt = 0;
  private badFrames = 0;
  private closed = false;

  constructor(
    private settings: NatsSettings,
    private readonly options: Pick<Options, "heartbeatMs" | "staleMs" | "storageDir">,
    private readonly report: (problem: string) => void,
  ) {
    this.remotePeers = new RemotePeers(settings.machine, options.staleMs);
    // The cache of remote peers. Earlier releases use the same file name.
    this.file = join(options.storageDir, "abroad.json");
    this.waits = new RemoteWaits(this.remotePeers, () => this.queue(this.process + WAITS_SUFFIX, this.waits.text));
    this.machine = this.adoptMachineName();
    const recalled = this.machine.then(() => this.loadCache());
    this.firstTry = new Promise((tried) => void recalled.then(() => this.stayConnected(tried)));
  }

  /** Resolves once the first try to connect has ended, or soon. */
  ready(): Promise<void> {
    return waitAtMost(WAIT_MS, this.firstTry);
  }

  isOnline(mailbox: string): boolean {
    return this.remotePeers.isOnline(mailbox);
  }

  async publish(to: string, frames: readonly Frame[]): Promise<void> {
    const natsSession = await this.requireSession();
    const [mailbox = "", machine = ""] = to.split("@");
    const batches = packFrames(frames, natsSession.maxBytes);
    for (const frame of frames) {
      if (frame.kind === "mail" && frame.attached)
        await uploadFiles(natsSession, frame, this.settings.machine, new Paths(this.options.storageDir));
    }
    try {
      for (const batch of batches) await natsSession.publish(machine, mailbox, batch);
    } catch (error) {
      if (isRefusal(error))
        this.report(`NATS does not take mail for machine "${machine}" (${errorText(error)}). It waits in the outbox.`);
      throw error;
    }
  }

  async fetchFiles(mail: Mail): Promise<Buffer | undefined> {
    try {
      return await downloadFiles(await this.requireSession(), mail, this.settings.machine);
    } catch (error) {
      if (!isDenied(errorText(error))) throw error;
      this.report(`${describeFileProblem(error)}. Until then, mail with files is refused.`);
      return undefined;
    }
  }

  async discardFiles(mail: Mail): Promise<void> {
    await deleteFiles(await this.requireSession(), mail, this.settings.machine);
  }

  /** Starts passing remote mail to a mailbox. Returns a function that stops it. */
  admit(id: string, recipient: Recipient): () => Promise<void> {
    this.recipients.set(id, { recipient });
    if (this.natsSession) this.consume(id, this.natsSession);
    return async () => {
      const stop = this.recipients.get(id)?.stop;
      this.recipients.delete(id);
      (await stop)?.();
    };
  }

  announce(entry: Entry): void {
    this.queue(entry.id, buildNotice(entry, this.process));
  }

  /** Sends the heartbeat. If it does not come back, the connection only seems to work and is closed. */
  beat(): void {
    const { natsSession } = this;
    if (this.remotePeers.expireHeartbeats(Date.now())) this.onChange();
    if (!natsSession || (this.recipients.size === 0 && !this.waits.isWaiting)) return;
    this.echo(natsSession).catch(() => natsSession.close());
    if (Date.now() - this.announcedAllAt > DAY_MS) this.announceAll();
  }

  async close(): Promise<void> {
    if (this.unpublished.size > 0) await this.ready();
    await waitAtMost(WAIT_MS, this.announcing.request());
    this.closed = true;
    await this.saveCache();
    await this.natsSession?.close();
  }

  private async requireSession(): Promise<NatsSession> {
    if (!this.natsSession) await this.ready();
    if (!this.natsSession) throw new Error("the NATS server cannot be reached");
    return this.natsSession;
  }

  private queue(key: string, text: string): void {
    if (this.notices.get(key) === text) return;
    this.notices.set(key, text);
    this.unpublished.add(key);
    void this.announcing.request();
  }

  private async adoptMachineName(): Promise<string> {
    try {
      this.settings = { ...this.settings, machine: await rememberMachineName(this.settings) };
    } catch (error) {
      this.report(`this machine's name cannot be remembered (${errorText(error)}). Set the option "nats.machine".`);
    }
    this.remotePeers.home = this.settings.machine;
    return this.settings.machine;
  }

  private async stayConnected(tried: () => void): Promise<void> {
    for (let attempt = 0; !this.closed; attempt++) {
      let natsSession: NatsSession | undefined;
      try {
        natsSession = await NatsSession.open(this.settings, this.nodes);
        if (!this.closed) await this.setUp(natsSession);
        tried();
        attempt = 0;
        if (!this.closed) await natsSession.closed();
      } catch (error) {
        if (!this.hasReportedFailure && !this.closed) this.report(describeNatsProblem(this.settings, error).join(" "));
        this.hasReportedFailure = true;
      }
      this.natsSession = undefined;
      await natsSession?.close();
      if (this.remotePeers.expireHeartbeats(Number.POSITIVE_INFINITY)) this.onChange();
      tried();
      await pause(backOff(attempt, FIRST_RETRY_MS, LAST_RETRY_MS) * (0.5 + Math.random()));
    }
  }

  private async setUp(natsSession: NatsSession): Promise<void> {
    this.nodes = natsSession.nodes;
    void natsSession.watchDeniedAcks((error) => {
      if (!this.hasReportedAcks) this.report(describeDeniedAcks(this.settings, error));
      this.hasReportedAcks = true;
    });
    // Until our own heartbeat comes back, the server's clock is unknown and stored values are still arriving.
    let stored: [string, string, number][] | undefined = [];
    const own = `${this.settings.machine}.${this.process}`;
    await natsSession.watch((key, text, at) => {
      if (key === own && this.echoes.has(text)) {
        this.skew = Date.now() - at;
        this.echoes.get(text)?.();
      } else if (key.endsWith(WAITS_SUFFIX)) {
        if (key !== own + WAITS_SUFFIX) this.waits.receive(key.slice(0, -WAITS_SUFFIX.length), text);
        this.waits.recheck();
      } else if (stored) stored.push([key, text, at]);
      else if (this.remotePeers.receive(key, text, at + this.skew)) this.onChange();
    });
    await this.echo(natsSession);
    this.remotePeers.forget();
    for (const [key, text, at] of stored) this.remotePeers.receive(key, text, at + this.skew);
    stored = undefined;
    this.natsSession = natsSession;
    this.hasReportedFailure = false;
    this.announceAll();
    for (const id of this.recipients.keys()) this.consume(id, natsSession);
    for (const { recipient } of this.recipients.values()) recipient.resumeSending();
    this.onChange();
  }

  private async echo(natsSession: NatsSession): Promise<void> {
    const text = JSON.stringify({ everyMs: this.options.heartbeatMs, nonce: nonce() });
    const heard = new Promise<void>((resolve) => this.echoes.set(text, resolve)).then(() => this.echoes.delete(text));
    try {
      await natsSession.announce(this.process, text);
      await waitAtMost(ECHO_MS, heard);
      if (this.echoes.has(text)) throw new Error("what was written to its bucket did not come back");
    } finally {
      this.echoes.delete(text);
    }
  }

  private consume(id: string, natsSession: NatsSession): void {
    const registered = this.recipients.get(id);
    if (!registered) return;
    registered.stop = natsSession
      .consume(id, async (machine, bytes) => {
        const frames = unpackFrames(bytes, machine, id);
        if (!frames) this.countBadFrame(machine);
        return !frames || registered.recipient.takeFromBridge(frames);
      })
      .catch((error: unknown) => this.dropConnection(natsSession, error));
  }

  private dropConnection(natsSession: NatsSession, error: unknown): undefined {
    if (this.natsSession === natsSession && !this.closed && isRefusal(error))
      this.report(describeNatsProblem(this.settings, error).join(" "));
    void natsSession.close();
    return undefined;
  }

  private countBadFrame(machine: string): void {
    this.badFrames += 1;
    if (!/^10*$/.test(String(this.badFrames))) return;
    const sender = machineName.safeParse(machine).success ? `"${machine}"` : "with an invalid name";
    this.report(
      `bad frames from the network, dropped so far: ${this.badFrames}. The latest came from machine ${sender}.`,
    );
  }

  private announceAll(): void {
    this.announcedAllAt = Date.now();
    for (const id of this.notices.keys()) this.unpublished.add(id);
    void this.announcing.request();
  }

  private async announcePending(): Promise<void> {
    const { natsSession } = this;
    if (!natsSession) return;
    const announced = [...this.unpublished].map(async (id) => {
      const text = this.notices.get(id) ?? "";
      await natsSession.announce(id, text);
      if (this.notices.get(id) !== text) return;
      this.unpublished.delete(id);
      // Another process may open the mailbox next, and we must not overwrite its announcement.
      if (!this.recipients.has(id) && !id.endsWith(WAITS_SUFFIX)) this.notices.delete(id);
    });
    await Promise.all(announced).catch((error: unknown) => this.dropConnection(natsSession, error));
  }

  private onChange(): void {
    this.waits.recheck();
    this.saving.request().catch(ignore("the file is only a cache"));
    for (const listener of this.listeners) listener();
  }

  /** Loads the cached remote peers, so that mail can be addressed to them while the server is down. */
  private async loadCache(): Promise<void> {
    const bytes = await disk.read(this.file).catch(ignore("the file is only a cache, and may be missing or damaged"));
    const known = parseUntrusted(pairs, String(bytes), Number.POSITIVE_INFINITY) ?? [];
    for (const [key, text] of known) this.remotePeers.receive(key, text, 0);
  }

  private async saveCache(): Promise<void> {
    if (this.announcedAllAt === 0) return;
    const text = JSON.stringify(this.remotePeers.listKnown());
    await writeAtomic(this.file, text, { sync: false }).catch(ignore("the file is only a cache"));
  }
}
