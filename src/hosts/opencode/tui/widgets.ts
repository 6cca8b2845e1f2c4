import type { Page } from "../../../api/screen.js";
import type { View } from "../../../api/terminal.js";
import { toOneLine } from "../../../util/text.js";
import type { KeyEvent } from "./held-input.js";
import type { Toolkit } from "./toolkit.js";

const SIDEBAR_ROWS = 12;
const BOLD = 1;

export type Colour = "text" | "muted" | "accent" | "success" | "warning" | "error";

export interface Canvas {
  kit: Toolkit;
  /** Reactive, so that a change of theme shows at once. */
  colour(name: Colour): unknown;
  view(): View | undefined;
  size(): { width: number; height: number };
}

const STATE_COLOURS: Record<string, Colour> = { idle: "success", busy: "warning", "needs user": "error" };

function label({ kit, colour }: Canvas, name: Colour, text: string, props: Record<string, unknown> = {}): unknown {
  return kit.jsx("text", {
    wrapMode: "none",
    ...props,
    get fg() {
      return colour(name);
    },
    children: text,
  });
}

function row({ kit }: Canvas, children: unknown, props: Record<string, unknown> = {}): unknown {
  return kit.jsx("box", { flexDirection: "row", ...props, children });
}

/** The badge shares one line with the host's agent and model. */
export function renderBadge(canvas: Canvas): unknown {
  const parts = (): unknown[] => {
    const view = canvas.view();
    if (!view) return [];
    const counts = Object.entries({ held: view.held.length, waiting: view.waiting });
    const notes = counts.filter(([, count]) => count > 0).map(([what, count]) => `${count} ${what}`);
    return [
      label(canvas, "accent", `⇄ ${toOneLine(view.name, notes.length > 0 ? 14 : 20)}`),
      label(canvas, "muted", ` · ${view.peers.length} online`),
      ...notes.map((note) => label(canvas, "warning", ` · ${note}`)),
    ];
  };
  return row(canvas, parts, { flexShrink: 0 });
}

export function renderSidebar(canvas: Canvas): unknown {
  const lines = (): unknown[] => {
    const view = canvas.view();
    if (!view) return [];
    const more = view.peers.length - SIDEBAR_ROWS;
    return [
      label(canvas, "text", "Peers", { attributes: BOLD }),
      ...view.peers
        .slice(0, SIDEBAR_ROWS)
        .flatMap(({ name, state, notes }) => [
          row(canvas, [
            label(canvas, STATE_COLOURS[state] ?? "muted", "• "),
            label(canvas, "text", toOneLine(name, 22)),
            label(canvas, "muted", ` ${state}`),
          ]),
          ...notes.map((note) => label(canvas, "muted", `  ${toOneLine(note, 34)}`)),
        ]),
      ...(more > 0 ? [label(canvas, "muted", `and ${more} more: /peers`)] : []),
      ...(view.peers.length === 0 ? [label(canvas, "muted", "None online")] : []),
      ...(view.held.length > 0 ? [label(canvas, "warning", `${view.held.length} held: /peers-inbox`)] : []),
    ];
  };
  return canvas.kit.jsx("box", { children: lines });
}

/** A text that scrolls, for the inside of a dialog. */
export function renderPage(canvas: Canvas, { title, text, keys = {} }: Page, answer: (key: string) => void): unknown {
  const { kit, size } = canvas;
  const width = Math.max(20, Math.min(size().width, 88) - 8);
  const lines = text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil((line.length * 1.1) / width)), 0);
  const room = Math.max(3, Math.floor((size().height * 3) / 4) - 8);
  const hints = [
    ...Object.entries(keys).map(([key, action]) => `${key} ${action}`),
    `esc ${Object.keys(keys).length > 0 ? "back" : "close"}`,
  ];
  const body = kit.jsx("scrollbox", {
    height: Math.min(lines, room),
    // The dialog takes the focus from the prompt after it has drawn us.
    ref: (box: { focus(): void; isDestroyed: boolean }) => setTimeout(() => box.isDestroyed || box.focus(), 1),
    onKeyDown: (key: KeyEvent) => {
      if (key.ctrl || key.meta || !Object.hasOwn(keys, key.name)) return;
      key.preventDefault();
      answer(key.name);
    },
    children: label(canvas, "text", text, { wrapMode: "word" }),
  });
  return kit.jsx("box", {
    paddingLeft: 2,
    paddingRight: 2,
    paddingBottom: 1,
    gap: 1,
    children: [
      label(canvas, "text", title, { attributes: BOLD }),
      body,
      label(canvas, "muted", [...hints, ...(lines > room ? ["↑↓ scroll"] : [])].join(" · ")),
    ],
  });
}

/** Opens a dialog with `show`. Resolves to its answer, or to undefined if it closes without one. */
export function awaitAnswer<T>(
  dialog: { clear(): void },
  show: (answer: (value: T) => void, onClose: () => void) => void,
): Promise<T | undefined> {
  return new Promise((resolve) => {
    const answer = (value: T): void => {
      resolve(value);
      dialog.clear();
    };
    show(answer, () => setTimeout(resolve, 0, undefined));
  });
}
