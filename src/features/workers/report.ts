/** One turn of a worker, as far as it has come. */
export interface WorkerTurn {
  directory: string;
  /** Of its report, which may be sent again after a reload. */
  id: string;
  /** Unset until the host has started the turn. */
  begun?: boolean;
  /** The text parts of its latest message that has any. */
  answer?: { message: string; parts: Map<string, string> };
  /** How it broke off, as a phrase after "Your worker". */
  failure?: string;
  /** A permission or question was refused, and it has said nothing since. */
  refused?: boolean;
  /** The parent is stopping it, and needs no report. Called at the end of the turn. */
  onStop?: () => void;
}

const CUT = "\n[Cut to the message limit. Ask the worker for the rest.]";

function head(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** What the parent is told, in at most `maxBytes`. `place` says where the work is. */
export function formatReport(shift: WorkerTurn, place: string | undefined, maxBytes: number): string {
  const { answer, refused } = shift;
  const failure = refused ? "has stopped, because a permission or question was refused" : shift.failure;
  const words = [...(answer?.parts.values() ?? [])].join("\n").trim();
  const outcome = failure ?? (words ? "has finished" : "has finished without an answer");
  const opening = [`Your worker ${outcome}.`, place].filter(Boolean).join(" ");
  const text = (words ? `${opening}\n${failure ? "Its last words:" : ""}\n${words}` : opening).toWellFormed();
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return maxBytes > 2 * CUT.length ? head(text, maxBytes - CUT.length) + CUT : head(text, maxBytes);
}
