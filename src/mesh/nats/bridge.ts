import { join } from "node:path";
import { z } from "zod";
import { DAY_MS } from "../../delivery/gc.js";
import type { BridgePort } from "../../delivery/ports.js";
import { type Frame, machineName } from "../../mailbox/frame.js";
import type { Entry } from "../../registry/entry.js";
import { buildNotice, RemotePeers } from "../../registry/remote-peers.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import { deniedAcksProblem, isRefusal, type NatsSettings, natsProblem } from "../../transport/nats/settings.js";
import { NatsSession } from "../../transport/nats/uplink.js";
import { Coalesced, pause, waitAtMost } from "../../util/async.js";
import { errorText } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import type { Options } from "../options.js";
import { packFrames, unpackFrames, withPlainText } from "./frames.js";
import { rememberMachineName } from "./machine-name.js";
import { RemoteWaits, WAITS_SUFFIX } from "./remote-waits.js";

const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 5000;
const WAIT_MS = 3000;
const REMEMBER_MS = 1000;
const ECHO_MS = 10_000;
const pairs = z.array(z.tuple([z.string(), z.string()]));

/** A mailbox that is open here and takes mail from other machines. */
interface Resident {
  /** True once the frames are on disk. Must not reject. */
  takeFromBridge(frames: Frame[]): Promise<boolean>;
  /** The server can be reached again. Must not throw. */
  resumeSending(): void;
}

/** A process's way to other machines. It keeps a connection up, and after each break does all its set-up again. */
export class NatsBridge implements BridgePort {
  readonly remotePeers: RemotePeers;
  readonly waits: RemoteWaits;
  /** This machine's name, once a remembered one has been read. Never rejects. */
  readonly machine: Promise<string>;
  readonly listeners = new Set<() => void>();
  private readonly process = `process-${nonce()}`;
  private readonly residents = new Map<string, { resident: Resident; stop?: Promise<(() => void) | undefined> }>();
  private readonly notices = new Map<string, string>();
  private readonly untold = new Set<string>();
  private readonly telling = new Coalesced(() => this.tell());
  private readonly remembering = new Coalesced(() =>
    pause(REMEMBER_MS).then(() => (this.closed ? undefined : this.remember())),
  );
  private readonly echoes = new Map<string, () => void>();
  private readonly file: string;
  private readonly firstTry: Promise<void>;
  private natsSession: NatsSession | undefined;
  private nodes: string[] = [];
  private complained = false;
  private hasReportedAcks = false;
  /** How far our clock is ahead of the server's. */
  private skew = 0;
  private toldAllAt = 0;
  private badFrames = 0;
  private closed = false;

  constructor(
    private settings: NatsSettings,
    private readonly options: Pick<Options, "heartbeatMs" | "staleMs" | "storageDir">,
    private readonly report: (problem: string) => void,
  ) {
    this.remotePeers = new RemotePeers(settings.machine, options.staleMs, withPlainText);
    this.file = join(options.storageDir, "abroad.json");
    this.waits = new RemoteWaits(this.remotePeers, () => this.queue(this.process + WAITS_SUFFIX, this.waits.text));
    this.machine = this.adoptMachineName();
    const recalled = this.machine.then(() => this.recall());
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
    if (!this.natsSession) await this.ready();
    const { natsSession } = this;
    if (!natsSession) throw new Error("the NATS server cannot be reached");
    const [mailbox = "", machine = ""] = to.split("@");
    try {
      for (const parcel of packFrames(frames, natsSession.maxBytes))
        await natsSession.publish(machine, mailbox, parcel);
    } catch (error) {
      if (isRefusal(error))
        this.report(`NATS does not take mail for machine "${machine}" (${errorText(error)}). It waits in the outbox.`);
      throw error;
    }
  }

  /** Returns a way to move out. */
  admit(id: string, resident: Resident): () => Promise<void> {
    this.residents.set(id, { resident });
    if (this.natsSession) this.consume(id, this.natsSession);
    return async () => {
      const stop = this.residents.get(id)?.stop;
      this.residents.delete(id);
      (await stop)?.();
    };
  }

  announce(entry: Entry): void {
    this.queue(entry.id, buildNotice(withPlainText(entry), this.process));
  }

  /** The process's heartbeat. One that does not come back shows a connection that only seems to work. */
  beat(): void {
    const { natsSession } = this;
    if (this.remotePeers.age(Date.now())) this.changed();
    if (!natsSession || (this.residents.size === 0 && !this.waits.isWaiting)) return;
    this.echo(natsSession).catch(() => natsSession.close());
    if (Date.now() - this.toldAllAt > DAY_MS) this.tellAll();
  }

