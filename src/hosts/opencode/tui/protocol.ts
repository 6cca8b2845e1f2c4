import { z } from "zod";
import { mailboxIdSchema } from "../../../mailbox/frame.js";

/** Where a terminal reaches the plugin in its server. Each host has its own way to pass this on. */
export const address = z.object({ socket: z.string(), tenant: z.string(), directory: z.string().optional() });
export type Address = z.infer<typeof address>;

/** What a terminal submits to get a session with its user's agent and model. A peer's text is never submitted. */
export const OPENING_LINE =
  "[peermesh] This session was opened for mail from another agent. The user has written nothing.";

const peerRow = z.object({
  /** What to write to. */
  to: z.string(),
  name: z.string(),
  state: z.string(),
  directory: z.string(),
  title: z.string().optional(),
  queued: z.number(),
  /** Its branch, claimed todo and reserved files, in short. */
  notes: z.array(z.string()).default([]),
});

/** All that a terminal shows by itself. The server pushes it whenever it changes. */
export const view = z.object({
  name: z.string(),
  desk: z.string().optional(),
  /** The commands that are ours: a user's own command of the same name stays theirs. */
  commands: z.array(z.string()),
  /** One row for each other terminal, server or script that is online. */
  peers: z.array(peerRow),
  held: z.array(z.object({ key: z.string(), from: z.string() })),
  /** Accepted messages that cannot go in before the next prompt. */
  waiting: z.number(),
  /** The latest of them that came while this terminal was open and wants a turn. */
  fresh: z.object({ key: z.string(), from: z.string() }).optional(),
  /** The latest message that went into a session which this terminal has moved on from. */
  offScreen: z.object({ key: z.string(), from: z.string(), title: z.string() }).optional(),
  /** The open plan of the session on screen. `key` is new with each answer of the planner. */
  plan: z.object({ file: z.string(), key: z.string().optional() }).optional(),
  problems: z.array(z.string()),
});

export type View = z.infer<typeof view>;

const held = z.object({
  key: z.string(),
  id: z.string(),
  from: z.object({ id: z.string(), name: z.string() }),
  text: z.string(),
  reason: z.string(),
  expiresAt: z.number(),
});

/** What a terminal may ask of its server. */
export const requests = {
  hello: { args: z.object({ name: z.string().optional(), desk: mailboxIdSchema.optional() }), result: z.null() },
  /** The session on screen; null at home. */
  show: { args: z.string().nullable(), result: z.null() },
  command: { args: z.object({ name: z.string(), words: z.string() }), result: z.string() },
  send: { args: z.object({ to: z.string(), text: z.string() }), result: z.string() },
  held: { args: z.null(), result: z.array(held) },
  decide: { args: z.object({ key: z.string(), accept: z.boolean() }), result: z.boolean() },
  /** The terminal will not open a session for the mail that waits. */
  decline: { args: z.null(), result: z.null() },
};

export type Request = keyof typeof requests;
export type ArgsOf<Name extends Request> = z.infer<(typeof requests)[Name]["args"]>;
export type ResultOf<Name extends Request> = z.infer<(typeof requests)[Name]["result"]>;
