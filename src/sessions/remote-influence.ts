import type { Mailbox } from "../delivery/mailbox.js";

/**
 * Whether mail from another machine has reached a session since a person's last prompt. The transcript outlasts the
 * process, so the answer is kept in the session's mailbox.
 */
export class RemoteInfluence {
  /** Set in this process, perhaps before the mailbox was open. */
  private latest: boolean | undefined;
  /** The answer when the mailbox left this process, where a turn may still be running on that mail. */
  private whenClosed = false;

  constructor(private readonly mailbox: () => Mailbox | undefined) {}

  get isPresent(): boolean {
    const mailbox = this.mailbox();
    return this.latest ?? (mailbox ? mailbox.state.head.far === true : this.whenClosed);
  }

  set(isPresent: boolean): void {
    this.latest = isPresent;
    this.save();
  }

  save(): void {
    const [mailbox, far] = [this.mailbox(), this.isPresent];
    if (!mailbox || far === (mailbox.state.head.far ?? false)) return;
    // The mailbox reports a failing disk, and this process goes by `latest` meanwhile.
    mailbox.commit(() => ({ events: [["head", { far }]], frames: [] })).catch(() => {});
  }

  /** Another process may have the mailbox next, and change the answer. */
  forget(): void {
    this.whenClosed = this.isPresent;
    this.latest = undefined;
  }
}
