import type { HostEvent } from "../../api/feature.js";
import { toOneLine } from "../../util/text.js";
import type { LandResult } from "../landing/result.js";
import type { LandingRights } from "./landing-rights.js";
import { type Ending, formatFailure, INTERRUPTED, type Step, type Wait } from "./life.js";

/** What `spawn_agent` with `land` leaves for the end of each of the worker's turns. Its rights outlast a restart. */
export interface LandingOrder {
  rights: LandingRights;
  /** How often the present task has gone back to the worker. */
  repairs: number;
  /** The worker's answer before its work first went back to it. */
  firstAnswer?: string;
}

/** A worker's current turn. Other releases read it from a process-wide slot, so the field names must not change. */
export interface WorkerTurn extends Ending {
  directory: string;
  /** The message id of the report. It makes sending the report again after a reload harmless. */
  id: string;
  /** Unset until the host has started the turn. */
  begun?: boolean;
  /** The text parts of the latest message that has text. */
  answer?: { message: string; parts: Map<string, string> };
  /** The ids of the tool calls that are at work. */
  calls?: Set<string>;
  /** Set while the worker is being stopped, and called at the end of the turn. */
  onStop?: () => void;
  /** Set once the end of the turn has been seen. Only the landing and the report remain. */
  end?: { forPeer: boolean; at?: number; jobWait?: Wait };
  /** The result of landing the turn's work, and the repairs before it. They are kept so that a reload repeats neither. */
  landing?: LandResult;
  repairs?: number;
  /** What the life cycle has made of its end. */
  step?: Step;
}

export function readAnswer({ answer }: WorkerTurn): string {
  return [...(answer?.parts.values() ?? [])].join("\n").trim();
}

/** Only the latest message counts as the answer, unless the host has asked it to continue one that was cut off. */
function recordText(turn: WorkerTurn, messageId: string, partId: string, text: string): void {
  if (!text.trim()) return;
  turn.refused = false;
  turn.hasLastWord = true;
  if (turn.answer?.message !== messageId) {
    turn.answer = { message: messageId, parts: new Map(turn.isWhole === false ? turn.answer?.parts : []) };
    // That the step before was whole says nothing of this one.
    if (turn.isWhole) turn.isWhole = undefined;
  }
  turn.answer.parts.set(`${messageId} ${partId}`, text);
}

export function recordEvent(turn: WorkerTurn, event: HostEvent): void {
  if (event.type === "modelText") recordText(turn, event.messageId, event.partId, event.text);
  if (event.type === "stepEnded") turn.isWhole = event.isWhole;
  if (event.type === "toolStarted" || event.type === "toolEnded") turn.hasLastWord = false;
  if (event.type === "promptRefused") turn.refused = true;
  if (event.type === "turnFailed")
    turn.failure ??= event.error === undefined ? INTERRUPTED : formatFailure(toOneLine(event.error, 500));
}
