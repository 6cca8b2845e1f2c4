import type { Mailbox } from "../delivery/mailbox.js";
import { notified } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import { ignore } from "../util/errors.js";
import { digest } from "../util/text.js";
import type { LocalPeer } from "./peer.js";

/** Tells those who asked for it that their mail has been dealt with. The notice's id makes a repeat harmless. */
export function tellIdle(localPeer: LocalPeer, mailbox: Mailbox, wasRead: (message: Incoming) => boolean): void {
  for (const message of mailbox.state.watched) {
    if (!wasRead(message)) continue;
    const text = `The turn that read your message ${message.id} has ended.`;
    localPeer
      .send({ to: message.from, id: `idle.${digest(24, message.key)}`, text })
      .then(({ status }) => (status === "full" ? undefined : mailbox.commit(() => notified(message))))
      .catch(ignore("the message stays watched, so the next call tries again"));
  }
}
