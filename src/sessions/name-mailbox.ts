import { MailboxHandle } from "../delivery/handle.js";
import type { Entry } from "../registry/entry.js";
import { defaultName } from "../registry/names.js";
import type { SessionContext } from "./session.js";

/** The mailbox of a name. It outlasts the sessions that the name points at, and the terminals that use it. */
export class NameMailbox {
  readonly handle: MailboxHandle;

  constructor(
    readonly id: string,
    public chosenName: string | undefined,
    describe: () => Pick<Entry, "focus" | "terminal" | "hidden" | "startedAt">,
    private readonly context: SessionContext,
  ) {
    const { host, settings, node } = context;
    this.handle = new MailboxHandle(
      {
        id,
        settings,
        profile: () => ({
          kind: "desk",
          name: this.name,
          chosen: this.chosenName !== undefined,
          directory: host.directory,
          project: settings.project,
          state: "idle",
          ...describe(),
        }),
        yields: false,
        onOpen: (mailbox) => mailbox.subscribe(() => context.changed()),
      },
      node,
    );
  }

  get name(): string {
    return this.chosenName ?? defaultName(this.context.host.directory, this.id);
  }

  get hasMail(): boolean {
    const state = this.handle.mailbox?.state;
    return state !== undefined && state.ready.size + state.held.size > 0;
  }
}
