/** The team on OpenCode's screen: the badge, the line for who needs the user, and the sidebar. */
import { formatActivity, formatAge, formatCost, formatTokens, type Row, sumUsage } from "../../../api/rows.js";
import { listRows } from "../../../api/terminal.js";
import { isPrompt } from "../../../registry/needs.js";
import { toOneLine } from "../../../util/text.js";
import { BOLD, type Canvas, type Colour, label } from "./widgets.js";

const SIDEBAR_ROWS = 12;
const SIDEBAR_WIDTH = 34;
const STATE_COLOURS: Record<string, Colour> = {
  idle: "success",
  finished: "success",
  busy: "warning",
  working: "warning",
  "needs user": "error",
};

function line({ kit }: Canvas, children: unknown, props: Record<string, unknown> = {}): unknown {
  return kit.jsx("box", { flexDirection: "row", ...props, children });
}

function joinFacts(...facts: (string | undefined)[]): string {
  return facts.filter(Boolean).join(" · ");
}

const needsUser = ({ needs }: Row): boolean => needs.length > 0;

/** The badge shares one line with the host's agent and model. */
export function renderBadge(canvas: Canvas): unknown {
  const parts = (): unknown[] => {
    const view = canvas.view();
    if (!view) return [];
    const rows = listRows(view);
    const workers = rows.filter(({ isWorker, isOnline }) => isWorker && isOnline).length;
    const needy = rows.filter(needsUser).length;
    const counts = Object.entries({ held: view.held.length, waiting: view.waiting });
    const notes = counts.filter(([, count]) => count > 0).map(([what, count]) => `${count} ${what}`);
    const need = notes.length > 0 ? ` · ${needy}!` : ` · ${needy} ${needy === 1 ? "needs" : "need"} you`;
    return [
      label(canvas, "accent", `⇄ ${toOneLine(view.name, notes.length + needy > 0 ? 14 : 20)}`),
      label(canvas, "muted", ` · ${view.peers.length + workers} online`),
      ...notes.map((note) => label(canvas, "warning", ` · ${note}`)),
      ...(needy > 0 ? [label(canvas, "error", need)] : []),
    ];
  };
  return line(canvas, parts, { flexShrink: 0 });
}

/** Names the longest wait. It also shows where the sidebar is hidden, and while a permission prompt hides the badge. */
export function renderNeedLine(canvas: Canvas, margin: number): unknown {
  const parts = (): unknown[] => {
    const view = canvas.view();
    const needy = view ? listRows(view).filter(needsUser) : [];
    // The host's prompt does not say which worker asks.
    const first = needy.find(({ id, needs }) => view?.team?.openable.includes(id) && needs.some(isPrompt)) ?? needy[0];
    if (!first) return [];
    const now = canvas.now();
    const fixed = { flexShrink: 0 };
    return [
      label(canvas, "error", `! ${toOneLine(first.name, 20)} needs you `, fixed),
      label(canvas, "muted", `${formatAge(first.since, now)} `, fixed),
      label(canvas, "text", formatActivity(first, now), { flexShrink: 1 }),
      label(canvas, "muted", ` · ${needy.length > 1 ? `${needy.length - 1} more: ` : ""}/peers`, fixed),
    ];
  };
  return line(canvas, parts, { flexShrink: 0, paddingLeft: margin, paddingRight: margin });
}

function renderPeer(canvas: Canvas, row: Row): unknown[] {
  const { name, state, since, parent, branch, todo, notes, usage } = row;
  const now = canvas.now();
  const status = ` ${state} ${formatAge(since, now)}`.trimEnd();
  const isUrgent = needsUser(row) || row.retry !== undefined;
  const activity = toOneLine(formatActivity(row, now), isUrgent ? 2 * SIDEBAR_WIDTH - 8 : SIDEBAR_WIDTH);
  const facts = [
    joinFacts(parent && `of ${toOneLine(parent, 14)}`, usage && `${formatTokens(usage)} tok`, formatCost(usage)),
    branch && `branch ${branch}`,
    todo && `todo ${todo}`,
    ...notes,
  ];
  return [
    line(canvas, [
      label(canvas, STATE_COLOURS[state] ?? "muted", "• "),
      label(canvas, "text", toOneLine(name, Math.max(SIDEBAR_WIDTH - status.length, 10))),
      label(canvas, "muted", status),
    ]),
    ...(activity ? [label(canvas, isUrgent ? "warning" : "muted", activity, { marginLeft: 2, wrapMode: "word" })] : []),
    ...facts.flatMap((fact) => (fact ? [label(canvas, "muted", `  ${toOneLine(fact, SIDEBAR_WIDTH)}`)] : [])),
  ];
}

export function renderSidebar(canvas: Canvas): unknown {
  const lines = (): unknown[] => {
    const view = canvas.view();
    if (!view) return [];
    const rows = listRows(view);
    const more = rows.length - SIDEBAR_ROWS;
    const used = sumUsage(rows);
    return [
      line(canvas, [
        label(canvas, "text", "Peers", { attributes: BOLD }),
        label(canvas, "muted", used ? ` ${joinFacts(`${formatTokens(used)} tokens`, formatCost(used))}` : ""),
      ]),
      ...rows.slice(0, SIDEBAR_ROWS).flatMap((row) => renderPeer(canvas, row)),
      ...(more > 0 ? [label(canvas, "muted", `and ${more} more: /peers`)] : []),
      ...(rows.length === 0 ? [label(canvas, "muted", "None online")] : []),
      ...(view.held.length > 0 ? [label(canvas, "warning", `${view.held.length} held: /peers-inbox`)] : []),
    ];
  };
  return canvas.kit.jsx("box", { children: lines });
}
