import { change, judge } from "./inbox.js";
import { HANDLER } from "./opening.js";
import type { Settings } from "./policy.js";
import { type Decision, type Incoming, type MailboxState, merge } from "./state.js";

function amend(messages: Incoming[], patch: Partial<Incoming>): Decision {
  return { events: messages.map(({ key }) => ["received+", key, patch]), frames: [] };
}

/** The user interrupted a turn. Mail that is here for the reader by now starts no turn, in this run or a later one. */
export function cancelWake(state: MailboxState, reader: string, takesNew: boolean): Decision {
  const isTheirs = (message: Incoming): boolean => (message.reader ? message.reader === reader : takesNew);
  const messages = [...state.unseen, ...state.ready.keys()].filter((message) => message.wake && isTheirs(message));
  return amend(messages, { wake: false });
}

/** The message is known not to be in the session that it was bound to, so another may take it. */
export function unbind(message: Incoming): Decision {
  return amend([message], { reader: HANDLER });
}

/** A send call has returned this reply to its caller, so it needs neither a reader nor a turn. */
export function answer(state: MailboxState, key: string, reader: string | undefined): Decision {
  const message = state.inbox.get(key);
  if (!message || message.final) return merge([]);
  return change(state, message, { final: "delivered", wake: false, ...(reader && { reader }) });
}

export function notified(message: Incoming): Decision {
  return amend([message], { notify: false });
}

/** Applies a session's stricter policy to mail that its name mailbox accepted earlier. What a person accepted stays accepted. */
export function judgeAgain(state: MailboxState, settings: Settings, now: number): Decision {
  const open = [...state.ready.keys()].filter((message) => message.reader === undefined && message.hops > 0);
  return merge(
    open.flatMap((message) => {
      const verdict = judge(state.head.policy ?? settings.inboundPolicy, message, settings);
      if (verdict.receipt === "accepted") return [];
      const fate: Partial<Incoming> =
        verdict.receipt === "held" ? { expiresAt: now + settings.heldExpiryMs } : { final: "refused" };
      return change(state, message, { ...verdict, ...fate });
    }),
  );
}
