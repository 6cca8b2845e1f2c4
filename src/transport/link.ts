import { connect, type Socket } from "node:net";
import type { Frame } from "../mailbox/frame.js";
import { errorText } from "../util/errors.js";
import { pack, unpack } from "./message-pack.js";
import { BadPacketError, encodePackets, MAX_PACKET_BYTES, type Packet, PacketReader } from "./packet.js";

/** Bytes that may wait for a peer that does not read. What is cut off past this is sent again later. */
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;
const PART_CHARS = MAX_PACKET_BYTES / 4;
/** Only a caller that does not know of parts shows this. */
const TOO_OLD_FOR_PARTS = "the answer is too large for this release of peermesh. Upgrade it, and restart this process.";

interface PendingCall {
  settle(outcome: Error | { value: unknown }): void;
  timer: NodeJS.Timeout;
  parts: string[];
}

export interface LinkHandlers {
  /** Who gets a frame, by the id of its mailbox. `receive` must not throw. Other frames are dropped. */
  targets?: { get(mailbox: string): { receive?(frame: Frame): void } | undefined };
  /** A rejection reaches the caller as an error with the same message. */
  onCall(method: string, args: unknown, link: Link): Promise<unknown>;
}

/** The other side gave no answer, so the call may or may not have been carried out. */
export class NoAnswerError extends Error {
  override name = "NoAnswerError";
}

/** One connection: frames in order, and calls in both directions. It never keeps a process alive. */
export class Link {
  private readonly reader = new PacketReader();
  private readonly calls = new Map<number, PendingCall>();
  private readonly watchers = new Set<{ mailbox: string | undefined; notify: () => void }>();
  private outgoing: Buffer[] = [];
  private lastCall = 0;
  isClosed = false;

  constructor(
    private readonly socket: Socket,
    private readonly handlers: LinkHandlers,
  ) {
    socket.unref();
    socket.on("data", (chunk: Buffer) => this.read(chunk));
    socket.on("error", () => this.close());
    socket.on("close", () => this.close());
  }

  /** What is sent before the connection is open waits for it. A failure to connect closes the link. */
  static to(path: string, handlers: LinkHandlers): Link {
    return new Link(connect(path), handlers);
  }

  /** Packets of one tick share one write. Throws if one is too large. */
  send(packets: readonly Packet[]): void {
    if (this.isClosed || packets.length === 0) return;
    if (this.outgoing.push(encodePackets(packets)) === 1) queueMicrotask(() => this.flush());
  }

  call(method: string, args: unknown, timeoutMs: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) return reject(new NoAnswerError("the connection is closed"));
      const n = ++this.lastCall;
      this.send([{ kind: "call", n, method, args }]);
      const timer = setTimeout(() => settle(new NoAnswerError(`no answer in ${timeoutMs} ms`)), timeoutMs);
      const settle: PendingCall["settle"] = (outcome) => {
        clearTimeout(timer);
        this.calls.delete(n);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome.value);
      };
      this.calls.set(n, { settle, timer, parts: [] });
    });
  }

  /** Calls `notify` once, when the link closes or the other side gives up `mailbox`. Returns a way to cancel. */
  watch(mailbox: string | undefined, notify: () => void): () => void {
    const watcher = { mailbox, notify };
    this.watchers.add(watcher);
    if (this.isClosed) queueMicrotask(() => this.alert(() => true));
    return () => this.watchers.delete(watcher);
  }

  close(): void {
    if (this.isClosed) return;
    this.flush();
    this.isClosed = true;
    this.socket.destroy();
    for (const { settle } of this.calls.values()) settle(new NoAnswerError("the connection closed"));
    this.alert(() => true);
  }

  private alert(concerns: (mailbox: string | undefined) => boolean): void {
    for (const watcher of [...this.watchers]) {
      if (concerns(watcher.mailbox) && this.watchers.delete(watcher)) watcher.notify();
    }
  }

  private flush(): void {
    const chunks = this.outgoing;
    this.outgoing = [];
    if (!chunks[0] || this.socket.destroyed) return;
    if (this.socket.writableLength > MAX_BACKLOG_BYTES) this.socket.destroy();
    else this.socket.write(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  }

  private read(chunk: Buffer): void {
    try {
      this.reader.push(chunk, (packet) => this.dispatch(packet));
    } catch {
      // The stream cannot be read past a bad packet. Senders repeat what was lost.
      this.close();
    }
  }

  private dispatch(packet: Packet): void {
    if (packet.kind === "call") void this.answer(packet.n, packet.method, packet.args);
    else if (packet.kind === "left") this.alert((mailbox) => mailbox === packet.mailbox);
    else if (packet.kind === "part" || packet.kind === "reply") this.takeReply(packet);
    else this.handlers.targets?.get(packet.to)?.receive?.(packet);
  }

  private takeReply(packet: Extract<Packet, { kind: "part" | "reply" }>): void {
    const call = this.calls.get(packet.n);
    if (!call) return;
    if (packet.kind === "part") {
      call.parts.push(packet.text);
      call.timer.refresh();
    } else if (packet.inParts) call.settle({ value: unpack(Buffer.from(call.parts.join(""), "base64")) });
    else call.settle(packet.error === undefined ? { value: packet.value } : new Error(packet.error));
  }

  private async answer(n: number, method: string, args: unknown): Promise<void> {
    try {
      await this.reply(n, await this.handlers.onCall(method, args, this));
    } catch (error) {
      this.send([{ kind: "reply", n, value: null, error: errorText(error).slice(0, PART_CHARS) }]);
    }
  }

  private async reply(n: number, value: unknown): Promise<void> {
    try {
      return this.send([{ kind: "reply", n, value }]);
    } catch (error) {
      if (!(error instanceof BadPacketError)) throw error;
    }
    const text = pack(value).toString("base64");
    for (let at = 0; at < text.length && !this.isClosed; at += PART_CHARS) {
      const part = encodePackets([{ kind: "part", n, text: text.slice(at, at + PART_CHARS) }]);
      // One part at a time keeps the backlog small, and lets mail pass in between.
      await new Promise((written) => this.socket.write(part, written));
    }
    this.send([{ kind: "reply", n, value: null, error: TOO_OLD_FOR_PARTS, inParts: true }]);
  }
}
