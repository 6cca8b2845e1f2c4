import { begin } from "./inbox.js";
import { type Decision, type MailboxState, merge } from "./state.js";

/** The id of any reader with no transcript, where we cannot check whether a message arrived. */
export const HANDLER = "";

interface Opening {
  /** Used when the journal has none. */
  epoch: string;
  /** Part of the journal was cut or damaged, and with it perhaps the record of a `seq` that was sent. */
  lossy: boolean;
}

/** What must be on disk before a mailbox that was just read may be used. */
export function reopen(state: MailboxState, { epoch, lossy }: Opening, now: number): Decision {
  const decision = merge([]);
  if (!state.head.epoch) decision.events.push(["head", { epoch, since: now }]);
  if (lossy) decision.events.push(["head", { seq: Math.max(state.head.seq + 2 ** 20, Math.floor(now) * 1000) }]);
  if (!state.head.reading && !lossy) return decision;
  // A handler was cut off, or the record of a delivery may be lost: any waiting message may have been handed over.
  const suspect = [...state.ready.keys()].filter((message) => message.reader === undefined);
  return merge([decision, ...suspect.map((message) => begin(message, HANDLER)), reading(false)]);
}

export function reading(attached: boolean): Decision {
  return { events: [["head", { reading: attached }]], frames: [] };
}
