/** Frames as they cross between machines. On the network ids are bare, and the subject alone says whose they are. */
import { type Frame, machineName, machineOf } from "../mailbox/frame.js";
import { PARCEL_BYTES } from "../transport/nats/settings.js";
import { decodeFrames, encodePackets } from "../transport/packet.js";

/** The frames in order, in as few parcels as the server's size limit allows. */
export function parcelsOf(frames: readonly Frame[]): Buffer[] {
  const parcels: Buffer[][] = [];
  let room = 0;
  for (const frame of frames) {
    const bytes = encodePackets([{ ...frame, to: frame.to.slice(0, frame.to.indexOf("@")) }]);
    if (bytes.length > room) {
      parcels.push([]);
      room = PARCEL_BYTES;
    }
    parcels.at(-1)?.push(bytes);
    room -= bytes.length;
  }
  return parcels.map((parts) => Buffer.concat(parts));
}

function stamped(frame: Frame, machine: string): Frame {
  const from = `${frame.from}@${machine}`;
  if (frame.kind === "confirm") return { ...frame, from };
  if (frame.kind === "ack") {
    // An ack is never held, so no word of its own may reach a model.
    const reason = frame.reason && `the recipient on "${machine}" ${frame.final ? "has not taken it" : "holds it"}`;
    return { ...frame, from, reason, obstacle: frame.obstacle && "the recipient cannot take it in just now" };
  }
  const [name, project] = [`${frame.name}@${machine}`, `${frame.project}@${machine}`];
  // No hops means that a person has accepted it here.
  return { ...frame, from, name, project, hops: Math.max(1, frame.hops), kin: undefined, far: true };
}

/** Undefined for a parcel that is garbled, is for another mailbox, or names a machine itself. */
export function framesOf(bytes: Uint8Array, machine: string, mailbox: string): Frame[] | undefined {
  const isBare = (frame: Frame): boolean =>
    frame.to === mailbox && !machineOf(frame.from) && !(frame.kind === "mail" && machineOf(frame.name));
  try {
    const frames = decodeFrames(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    return frames.every(isBare) && machineName.safeParse(machine).success
      ? frames.map((frame) => stamped(frame, machine))
      : undefined;
  } catch {
    return undefined;
  }
}