  async close(): Promise<void> {
    if (this.untold.size > 0) await this.ready();
    await waitAtMost(WAIT_MS, this.telling.request());
    this.closed = true;
    await this.remember();
    await this.natsSession?.close();
  }

  private queue(key: string, text: string): void {
    if (this.notices.get(key) === text) return;
    this.notices.set(key, text);
    this.untold.add(key);
    void this.telling.request();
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
    for (let retryMs = FIRST_RETRY_MS; !this.closed; retryMs = Math.min(2 * retryMs, LAST_RETRY_MS)) {
      let natsSession: NatsSession | undefined;
      try {
        natsSession = await NatsSession.open(this.settings, this.nodes);
        if (!this.closed) await this.settleIn(natsSession);
        tried();
        retryMs = FIRST_RETRY_MS;
        if (!this.closed) await natsSession.closed();
      } catch (error) {
        if (!this.complained && !this.closed) this.report(natsProblem(this.settings, error).join(" "));
        this.complained = true;
      }
      this.natsSession = undefined;
      await natsSession?.close();
      if (this.remotePeers.age(Number.POSITIVE_INFINITY)) this.changed();
      tried();
      await pause(retryMs * (0.5 + Math.random()));
    }
  }

  private async settleIn(natsSession: NatsSession): Promise<void> {
    this.nodes = natsSession.nodes;
    void natsSession.watchDeniedAcks((error) => {
      if (!this.hasReportedAcks) this.report(deniedAcksProblem(this.settings, error));
      this.hasReportedAcks = true;
    });
    // Until our own word comes back, the server's clock is unknown and what is stored is not all here.
    let stored: [string, string, number][] | undefined = [];
    const own = `${this.settings.machine}.${this.process}`;
    await natsSession.watch((key, text, at) => {
      if (key === own && this.echoes.has(text)) {
        this.skew = Date.now() - at;
        this.echoes.get(text)?.();
      } else if (key.endsWith(WAITS_SUFFIX)) {
        if (key !== own + WAITS_SUFFIX) this.waits.hear(key.slice(0, -WAITS_SUFFIX.length), text);
        this.waits.recheck();
      } else if (stored) stored.push([key, text, at]);
      else if (this.remotePeers.hear(key, text, at + this.skew)) this.changed();
    });
    await this.echo(natsSession);
    this.remotePeers.forget();
    for (const [key, text, at] of stored) this.remotePeers.hear(key, text, at + this.skew);
    stored = undefined;
    this.natsSession = natsSession;
    this.complained = false;
    this.tellAll();
    for (const id of this.residents.keys()) this.consume(id, natsSession);
    for (const { resident } of this.residents.values()) resident.resumeSending();
    this.changed();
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
    const place = this.residents.get(id);
    if (!place) return;
    place.stop = natsSession
      .consume(id, async (machine, bytes) => {
        const frames = unpackFrames(bytes, machine, id);
        if (!frames) this.countBadFrame(machine);
        return !frames || place.resident.takeFromBridge(frames);
      })
      .catch((error: unknown) => this.giveUp(natsSession, error));
  }

  private giveUp(natsSession: NatsSession, error: unknown): undefined {
    if (this.natsSession === natsSession && !this.closed && isRefusal(error))
      this.report(natsProblem(this.settings, error).join(" "));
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

  private tellAll(): void {
    this.toldAllAt = Date.now();
    for (const id of this.notices.keys()) this.untold.add(id);
    void this.telling.request();
  }

  private async tell(): Promise<void> {
    const { natsSession } = this;
    if (!natsSession) return;
    const told = [...this.untold].map(async (id) => {
      const text = this.notices.get(id) ?? "";
      await natsSession.announce(id, text);
      if (this.notices.get(id) !== text) return;
      this.untold.delete(id);
      // Another process may have the mailbox next, and its word must stand.
      if (!this.residents.has(id) && !id.endsWith(WAITS_SUFFIX)) this.notices.delete(id);
    });
    await Promise.all(told).catch((error: unknown) => this.giveUp(natsSession, error));
  }

  private changed(): void {
    this.waits.recheck();
    this.remembering.request().catch(() => {});
    for (const listener of this.listeners) listener();
  }

  /** Known peers can be written to while the server is away. The file is a cache, so its faults do not matter. */
  private async recall(): Promise<void> {
    try {
      for (const [key, text] of pairs.parse(JSON.parse(String(await disk.read(this.file)))))
        this.remotePeers.hear(key, text, 0);
    } catch {}
  }

  private async remember(): Promise<void> {
    if (this.toldAllAt > 0)
      await writeAtomic(this.file, JSON.stringify(this.remotePeers.remembered()), { sync: false }).catch(() => {});
  }
}
