import { join } from "node:path";
import { type Attachment, sumBytes } from "../../mailbox/attachment.js";
import type { Mail } from "../../mailbox/frame.js";
import { type FileCheck, isEarly, receive, wouldKeep } from "../../mailbox/inbox.js";
import type { Settings } from "../../mailbox/policy.js";
import { parseMachine, toMessageKey } from "../../mailbox/state.js";
import { areCopiesWhole, type FileContent, writeCopies } from "../../storage/copies.js";
import { Serial } from "../../util/async.js";
import { errorText, ignore } from "../../util/errors.js";
import { digest } from "../../util/text.js";
import type { Ports } from "../ports.js";
import type { MailboxStore } from "../store.js";

const LOST: FileCheck = { fault: "its files were lost or damaged on the way. Send it again" };

function split(all: Buffer, { files }: Attachment): FileContent[] {
  let end = 0;
  return files.map(({ name, bytes }) => {
    end += bytes;
    return { name, content: all.subarray(end - bytes, end) };
  });
}

/** Takes in mail that has files, once they are whole on this disk. Its sender's later mail waits behind it. */
export class FileIntake {
  private readonly queues = new Map<string, { serial: Serial; length: number }>();
  /** One download at a time, so that each is judged with the ones before it counted. */
  private readonly downloads = new Serial();
  /** By message key. A repeat of mail that is being taken shares its outcome. */
  private readonly taking = new Map<string, Promise<void>>();
  private writing: Promise<unknown> | undefined;
  private closed = false;

  constructor(
    private readonly store: MailboxStore,
    private readonly settings: Settings,
    private readonly ports: Ports,
    private readonly onTaken: (key: string) => void,
  ) {}

  isBusyWith(sender: string): boolean {
    return this.queues.has(sender);
  }

  /** Resolves once the mail is in the journal. After a rejection it has to come again. */
  take(mail: Mail): Promise<void> {
    const key = toMessageKey(mail.from, mail);
    const taken = this.taking.get(key) ?? this.enqueue(mail).finally(() => this.taking.delete(key));
    this.taking.set(key, taken);
    return taken;
  }

  /** Nothing is written after this, so the next holder of the mailbox has its folders to itself. */
  async close(): Promise<void> {
    this.closed = true;
    await this.writing;
  }

  private enqueue(mail: Mail): Promise<void> {
    const queue = this.queues.get(mail.from) ?? { serial: new Serial(), length: 0 };
    this.queues.set(mail.from, queue);
    queue.length += 1;
    const work = (): Promise<void> => this.takeNow(mail);
    return queue.serial
      .run(mail.attached && parseMachine(mail.from) ? () => this.downloads.run(work) : work)
      .finally(() => {
        if (--queue.length === 0) this.queues.delete(mail.from);
      });
  }

  private async takeNow(mail: Mail): Promise<void> {
    const { store, settings, ports } = this;
    const { attached } = mail;
    if (isEarly(store.state, mail)) throw new Error("an earlier message has not arrived yet");
    const isWanted = attached && wouldKeep(store.state, mail, settings, ports.clock.now());
    const check = isWanted ? await this.gather(mail, attached) : undefined;
    let hasGap = false;
    await store.commit((state) => {
      hasGap = isEarly(state, mail);
      return receive(state, mail, settings, ports.clock.now(), check);
    });
    if (hasGap) throw new Error("an earlier message was undone by a failed write");
    if (!attached) return;
    this.onTaken(toMessageKey(mail.from, mail));
    if (parseMachine(mail.from)) await ports.bridge?.discardFiles(mail).catch(ignore("the server expires them"));
  }

  private async gather(mail: Mail, attached: Attachment): Promise<FileCheck> {
    const { paths, bridge, report } = this.ports;
    const home = paths.files(this.store.state.id);
    if (!parseMachine(mail.from)) {
      const folder = join(home, attached.id);
      return (await areCopiesWhole(folder, attached.files)) ? { folder } : LOST;
    }
    // Another machine does not choose the folder, or it could overwrite another message's files.
    const folder = join(home, digest(24, toMessageKey(mail.from, mail)));
    const all = await bridge?.fetchFiles(mail);
    if (all?.length !== sumBytes(attached.files)) return LOST;
    if (this.closed) throw new Error("the mailbox is closed");
    const written = writeCopies(folder, split(all, attached)).then(
      (): FileCheck => ({ folder }),
      (error: unknown): FileCheck => {
        report(`the files of a message cannot be stored, so it is refused: ${errorText(error)}`);
        return { fault: "the recipient cannot store its files" };
      },
    );
    this.writing = written;
    return written;
  }
}
