import type { Frame, Mail } from "../mailbox/frame.js";
import type { Disk } from "../storage/disk.js";
import type { Paths } from "../storage/paths.js";
import type { Clock } from "../util/async.js";

/** A connection to the process that has a mailbox open. Frames on it may be lost. */
export interface Channel {
  /** Must not throw. */
  send(frames: readonly Frame[]): void;
  disconnect(): void;
}

export type Absence = "offline" | "not answering";

export interface Network {
  /** Gives a channel only after a reply, and has the mailbox look into its drop folder. Must not throw. */
  dial(mailbox: string, onLost: () => void): Promise<Channel | Absence>;
}

/** The server cannot take this message. None of the frames that came with it were published. */
export class UnsendableError extends Error {
  override name = "UnsendableError";

  constructor(
    readonly mail: Mail,
    reason: string,
  ) {
    super(reason);
  }
}

export class TooLargeError extends UnsendableError {
  override name = "TooLargeError";

  constructor(mail: Mail, bytes: number, limit: number) {
    const [size, most] = [bytes, limit].map((count) => count.toLocaleString("en-US"));
    super(
      mail,
      `the message is ${size} bytes with its headers, and the NATS server's max_payload leaves room for ${most}. Send it in parts, or have that limit raised`,
    );
  }
}

/** The connection to mailboxes on other machines. */
export interface BridgePort {
  /** Resolves once the server has stored the frames and their files. May reject with `UnsendableError`. */
  publish(mailbox: string, frames: readonly Frame[]): Promise<void>;
  isOnline(mailbox: string): boolean;
  /** The files of received mail, one after the other. Undefined if they are lost. Rejects if another try may succeed. */
  fetchFiles(mail: Mail): Promise<Buffer | undefined>;
  discardFiles(mail: Mail): Promise<void>;
}

/** All that a mailbox needs from outside. The simulation replaces it. */
export interface Ports {
  paths: Pick<Paths, "mailbox" | "files">;
  disk: Disk;
  clock: Clock;
  network: Network;
  bridge?: BridgePort;
  /** Lowercase letters and digits, never the same twice. */
  nonce(): string;
  /** Tells the user of a fault that was worked around. Must not throw. */
  report(problem: string): void;
}
