import type { LandResult } from "../landing/result.js";
import type { LandingRights } from "./landing-rights.js";

/** What `spawn_agent` with `land` leaves for the end of each of the worker's turns. It outlasts a reload. */
export interface LandingOrder {
  rights: LandingRights;
  /** How often the present task has gone back to the worker. */
  repairs: number;
  /** The worker's answer before its work first went back to it. */
  firstAnswer?: string;
}

/** A worker's current turn. Other releases read it from a process-wide slot, so the field names must not change. */
export interface WorkerTurn {
  directory: string;
  /** The message id of the report. It makes sending the report again after a reload harmless. */
  id: string;
  /** Unset until the host has started the turn. */
  begun?: boolean;
  /** The text parts of the latest message that has text. */
  answer?: { message: string; parts: Map<string, string> };
  /** Why the turn ended early, as a phrase that follows "Your worker". */
  failure?: string;
  /** The user refused a permission or a question, and the worker has written nothing since. */
  refused?: boolean;
  /** Set while the parent is stopping the worker. It is called at the end of the turn, instead of sending a report. */
  onStop?: () => void;
  /** Set once the end of the turn has been seen. Only the landing and the report remain. */
  end?: { forPeer: boolean };
  /** The result of landing the turn's work, and the repairs before it. They are kept so that a reload repeats neither. */
  landing?: LandResult;
  repairs?: number;
}

export function readAnswer({ answer }: WorkerTurn): string {
  return [...(answer?.parts.values() ?? [])].join("\n").trim();
}

/** Only the latest message counts as the answer. */
export function recordText(turn: WorkerTurn, messageId: string, partId: string, text: string): void {
  if (!text.trim()) return;
  turn.refused = false;
  if (turn.answer?.message !== messageId) turn.answer = { message: messageId, parts: new Map() };
  turn.answer.parts.set(partId, text);
}
