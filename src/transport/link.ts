/** The wire protocol, from the bottom up: MessagePack values, packets, and a connection that carries them. */

import { connect, type Socket } from "node:net";
import { addExtension, Packr } from "msgpackr/index-no-eval";
import { z } from "zod";
import { type Frame, frameShapes } from "../mailbox/frame.js";
import { isPlainFrame } from "../mailbox/plain-frame.js";
import { errorText } from "../util/errors.js";
import { lazy } from "../util/lazy.js";

const BOM = "\ufeff";
const BOM_BYTES = Buffer.from(BOM);

/** msgpackr drops the byte order mark that a long string starts with, so such a string travels as an extension. */
class Marked {
  constructor(readonly text: string) {}
}

addExtension({
  Class: Marked,
  type: 0x50,
  pack: ({ text }) => Buffer.from(text),
  unpack: (bytes) => Buffer.from(bytes).toString(),
});

/** Records stay off: with them, a process whose table differs would decode to the wrong keys in silence. */
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined], copyBuffers: true });

function keepMarks(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(BOM) ? new Marked(value) : value;
  if (Array.isArray(value)) return value.map(keepMarks);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, keepMarks(inner)]));
}

/** Takes what JSON can hold. */
export function pack(value: unknown): Buffer {
  const bytes = packr.pack(value);
  return bytes.includes(BOM_BYTES) ? packr.pack(keepMarks(value)) : bytes;
}

/** One byte can stand for a map that takes 64 in memory, so a large packet may hold only so many maps and lists. */
const MAX_OBJECTS = 100_000;
/** The bytes that follow each type from C0 to DF: a number's value, or the length of anything else. */
const OPERAND_BYTES = [0, 0, 0, 0, 1, 2, 4, 1, 2, 4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4];

function checkCost(bytes: Buffer): void {
  let objects = 0;
  for (let at = 0; at < bytes.length; ) {
    const type = bytes.readUInt8(at++);
    if (type < 0x80 || type >= 0xe0) continue;
    if (type < 0xa0) objects++;
    else if (type < 0xc0) at += type - 0xa0;
    else {
      const width = OPERAND_BYTES[type - 0xc0] ?? 0;
      const isSized = (type >= 0xc4 && type <= 0xc9) || (type >= 0xd9 && type <= 0xdb);
      const isFixedExtension = type >= 0xd4 && type <= 0xd8;
      const length = isSized ? bytes.readUIntBE(at, width) : isFixedExtension ? 1 << (type - 0xd4) : 0;
      at += width;
      // msgpackr's own extensions change what the bytes after them mean. Type 0 is its `undefined`.
      if (isFixedExtension || (type >= 0xc7 && type <= 0xc9)) {
        const extension = bytes.readUInt8(at++);
        if (extension !== 0x50 && extension !== 0) throw new RangeError(`unknown extension ${extension}`);
      }
      if (type >= 0xdc || (type >= 0xc4 && type <= 0xc6)) objects++;
      at += length;
    }
    if (objects > MAX_OBJECTS) throw new RangeError(`more than ${MAX_OBJECTS} maps and lists`);
  }
}

/** Throws on bytes that are not one whole value, or whose value would take far more memory than they do. */
export function unpack(bytes: Buffer): unknown {
  if (bytes.length > MAX_OBJECTS) checkCost(bytes);
  return packr.unpack(bytes);
}

const VERSION = 1;
/** The version, then the length of the body as 32 bits, big-endian. */
const HEADER_BYTES = 5;
export const MAX_PACKET_BYTES = 4 * 1024 * 1024;

const packet = lazy(() =>
  z.discriminatedUnion("kind", [
    ...frameShapes,
    z.object({ kind: z.literal("call"), n: z.int(), method: z.string(), args: z.unknown() }),
    z.object({
      kind: z.literal("reply"),
      n: z.int(),
      value: z.unknown(),
      error: z.string().optional(),
      inParts: z.boolean().optional(),
    }),
    /** A piece of a reply's value that is too large for one packet: MessagePack, in base64. The reply follows. */
    z.object({ kind: z.literal("part"), n: z.int(), text: z.string() }),
    z.object({ kind: z.literal("left"), mailbox: z.string() }),
  ]),
);
const anyKind = lazy(() => z.object({ kind: z.string() }));

export type Packet = z.infer<typeof packet>;

export class BadPacketError extends Error {
  override name = "BadPacketError";
}

function checkLength(length: number): void {
  if (length > MAX_PACKET_BYTES) {
    throw new BadPacketError(`a packet is ${length} bytes and the limit is ${MAX_PACKET_BYTES}`);
  }
}

export function encodePackets(packets: readonly Packet[]): Buffer {
  const bodies = packets.map(pack);
  const bytes = Buffer.allocUnsafe(bodies.reduce((sum, body) => sum + HEADER_BYTES + body.length, 0));
  let at = 0;
  for (const body of bodies) {
    checkLength(body.length);
    bytes[at] = VERSION;
    bytes.writeUInt32BE(body.length, at + 1);
    bytes.set(body, at + HEADER_BYTES);
    at += HEADER_BYTES + body.length;
  }
  return bytes;
}

/** A kind that a later release added is skipped, as its unknown fields are. */
function decodeBody(body: Buffer): Packet | undefined {
  let value: unknown;
  try {
    value = unpack(body);
  } catch {
    throw new BadPacketError("a packet is not MessagePack");
  }
  if (isPlainFrame(value)) return value;
  const parsed = packet.safeParse(value);
  if (parsed.success) return parsed.data;
  const kind = anyKind.safeParse(value).data?.kind;
  if (kind !== undefined && !packet.options.some(({ shape }) => shape.kind.value === kind)) return undefined;
  throw new BadPacketError(`a packet has a wrong or missing "${parsed.error.issues[0]?.path.join(".")}"`);
}

/** Cuts a byte stream into packets. It never buffers more than one packet of the allowed size. */
export class PacketReader {
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed = HEADER_BYTES;

  /** Whether the stream may end here. */
  get isAtBoundary(): boolean {
    return this.buffered === 0;
  }

  /** Throws `BadPacketError`, after the good packets before it. The reader is then of no more use. */
  push(chunk: Buffer, onPacket: (packet: Packet) => void): void {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    if (this.buffered < this.needed) return;
    const bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    let at = 0;
    for (;;) {
      this.needed = HEADER_BYTES;
      if (bytes.length - at < HEADER_BYTES) break;
      if (bytes[at] !== VERSION) throw new BadPacketError(`a packet has version ${bytes[at]}, not ${VERSION}`);
      const length = bytes.readUInt32BE(at + 1);
      checkLength(length);
      this.needed += length;
      if (bytes.length - at < this.needed) break;
      const decoded = decodeBody(bytes.subarray(at + HEADER_BYTES, at + this.needed));
      at += this.needed;
      if (decoded) onPacket(decoded);
    }
    this.buffered = bytes.length - at;
    this.chunks = this.buffered > 0 ? [bytes.subarray(at)] : [];
  }
}

/** The mail and acks in bytes that were stored whole. Throws `BadPacketError`. */
export function decodeFrames(bytes: Buffer): Frame[] {
  const frames: Frame[] = [];
  const reader = new PacketReader();
  reader.push(bytes, (packet) => {
    if (packet.kind === "mail" || packet.kind === "ack") frames.push(packet);
  });
  if (bytes.length === 0 || !reader.isAtBoundary) throw new BadPacketError("it ends inside a packet");
  return frames;
}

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
