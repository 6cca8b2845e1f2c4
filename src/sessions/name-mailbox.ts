import { MailboxHandle } from "../delivery/handle.js";
import type { Entry } from "../registry/entry.js";
import { defaultName } from "../registry/names.js";
import type { SessionContext } from "./session.js";

export interface NameMailboxUser {
  describe(nameMailbox: NameMailbox): Pick<Entry, "focus" | "terminal" | "hidden" | "startedAt">;
  onMail: () => void;
}

/** The mailbox of a name. It outlasts the sessions that the name points at, and the terminals that use it. */
export class NameMailbox {
  readonly handle: MailboxHandle;
  private readonly directory: string;

  constructor(
    readonly id: string,
    public chosenName: string | undefined,
    user: NameMailboxUser,
    { host, settings, node }: SessionContext,
  ) {
    this.directory = host.directory;
    this.handle = new MailboxHandle(
      {
        id,
        settings,
        profile: () => ({
          kind: "desk",
          name: this.name,
          chosen: this.chosenName !== undefined,
          directory: this.directory,
          project: settings.project,
          state: "idle",
          ...user.describe(this),
        }),
        yields: false,
        onOpen: (mailbox) => mailbox.subscribe(user.onMail),
      },
      node,
    );
  }

  get name(): string {
    return this.chosenName ?? defaultName(this.directory, this.id);
  }

  get hasMail(): boolean {
    const state = this.handle.mailbox?.state;
    return state !== undefined && state.ready.size + state.held.size > 0;
  }
}
