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

/** Messages per second of the last minute, as `[second, count]`. Its size does not grow with the rate. */
export type RateWindow = [number, number][];

const SPAN_SECONDS = 60;

/** Seconds on either side count, so a clock that is set back blocks nobody for longer than a minute. */
function isNear(second: number, at: number): boolean {
  return Math.abs(Math.floor(at / 1000) - second) < SPAN_SECONDS;
}

export function countAt(window: RateWindow, at: number): number {
  let total = 0;
  for (const [second, count] of window) if (isNear(second, at)) total += count;
  return total;
}

export function counted(window: RateWindow, at: number): RateWindow {
  const second = Math.floor(at / 1000);
  const last = window.at(-1);
  if (last?.[0] !== second) return [...window.filter(([earlier]) => isNear(earlier, at)), [second, 1]];
  last[1] += 1;
  return window;
}
