import { z } from "zod";
import { mailboxIdSchema, peerName } from "../mailbox/frame.js";
import { POLICIES } from "../mailbox/policy.js";
import type { Owner } from "../storage/owner.js";

export const ENTRY_VERSION = 1;

export const owner = z.object({
  pid: z.int().positive(),
  start: z.string(),
  boot: z.string(),
  namespace: z.string(),
  machine: z.string().optional(),
  socket: z.string().optional(),
  seenAt: z.number().optional(),
});

/**
 * What others may know of a mailbox. It outlives the process, which is how an offline peer can be addressed.
 *
 * A `session` belongs to one session of a host, a `client` to a name used through the library, and a `desk` to a
 * terminal or headless server. A desk carries the name and passes its mail to the session in `focus`.
 */
export const entry = z.object({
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
  startedAt: z.number(),
  updatedAt: z.number(),
  session: z
    .object({ id: z.string(), title: z.string(), parent: z.string().optional(), worker: z.literal(true).optional() })
    .optional(),
  /** Of a session: the desk that it last had the focus of. */
  desk: mailboxIdSchema.optional(),
  focus: mailboxIdSchema.optional(),
  /** Of a desk: a person can see it. */
  terminal: z.boolean().optional(),
  /** Open only to hand over the mail that it has. */
  hidden: z.boolean().optional(),
  /** Open for a moment, by a command that reads no mail. */
  passing: z.boolean().optional(),
  /** Of a client that has joined: its limits, for the commands that open its mailbox in its absence. */
  limits: z.record(z.string(), z.number()).optional(),
  /** Of an MCP server: the pid of the agent that started it, by which that agent's hooks find it. */
  agentPid: z.int().optional(),
  /** The machines whose mail it lets in, for the same commands. */
  trust: z.array(z.string()).optional(),
  deleted: z.boolean().optional(),
  /** The longest that mail lives in it after its last change. */
  mailLifeMs: z.number().optional(),
  /** The process that holds the lease. Absent after a clean exit. */
  host: z.object({ socket: z.string().optional(), owner }).optional(),
});

export type Entry = z.infer<typeof entry>;
export type Activity = Entry["state"];
export type Host = NonNullable<Entry["host"]>;

/** The process that holds an entry's lease, with all that the entry tells about it. */
export function hostProcess({ host, updatedAt }: Entry): Owner | undefined {
  return host && { ...host.owner, socket: host.socket, seenAt: updatedAt };
}
