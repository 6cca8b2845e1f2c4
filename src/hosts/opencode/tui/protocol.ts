import { z } from "zod";
import { mailboxIdSchema } from "../../../mailbox/frame.js";
import { lazy } from "../../../util/lazy.js";

/** Where a terminal reaches the plugin in its server. `tenant` is the id of the call target behind the socket. */
export const address = lazy(() =>
  z.object({ socket: z.string(), tenant: z.string(), directory: z.string().optional() }),
);
export type Address = z.infer<typeof address>;

/** What a terminal submits to get a session with its user's agent and model. A peer's text is never submitted. */
export const OPENING_LINE =
  "[peermesh] This session was opened for mail from another agent. The user has written nothing.";

/**
 * The arguments of what a terminal may ask of its server. Features add their own `terminalRequests`.
 * `decline` has none. It says that the terminal will not open a session for the mail that waits.
 */
export const requests = lazy(() => ({
  /** `desk` is the name mailbox that the terminal had before its connection broke. */
  hello: z.object({ name: z.string().optional(), desk: mailboxIdSchema.optional() }),
  /** The session on screen; null at home. */
  show: z.string().nullable(),
  command: z.object({ name: z.string(), words: z.string(), typed: z.boolean().optional() }),
}));
