import { type Mail, parseMachine } from "./frame.js";

export const POLICIES = ["accept", "auto", "hold", "refuse"] as const;
export type Policy = (typeof POLICIES)[number];

export interface Limits {
  maxQueue: number;
  maxHeld: number;
  heldExpiryMs: number;
  offlineExpiryMs: number;
  maxMessageBytes: number;
  sendRatePerMin: number;
  recvRatePerMin: number;
  maxHops: number;
}

export function pickLimits(given: Limits): Record<keyof Limits, number> {
  const { maxQueue, maxHeld, heldExpiryMs, offlineExpiryMs, maxMessageBytes, sendRatePerMin, recvRatePerMin, maxHops } =
    given;
  return { maxQueue, maxHeld, heldExpiryMs, offlineExpiryMs, maxMessageBytes, sendRatePerMin, recvRatePerMin, maxHops };
}

/** What the rules know of a mailbox besides its journal. */
export interface Settings extends Limits {
  /** Applies unless the mailbox has a policy of its own. */
  inboundPolicy: Policy;
  project: string;
  /** The machines whose mail need not be held. */
  trust?: readonly string[];
  /** Whether mail that ends undelivered is reported in the sender's own inbox. */
  notices: boolean;
}

export type Verdict =
  { receipt: "accepted"; reason?: undefined } | { receipt: "held" | "refused" | "full"; reason: string };

export function judge(
  chosen: Policy,
  mail: Pick<Mail, "from" | "project" | "hops" | "kin">,
  settings: Settings,
): Verdict {
  const policy = mail.kin ? "accept" : chosen;
  if (policy === "refuse") return { receipt: "refused", reason: "the recipient's inbound policy is refuse" };
  if (policy === "hold") return { receipt: "held", reason: "the recipient's inbound policy is hold" };
  const machine = parseMachine(mail.from);
  if (machine && !settings.trust?.includes(machine)) {
    return {
      receipt: "held",
      reason: `the recipient holds mail from machine "${machine}", which is not in its nats.trust`,
    };
  }
  if (policy === "auto" && mail.project !== settings.project) {
    return { receipt: "held", reason: "the recipient holds mail from other projects" };
  }
  if (mail.hops > settings.maxHops) {
    return { receipt: "held", reason: `the chain has run ${settings.maxHops} messages with no person's prompt` };
  }
  return { receipt: "accepted" };
}
