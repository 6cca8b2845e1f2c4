/** The packets of the wire protocol, and their bytes in a stream or a file. */
import { z } from "zod";
import { type Frame, frameShapes } from "../mailbox/frame.js";
import { isPlainFrame } from "../mailbox/plain-frame.js";
import { lazy } from "../util/lazy.js";
import { pack, unpack } from "./message-pack.js";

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
