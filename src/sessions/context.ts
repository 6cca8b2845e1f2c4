import type { MailboxHandle } from "../delivery/handle.js";
import type { Mailbox, MailboxSettings } from "../delivery/mailbox.js";
import type { Incoming } from "../mailbox/state.js";
import type { MeshNode } from "../mesh/node.js";
import type { Options } from "../mesh/options.js";
import type { AgentHost } from "./host.js";

/** What a session needs to know of a seat. */
export interface FrontendView {
  readonly focus: object | undefined;
  /** The name that the session in focus goes by, unless it keeps its own. */
  readonly nameForFocus: string | undefined;
  readonly handles: MailboxHandle[];
  readonly mailboxes: Mailbox[];
  readonly behind: { handle: MailboxHandle }[];
}

/** What sessions and seats share, and how they tell the office that holds them of a change. No call throws. */
export interface SessionContext {
  readonly host: AgentHost;
  readonly node: MeshNode;
  readonly options: Options;
  readonly settings: MailboxSettings;
  frontends(): FrontendView[];
  find(sessionId: string): { chainLength: number } | undefined;
  /** The seat that has this session in focus. */
  findFrontend(session: object): FrontendView | undefined;
  /** The session's mailbox is now open in this process, or no longer. */
  opened(session: object): void;
  closed(session: object): void;
  deleted(sessionId: string): void;
  took(session: object, message: Incoming): void;
  /** Mail has come or gone. */
  changed(): void;
}
