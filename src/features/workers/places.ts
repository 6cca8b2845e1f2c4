/** The limit on a session's workers that are at work at once. Those that mail would wake beyond it wait in line. */
import type { Session } from "../../sessions/session.js";
import { systemClock } from "../../util/async.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { supervisors, turns } from "./shared.js";

export const MAX_WORKERS = 8;
/** How long a place is kept for a worker whose host has been asked for a turn. */
const KEEP_MS = 30_000;

interface Applicant {
  worker: Session;
  /** Called when it joins the line, and when it leaves the line without a turn. */
  onQueue(isQueued: boolean): void;
}

/** The workers that are being set up, each with its parent. They hold their names and count towards the limit. */
export const starting = getProcessSlot("starting workers", () => new Set<{ name: string; parent: string }>());

/** Both by the worker's session id. The longest waiting comes first. */
const { line, kept } = getProcessSlot("worker places", () => ({
  line: new Map<string, Applicant>(),
  kept: new Map<string, { cancel(): void }>(),
}));

/** Lists the names of a session's workers that are in a turn, or about to begin one. */
export function listWorkingNames(parent: string): string[] {
  const working = [...turns.keys(), ...kept.keys()].flatMap((id) => {
    const worker = [...supervisors.values()].map(({ lodger }) => lodger.current?.find(id)).find(Boolean);
    return worker?.info.parent === parent ? worker.member.name : [];
  });
  return [...new Set([...working, ...[...starting].flatMap((one) => (one.parent === parent ? one.name : []))])];
}

const hasRoom = ({ info }: Session): boolean => listWorkingNames(info.parent ?? "").length < MAX_WORKERS;

/** Returns whether mail may wake the worker now. If not, it is woken when a place is free. */
export function takePlace(applicant: Applicant): boolean {
  const { id } = applicant.worker.info;
  if (turns.has(id) || kept.has(id)) return true;
  if (!hasRoom(applicant.worker)) {
    line.set(id, applicant);
    applicant.onQueue(true);
    return false;
  }
  line.delete(id);
  const cancel = systemClock.after(KEEP_MS, () => {
    applicant.onQueue(false);
    leaveLine(id);
  });
  kept.set(id, { cancel });
  return true;
}

/** Call it when a worker's turn has started or ended, or when it is to have none. */
export function leaveLine(sessionId: string): void {
  line.delete(sessionId);
  kept.get(sessionId)?.cancel();
  kept.delete(sessionId);
  fillPlaces();
}

export function fillPlaces(): void {
  for (const [id, { worker, onQueue }] of line) {
    if (!hasRoom(worker)) continue;
    line.delete(id);
    worker.turn.wakeIfDue();
    if (!kept.has(id)) onQueue(false);
  }
}
