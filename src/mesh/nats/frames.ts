/** Encodes frames for other machines. On the network ids have no `@machine`; only the subject names the machine. */

import { TooLargeError } from "../../delivery/ports.js";
import { type Frame, machineName } from "../../mailbox/frame.js";
import { parseMachine } from "../../mailbox/state.js";
import { BATCH_BYTES } from "../../transport/nats/settings.js";
import { decodeFrames, encodePackets } from "../../transport/packet.js";

/** Packs the frames in order into as few batches as the server's size limit allows. Throws `TooLargeError`. */
export function packFrames(frames: readonly Frame[], limit: number): Buffer[] {
  const batches: Buffer[][] = [];
  let room = 0;
  for (const frame of frames) {
    const bytes = encodePackets([{ ...frame, to: frame.to.slice(0, frame.to.indexOf("@")) }]);
    if (frame.kind === "mail" && bytes.length > limit) throw new TooLargeError(frame, bytes.length, limit);
    if (bytes.length > room) {
      batches.push([]);
      room = Math.min(limit, BATCH_BYTES);
    }
    batches.at(-1)?.push(bytes);
    room -= bytes.length;
  }
  return batches.map((parts) => Buffer.concat(parts));
}

function markRemote(frame: Frame, machine: string): Frame {
  const from = `${frame.from}@${machine}`;
  if (frame.kind === "confirm") return { ...frame, from };
  if (frame.kind === "ack") {
    // An ack is never held for approval, so none of its remote text may reach a model.
    const reason = frame.reason && `the recipient on "${machine}" ${frame.final ? "has not taken it" : "holds it"}`;
    return { ...frame, from, reason, obstacle: frame.obstacle && "the recipient cannot take it in just now" };
  }
  const [name, project] = [`${frame.name}@${machine}`, `${frame.project}@${machine}`];
  // Zero hops would mean that a local user accepted it. `kin` (parent or child) is dropped; `far` marks it remote.
  return { ...frame, from, name, project, hops: Math.max(1, frame.hops), kin: undefined, far: true };
}

/** Undefined for a batch that is garbled, is for another mailbox, or names a machine itself. */
export function unpackFrames(bytes: Uint8Array, machine: string, mailbox: string): Frame[] | undefined {
  const isBare = (frame: Frame): boolean =>
    frame.to === mailbox && !parseMachine(frame.from) && !(frame.kind === "mail" && parseMachine(frame.name));
  try {
    const frames = decodeFrames(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    return frames.every(isBare) && machineName.safeParse(machine).success
      ? frames.map((frame) => markRemote(frame, machine))
      : undefined;
  } catch {
    return undefined;
  }
}
