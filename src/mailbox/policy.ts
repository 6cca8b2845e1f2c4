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
