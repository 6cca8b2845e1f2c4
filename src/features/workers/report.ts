import { cutToBytes } from "../../util/text.js";
import type { WorkerTurn } from "./turn.js";

const CUT = "\n[Cut to the message limit. Ask the worker for the rest.]";

/** Builds the message for the parent, in at most `maxBytes`. `place` describes the worker's worktree. */
export function formatReport(turn: WorkerTurn, place: string | undefined, maxBytes: number): string {
  const { answer, refused } = turn;
  const failure = refused ? "has stopped, because a permission or question was refused" : turn.failure;
  const words = [...(answer?.parts.values() ?? [])].join("\n").trim();
  const outcome = failure ?? (words ? "has finished" : "has finished without an answer");
  const opening = [`Your worker ${outcome}.`, place].filter(Boolean).join(" ");
  const text = (words ? `${opening}\n${failure ? "Its last words:" : ""}\n${words}` : opening).toWellFormed();
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return maxBytes > 2 * CUT.length ? cutToBytes(text, maxBytes - CUT.length) + CUT : cutToBytes(text, maxBytes);
}
