import type { Entry } from "../registry/entry.js";
import { defaultName } from "../registry/names.js";
import { Endpoint } from "./endpoint.js";
import type { Premises } from "./premises.js";

export interface DeskUser {
  describe(desk: Desk): Pick<Entry, "focus" | "terminal" | "hidden" | "startedAt">;
  onMail(): void;
}

/** The mailbox of a name. It outlasts the sessions that the name points at, and the terminals that use it. */
export class Desk {
  readonly endpoint: Endpoint;
  private readonly directory: string;

  constructor(
    readonly id: string,
    public chosenName: string | undefined,
    user: DeskUser,
    { host, settings, station }: Premises,
  ) {
    const { directory } = host;
    this.directory = directory;
    this.endpoint = new Endpoint(
      {
        id,
        settings,
        profile: () => {
          const chosen = this.chosenName !== undefined;
          return {
            kind: "desk",
            name: this.name,
            chosen,
            directory,
            project: settings.project,
            state: "idle",
            ...user.describe(this),
          };
        },
        yields: false,
        onOpen: (mailbox) => mailbox.subscribe(() => user.onMail()),
      },
      station,
    );
  }

  get name(): string {
    return this.chosenName ?? defaultName(this.directory, this.id);
  }

  get hasMail(): boolean {
    const state = this.endpoint.mailbox?.state;
    return state !== undefined && state.ready.size + state.held.size > 0;
  }
}
