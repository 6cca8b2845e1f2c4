import { toOneLine } from "../../../util/text.js";
import type { Range } from "./lines.js";
import type { Conflict } from "./trial.js";

const MAX_PLACES = 10;

const CAUSES = {
  added: "both worktrees add this file, with different content",
  deleted: "one worktree deletes this file and the other changes it",
  moved: "the worktrees disagree on where this file or its folder is",
  whole: "both worktrees change this file, and git cannot merge it by lines",
};

function quote(text: string): string {
  return JSON.stringify(toOneLine(text));
}

/** Where we only deleted lines, this names the line before the gap. */
function formatRange([start, end]: Range): string {
  return end - start > 1 ? `${start + 1}-${end}` : `${Math.max(end, 1)}`;
}

function formatWhere(path: string, { kind, places, path: mergedPath }: Conflict): string {
  const file = quote(path) + (mergedPath === path ? "" : ` (${quote(mergedPath)} in the merge)`);
  if (kind !== "lines") return `${file}: ${CAUSES[kind]}`;
  const shown = places.slice(0, MAX_PLACES).map(({ lines }) => formatRange(lines));
  const more = places.length > MAX_PLACES ? ` and ${places.length - MAX_PLACES} more places` : "";
  return `${file}, ${/^\d+$/.test(shown.join()) ? "line" : "lines"} ${shown.join(", ")}${more}`;
}

/** For the result of the edit. `names` are the peers of one other worktree. */
export function formatNote(path: string, conflict: Conflict, names: string[], worktree: string): string {
  const peers = `${names.map(quote).join(" and ")} (worktree ${quote(worktree)})`;
  return `Warning: your version would conflict with that of ${peers} in ${formatWhere(path, conflict)}. Agree with send_message on who changes it.`;
}

export function formatMail(path: string, conflict: Conflict, worktree: string): string {
  return `My version (worktree ${quote(worktree)}) would conflict with yours in ${formatWhere(path, conflict)}${conflict.kind === "lines" ? " of my copy" : ""}. Agree with send_message on who changes it.`;
}
