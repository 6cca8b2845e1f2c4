/** The messages that a worker's parent gets. */
import type { SendRequest } from "../../mesh/send-request.js";
import type { Usage } from "../../registry/status.js";
import type { Session } from "../../sessions/session.js";
import { pause } from "../../util/async.js";
import { cutToBytes } from "../../util/text.js";
import { isWaiting, type Outcome } from "./life.js";

const CUT = "\n[Cut to the message limit. The whole report is attached.]";
/** Together the tries last longer than the one-minute window of the rate limit. */
const TRIES = 15;
const RETRY_MS = 5000;

interface ReportDetails {
  /** Describes the worker's worktree. */
  place?: string;
  /** What became of its work. */
  landing?: string;
  /** Sentences on its commits, todos and cost. */
  facts: (string | undefined)[];
  words: string;
}

export const formatCount = (count: number): string => count.toLocaleString("en-US");

export const formatDollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

export function formatUsage(usage: Usage | undefined): string | undefined {
  if (!usage) return undefined;
  const cost = usage.cost === undefined ? "" : ` Cost: ${formatDollars(usage.cost)}.`;
  return `Tokens: ${formatCount(usage.input)} in, ${formatCount(usage.output)} out.${cost}`;
}

function formatOutlook(outcome: Outcome): string | undefined {
  if (isWaiting(outcome)) return "It goes on by itself, and reports when it is done.";
  return outcome.state === "cut off" ? "A message sets it going again, with its history." : undefined;
}

/** The worker's words come last, so a cut takes them first. */
export function formatReport(outcome: Outcome, { place, landing, facts, words }: ReportDetails): string {
  const join = (parts: (string | undefined)[], gap: string): string => parts.filter(Boolean).join(gap);
  const opening = join(
    [`Your worker ${outcome.phrase.replace(/\.$/, "")}.`, formatOutlook(outcome), place, landing],
    " ",
  );
  const head = join([opening, join(facts, " ")], "\n");
  const label = outcome.phrase === "has finished" ? "" : "Its last words:";
  return words ? `${head}\n${label}\n${words}` : head;
}

function fitMessage(text: string, maxBytes: number): Pick<SendRequest, "text" | "files"> {
  if (Buffer.byteLength(text) <= maxBytes) return { text };
  const start = maxBytes > 2 * CUT.length ? cutToBytes(text, maxBytes - CUT.length) + CUT : cutToBytes(text, maxBytes);
  return { text: start, files: [{ name: "report.md", content: text }] };
}

/** A text that is too long is cut, and attached whole. The id makes sending it again harmless. */
export async function tellParent(
  { localPeer, parentId }: Session,
  { text, ...request }: Pick<SendRequest, "id" | "text" | "replyTo" | "wake">,
  maxBytes: number,
): Promise<void> {
  const message = { ...request, ...fitMessage(text.toWellFormed(), maxBytes), to: parentId, report: true };
  for (let tries = 1; ; tries++) {
    const { status, detail } = await localPeer.send(message);
    if (status === "full" && tries < TRIES) await pause(RETRY_MS);
    else if (status === "error" || status === "full" || status === "refused") throw new Error(detail);
    else return;
  }
}
