import type { Mailbox } from "./mailbox.js";

/**
 * Whether mail from another machine has reached a session since a person's last prompt. The transcript outlasts the
 * process, so the answer is kept in the session's mailbox.
 */
export class RemoteInfluence {
  /** Set in this process, perhaps before the mailbox was open. */
  private latest: boolean | undefined;

  constructor(private readonly mailbox: () => Mailbox | undefined) {}

  get isPresent(): boolean {
    return this.latest ?? this.mailbox()?.state.head.far ?? false;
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
    this.latest = undefined;
  }
}
