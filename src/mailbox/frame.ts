import { z } from "zod";
import { lazy } from "../util/lazy.js";
import { attachment } from "./attachment.js";

/** Ids become file names, so their alphabet is closed. */
export const MAILBOX_ID = /^session-[a-z0-9]{1,40}$/;
export const MESSAGE_ID = /^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$/;
export const NAME_ANYWHERE = /^[A-Za-z0-9 _-]{1,32}(@[a-z0-9-]{1,32})?$/;
export const EPOCH = /^[a-z0-9]{1,32}$/;
export const RECEIPTS = ["pending", "accepted", "held", "refused", "full"] as const;
export const FINALS = ["delivered", "refused", "dropped", "expired", "unknown"] as const;

export const mailboxIdSchema = lazy(() => z.string().regex(MAILBOX_ID));
export const messageId = lazy(() => z.string().regex(MESSAGE_ID));
export const peerName = lazy(() => z.string().regex(/^[A-Za-z0-9 _-]{1,32}$/));

export const machineName = lazy(() => z.string().regex(/^[a-z0-9][a-z0-9-]{0,31}$/));

/** An id or a name, with `@machine` after it if it is another machine's. */
export const anyId = lazy(() => z.string().regex(/^session-[a-z0-9]{1,40}(@[a-z0-9-]{1,32})?$/));
export const anyName = lazy(() => z.string().regex(NAME_ANYWHERE));

const receipt = lazy(() => z.enum(RECEIPTS));
const final = lazy(() => z.enum(FINALS));
const count = lazy(() => z.int().nonnegative());

export type Receipt = z.infer<typeof receipt>;
export type Final = z.infer<typeof final>;

/** Every frame concerns one message, which its sender's `epoch` and `seq` identify. */
const about = lazy(() => ({
  from: mailboxIdSchema,
  to: mailboxIdSchema,
  epoch: z.string().regex(EPOCH),
  seq: count,
}));

/** The part of a message that its sender writes. */
export const letter = lazy(() =>
  z.object({
    name: anyName,
    project: z.string(),
    text: z.string(),
    replyTo: messageId.optional(),
    wake: z.boolean(),
    hops: count,
    /** The sender waits for a reply. */
    waits: z.boolean().optional(),
    /** The sender wants to hear when the turn that reads it has ended. */
    notify: z.boolean().optional(),
    /** Between a session and its own child, where no inbound policy applies. */
    kin: z.boolean().optional(),
    /** It comes from another machine, or from a session that is acting on mail from one. */
    far: z.boolean().optional(),
    attached: attachment.optional(),
  }),
);

const mail = lazy(() =>
  z.object({
    kind: z.literal("mail"),
    ...about,
    /** The `seq` that has to be taken in before this one; 0 when none has. */
    prev: count,
    id: messageId,
    ...letter.shape,
    sentAt: z.number(),
    expiresAt: z.number(),
  }),
);

/** All that the recipient knows of a message. Acks may repeat and arrive out of order. */
const ack = lazy(() =>
  z.object({
    kind: z.literal("ack"),
    ...about,
    id: messageId,
    receipt,
    final: final.optional(),
    seen: z.boolean().optional(),
    reason: z.string().optional(),
    /** Why accepted mail cannot be delivered just now. It is temporary, so it is never stored. */
    obstacle: z.string().optional(),
    /** The recipient's project is stopped, so delivered mail starts no turn. It is never stored either. */
    paused: z.boolean().optional(),
    /** The recipient has the message's files. A release that knows no files never says so. */
    hasFiles: z.boolean().optional(),
  }),
);

/** The sender has an ack of this stage on disk, and the recipient may stop repeating it. */
const confirm = lazy(() => z.object({ kind: z.literal("confirm"), ...about, stage: count }));

export const frameShapes = [mail, ack, confirm] as const;

export type Letter = z.infer<typeof letter>;
export type Mail = z.infer<typeof mail>;
export type Ack = z.infer<typeof ack>;
export type Confirm = z.infer<typeof confirm>;
export type Frame = Mail | Ack | Confirm;
