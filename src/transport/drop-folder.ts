import { join } from "node:path";
import type { Ack, Frame, Mail } from "../mailbox/frame.js";
import { writeAtomic } from "../storage/atomic-file.js";
import type { Disk } from "../storage/disk.js";
import { errorText } from "../util/errors.js";
import { decodeFrames, encodePackets } from "./packet.js";

/**
 * A file arrives as NEW. One rename decides who gets it: the recipient's to TAKEN, or the sender's to VOID.
 * A void file stays, because the mail after it names it as its predecessor.
 */
const NEW = ".new";
const TAKEN = ".taken";
const VOID = ".void";
const DAMAGED = ".damaged";

interface DroppedFile {
  frames: Frame[];
  /** Call it once the frames are in the journal. */
  discard(): Promise<void>;
}

function toStem({ from, epoch, seq }: Pick<Mail, "from" | "epoch" | "seq">): string {
  return `mail.${from}.${epoch}.${String(seq).padStart(16, "0")}`;
}

/** Where frames wait on disk for a mailbox whose socket does not answer. */
export class DropFolder {
  constructor(
    private readonly folder: string,
    private readonly disk: Disk,
  ) {}

  putMail(mail: Mail): Promise<void> {
    return this.put(toStem(mail), [mail]);
  }

  putAcks(acks: readonly Ack[], nonce: string): Promise<void> {
    return this.put(`acks.${nonce}`, acks);
  }

  /** True only if the recipient has not read the mail and now never will. Safe to repeat. */
  async recall(mail: Pick<Mail, "from" | "epoch" | "seq">): Promise<boolean> {
    const stem = join(this.folder, toStem(mail));
    if (!(await this.disk.rename(stem + NEW, stem + VOID))) return (await this.disk.read(stem + VOID)) !== undefined;
    await this.disk.syncFolder(this.folder);
    return true;
  }

  /** Those of `mails` that were set aside as damaged and have not been put again. */
  async findDamaged(mails: readonly Mail[]): Promise<Mail[]> {
    const names = new Set(await this.disk.list(this.folder));
    return mails.filter((mail) => names.has(toStem(mail) + TAKEN + DAMAGED) && !names.has(toStem(mail) + NEW));
  }

  async countMail(): Promise<number> {
    return (await this.disk.list(this.folder)).filter((name) => name.startsWith("mail.") && name.endsWith(NEW)).length;
  }

  /** Takes what is there, each sender's mail in order. A damaged file is set aside and reported. */
  async take(report: (problem: string) => void): Promise<DroppedFile[]> {
    const names = new Set<string>();
    for (const name of await this.disk.list(this.folder)) {
      if (name.endsWith(TAKEN) || name.endsWith(VOID)) names.add(name);
      if (!name.endsWith(NEW)) continue;
      const stem = name.slice(0, -NEW.length);
      const won = await this.disk.rename(join(this.folder, name), join(this.folder, stem + TAKEN));
      names.add(stem + (won ? TAKEN : VOID));
    }
    if (names.size > 0) await this.disk.syncFolder(this.folder);
    const files: DroppedFile[] = [];
    for (const name of [...names].sort()) {
      const file = await this.open(join(this.folder, name), report);
      if (file) files.push(file);
    }
    return files;
  }

  private async open(path: string, report: (problem: string) => void): Promise<DroppedFile | undefined> {
    const bytes = await this.disk.read(path);
    if (!bytes) return undefined;
    try {
      const frames = decodeFrames(bytes);
      if (path.endsWith(VOID)) for (const frame of frames) if (frame.kind === "mail") frame.expiresAt = 0;
      return { frames, discard: () => this.disk.remove(path) };
    } catch (error) {
      await this.disk.rename(path, path + DAMAGED);
      report(
        `a waiting message is damaged (${errorText(error)}) and was set aside as ${path}${DAMAGED}. Its sender sends it again when it next runs.`,
      );
      return undefined;
    }
  }

  private async put(stem: string, frames: readonly Frame[]): Promise<void> {
    await this.disk.makeFolder(this.folder);
    await writeAtomic(join(this.folder, stem + NEW), encodePackets(frames), { disk: this.disk });
  }
}
