import { z } from "zod";
import { anyId, anyName, letter, mailboxIdSchema, messageId } from "../mailbox/frame.js";
import * as inbox from "../mailbox/inbox.js";
import { POLICIES, type Policy } from "../mailbox/policy.js";
import { answer } from "../mailbox/reading.js";
import { type Incoming, merge } from "../mailbox/state.js";
import { ignore } from "../util/errors.js";
import { lazy } from "../util/lazy.js";
import { toMessage } from "./consumer.js";
import type { Mailbox } from "./mailbox.js";
import { type Message, type SendResult, type SentMessage, toSentMessage } from "./outcome.js";
import type { Answer } from "./replies.js";

export interface HeldMessage extends Message {
  reason: string;
  /** Milliseconds since 1970. */
  expiresAt: number;
}

/** `text` may be only the start. It is absent if the journal no longer has it, or an earlier release answers. */
export type OutboxRow = SentMessage & { text?: string };

export interface Origin {
  id: string;
  name: string;
  hops: number;
  waits?: boolean;
}

/** Infers the types of `run` from the schema of its arguments. */
function defineOperation<Args, Result>(args: z.ZodType<Args>, run: Operation<Args, Result>["run"]) {
  return { args, run };
}

interface Operation<Args, Result> {
  args: z.ZodType<Args>;
  run(mailbox: Mailbox, args: Args): Promise<Result>;
}

const draft = lazy(() => z.object({ id: messageId, to: anyId, toName: anyName, letter }));

/** What can be asked of a mailbox, in its own process or from another. Each is safe to repeat. */
export const operations = lazy(() => ({
  send: defineOperation(draft, (mailbox, args): Promise<SendResult> => mailbox.send(args)),

  /** An earlier release refuses this call, where its `send` would leave the files out in silence. */
  sendFiles: defineOperation(draft, (mailbox, args): Promise<SendResult> => mailbox.send(args)),

  status: defineOperation(
    z.string(),
    (mailbox, id): Promise<SentMessage | null> =>
      mailbox.read(({ outbox }) => {
        const message = outbox.get(id);
        return message ? toSentMessage(message) : null;
      }),
  ),

  outbox: defineOperation(z.int().positive(), (mailbox, latest) =>
    mailbox.read(({ outbox, said }) => ({
      total: outbox.size,
      messages: [...outbox.values()].slice(-latest).map(
        (message): OutboxRow => ({
          ...toSentMessage(message),
          text: said.findLast(({ id }) => id === message.id)?.text,
        }),
      ),
    })),
  ),

  /** Who sent a message with this id. Senders choose their ids, so there may be several. */
  origins: defineOperation(z.string(), async ({ state }, id): Promise<Origin[]> => {
    return (state.inboxById.get(id) ?? []).map(({ from, name, hops, waits }) => ({ id: from, name, hops, waits }));
  }),

  awaitReply: defineOperation(
    z.object({ id: messageId, ms: z.number().min(0).max(60_000) }),
    (mailbox, { id, ms }): Promise<Answer> => mailbox.replies.look(id, ms),
  ),

  /** `key` names the reply that the caller has. Any other goes on as ordinary mail. */
  endWait: defineOperation(
    z.object({ id: messageId, key: z.string().optional(), reader: mailboxIdSchema.optional() }),
    async (mailbox, { id, key, reader }): Promise<null> => {
      if (key) await mailbox.commit((state) => answer(state, key, reader));
      mailbox.replies.release(id);
      return null;
    },
  ),

  held: defineOperation(z.null(), async (mailbox): Promise<(HeldMessage & { key: string })[]> => {
    await mailbox.sweep();
    return mailbox.read(({ held }) =>
      [...held].map((message) => {
        const { key, reason = "", expiresAt } = message;
        return { ...toMessage(message), key, reason, expiresAt };
      }),
    );
  }),

  /** Gives the keys that were still held. */
  decide: defineOperation(
    z.object({ accept: z.boolean(), keys: z.array(z.string()) }),
    async (mailbox, { accept, keys }): Promise<string[]> => {
      let chosen: Incoming[] = [];
      await mailbox.commit((state, settings, now) => {
        chosen = [...state.held].filter((message) => keys.includes(message.key) && message.expiresAt > now);
        return merge(
          chosen.map((message) => (accept ? inbox.accept(state, message, settings, now) : inbox.drop(state, message))),
        );
      });
      await mailbox.commit(inbox.unblock).catch(ignore("the next sweep unblocks the rest"));
      return chosen.map((message) => message.key);
    },
  ),

  policy: defineOperation(
    z.null(),
    async ({ state, settings }): Promise<Policy> => state.head.policy ?? settings.inboundPolicy,
  ),

  setPolicy: defineOperation(z.enum(POLICIES), async (mailbox, policy): Promise<null> => {
    await mailbox.commit((state, settings, now) => inbox.setPolicy(state, policy, settings, now));
    return null;
  }),
}));

export type OperationName = keyof typeof operations;
export type ArgsOf<Name extends OperationName> = z.infer<(typeof operations)[Name]["args"]>;
export type ResultOf<Name extends OperationName> = Awaited<ReturnType<(typeof operations)[Name]["run"]>>;

export function perform<Name extends OperationName>(
  mailbox: Mailbox,
  name: Name,
  args: ArgsOf<Name>,
): Promise<ResultOf<Name>> {
  return (operations[name] as Operation<unknown, unknown>).run(mailbox, args) as Promise<ResultOf<Name>>;
}

/** For a call that came over a socket. */
export function performChecked(mailbox: Mailbox, name: string, args: unknown): Promise<unknown> {
  if (!Object.hasOwn(operations, name))
    throw new Error(`the peermesh in process ${process.pid} has no "${name}". Restart it.`);
  const { args: shape, run } = operations[name as OperationName] as Operation<unknown, unknown>;
  return run(mailbox, shape.parse(args));
}
