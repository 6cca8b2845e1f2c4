import { cutToBytes } from "../../util/text.js";
import { readAnswer, type WorkerTurn } from "./turn.js";

const CUT = "\n[Cut to the message limit. Ask the worker for the rest.]";

interface ReportDetails {
  /** Describes the worker's worktree. */
  place?: string;
  /** What became of its work, and what it answered before that went back to it. */
  landing?: string;
  firstAnswer?: string;
}

/** Builds the message for the parent, in at most `maxBytes`. The worker's words come last, so a cut takes them first. */
export function formatReport(turn: WorkerTurn, details: ReportDetails, maxBytes: number): string {
  const { place, landing, firstAnswer } = details;
  const failure = turn.refused ? "has stopped, because a permission or question was refused" : turn.failure;
  const words = [firstAnswer, readAnswer(turn)].filter(Boolean).join("\n\n");
  const outcome = failure ?? (words ? "has finished" : "has finished without an answer");
  const opening = [`Your worker ${outcome}.`, place, landing].filter(Boolean).join(" ");
  const text = (words ? `${opening}\n${failure ? "Its last words:" : ""}\n${words}` : opening).toWellFormed();
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return maxBytes > 2 * CUT.length ? cutToBytes(text, maxBytes - CUT.length) + CUT : cutToBytes(text, maxBytes);
}
