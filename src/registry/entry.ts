import { z } from "zod";
import { mailboxIdSchema, peerName } from "../mailbox/frame.js";
import { POLICIES } from "../mailbox/policy.js";
import { type Owner, owner } from "../storage/owner.js";
import { lazy } from "../util/lazy.js";
import { sessionStatus } from "./status.js";

export const ENTRY_VERSION = 1;

/**
 * The public record of a mailbox. It outlives the process, so an offline peer can still be addressed. A `session`
 * mailbox belongs to one session of a host, and a `client` to a name used through the library. `desk` is the stored
 * word for a name mailbox: it holds the name of a terminal or headless server, and forwards its mail to the session in
 * `focus`.
 */
export const entry = lazy(() =>
  z.object({
    version: z.literal(ENTRY_VERSION),
    id: mailboxIdSchema,
    kind: z.enum(["session", "desk", "client"]),
    name: peerName,
    chosen: z.boolean().optional(),
    directory: z.string(),
    project: z.string(),
    policy: z.enum(POLICIES).catch("hold"),
    state: z.enum(["idle", "busy", "needs user"]).catch("busy"),
    queued: z.number(),
    held: z.number(),
    /** When the oldest held message came. */
    heldSince: z.number().optional().catch(undefined),
    status: sessionStatus.optional().catch(undefined),
    startedAt: z.number(),
    updatedAt: z.number(),
    session: z
      .object({ id: z.string(), title: z.string(), parent: z.string().optional(), worker: z.literal(true).optional() })
      .optional(),
    /** For a session: the name mailbox that last had it in focus. */
    desk: mailboxIdSchema.optional(),
    focus: mailboxIdSchema.optional(),
    /** For a name mailbox: it belongs to a terminal that a user can see. */
    terminal: z.boolean().optional(),
    /** Open only to forward the mail that it still holds. */
    hidden: z.boolean().optional(),
    /** Opened briefly by a command that reads no mail. */
    passing: z.boolean().optional(),
    /** For a client that has joined: its limits, for commands that open its mailbox while it is offline. */
    limits: z.record(z.string(), z.number()).optional(),
    /** For an MCP server: the pid of the agent that started it. The hooks of release 0.1.0 find the server by it. */
    agentPid: z.int().optional(),
    /** For an MCP server: "claude", "codex" or "gemini" if it is one of those, and that CLI's own id of the session. */
    agent: z.object({ cli: z.string().optional(), session: z.string().optional() }).optional().catch(undefined),
    /** The machines whose mail it accepts, for commands that open its mailbox while it is offline. */
    trust: z.array(z.string()).optional(),
    deleted: z.boolean().optional(),
    /** How long its mail can stay valid after the entry's last change. */
    mailLifeMs: z.number().optional(),
    /** The process that holds the lease. Absent after a clean exit. */
    host: z.object({ socket: z.string().optional(), owner }).optional(),
  }),
);

export type Entry = z.infer<typeof entry>;
export type Activity = Entry["state"];
export type Host = NonNullable<Entry["host"]>;

/** The process that holds an entry's lease, with all that the entry tells about it. */
export function getHostProcess({ host, updatedAt }: Entry): Owner | undefined {
  return host && { ...host.owner, socket: host.socket, seenAt: updatedAt };
}

/** The entry whose name a mailbox is shown under. `nameMailbox` is the one that has it in focus. */
export function resolveName(own: Entry, nameMailbox: Entry | undefined): Entry {
  return nameMailbox && (nameMailbox.chosen || nameMailbox.terminal) ? nameMailbox : own;
}
