import type { Row } from "../../api/rows.js";
import type { Screen } from "../../api/screen.js";
import type { View } from "../../api/terminal.js";
import { formatNeed, isPrompt, type Need } from "../../registry/needs.js";
import { toOneLine } from "../../util/text.js";

/** The needs that a terminal knows of, by project. */
export type KnownNeeds = Map<string, Set<string>>;

/** The time of held mail moves as messages are decided, and that of an earlier release's prompt with any change. */
function toKey({ id, to }: Row, { kind, since }: Need): string {
  return kind === "held mail" || kind === "prompt" ? `${to} ${kind}` : `${id} ${kind} ${since}`;
}

/** Tells the user of each need that is new in this view. What a project's first view has is not new. */
export function announceNeeds({ team }: View, known: KnownNeeds, screen: Screen): void {
  if (!team) return;
  const { own, rows, project, openable } = team;
  const needs = [...(own ? [own] : []), ...rows]
    .filter((row) => row.project === project)
    .flatMap((row) => row.needs.map((need) => ({ row, need, key: toKey(row, need) })));
  const before = known.get(project);
  // A peer that is not listed may only be restarting, so its needs stay known.
  const listed = new Set([own, ...rows].flatMap((row) => (row ? [row.id, row.to] : [])));
  const kept = [...(before ?? [])].filter((key) => !listed.has(key.slice(0, key.indexOf(" "))));
  known.set(project, new Set([...kept, ...needs.map(({ key }) => key)]));
  if (!before || !team.notify) return;

  // The host itself announces the prompts and failures of the session on screen.
  const fresh = needs.filter(({ row, need, key }) => !before.has(key) && (row !== own || need.kind === "held mail"));
  const describe = ({ row, need }: (typeof needs)[number]): string =>
    `"${row.name}" needs you: ${toOneLine(formatNeed(need), 100)}`;
  const [first] = fresh;
  if (!first) return;
  const more = fresh.length > 1 ? ` (and ${fresh.length - 1} more)` : "";
  const hasHostSound = fresh.every(({ row, need }) => openable.includes(row.id) && isPrompt(need));
  screen.notify(describe(first) + more, hasHostSound);
  // This terminal's own held mail has a toast already.
  if (first.row === own) return;
  // OpenCode's own prompt says neither who asks nor where.
  const { branch, directory } = first.row;
  const place = isPrompt(first.need) ? `It works ${branch ? `on ${branch}` : `in ${directory}`}. ` : "";
  screen.toast(`${describe(first)}${more}\n${place}See /peers.`, "warning");
}
