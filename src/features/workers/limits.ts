/** Notices a worker that has stalled, waits for its provider or has passed its budget. */
import type { HostEvent } from "../../api/feature.js";
import type { Options } from "../../mesh/options.js";
import type { SessionStatus, Usage } from "../../registry/status.js";
import type { Session } from "../../sessions/session.js";
import { systemClock } from "../../util/async.js";
import { pluralize, toOneLine } from "../../util/text.js";
import type { LifeEvent } from "./life.js";
import { formatCount, formatDollars } from "./report.js";
import type { WorkerTurn } from "./turn.js";

/** A provider that recovers sooner is not worth a turn of the parent's. */
const LONG_RETRY_MS = 10_000;

function formatSpan(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 1);
  return seconds < 120 ? pluralize(seconds, "second") : pluralize(Math.round(seconds / 60), "minute");
}

/** Says which limit `usage` has passed, if any. */
export function findOverrun(
  usage: Usage | undefined,
  { tokens, cost }: Options["workerBudget"] = {},
): string | undefined {
  if (!usage) return undefined;
  const used = usage.input + usage.output;
  if (tokens !== undefined && used > tokens)
    return `it has used ${formatCount(used)} tokens and its budget (option workerBudget) is ${formatCount(tokens)}`;
  if (cost === undefined || usage.cost === undefined || usage.cost <= cost) return undefined;
  return `it has cost ${formatDollars(usage.cost)} and its budget (option workerBudget) is ${formatDollars(cost)}`;
}

export function observeStatus({ prompt, retry }: SessionStatus): LifeEvent {
  if (!retry) return { type: "observed", prompt: prompt?.cause };
  const { since, nextAt } = retry;
  const time = nextAt && `${new Date(nextAt).toISOString().slice(0, 19)}Z, in ${formatSpan(nextAt - Date.now())}`;
  const cause = toOneLine(retry.cause).replace(/\.$/, "") + (time ? `. The next try is at ${time}` : "");
  const isLong = nextAt === undefined || nextAt - since >= LONG_RETRY_MS;
  return { type: "observed", prompt: prompt?.cause, retry: { cause, isLong } };
}

/** One timer for each worker that is in a turn with no tool at work. */
export class StallTimers {
  private readonly cancels = new Map<string, () => void>();

  constructor(
    private readonly stallMs: number,
    private readonly notify: (worker: Session, event: LifeEvent) => void,
  ) {}

  onEvent(worker: Session, turn: WorkerTurn, event: HostEvent): void {
    turn.calls ??= new Set();
    if (event.type === "toolStarted") turn.calls.add(event.callId);
    if (event.type === "toolEnded") turn.calls.delete(event.callId);
    if (event.type !== "statusChanged") this.notify(worker, { type: "progressed" });
    this.restart(worker, turn);
  }

  restart(worker: Session, { calls }: WorkerTurn): void {
    this.cancel(worker.info.id);
    if (calls?.size) return;
    const cause = `no model output and no tool at work for ${formatSpan(this.stallMs)}`;
    const cancel = systemClock.after(this.stallMs, () => this.notify(worker, { type: "stalled", cause }));
    this.cancels.set(worker.info.id, cancel);
  }

  cancel(sessionId: string): void {
    this.cancels.get(sessionId)?.();
    this.cancels.delete(sessionId);
  }

  close(): void {
    for (const id of this.cancels.keys()) this.cancel(id);
  }
}
