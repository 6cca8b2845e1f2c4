import type { Page } from "../../../api/screen.js";
import type { View } from "./protocol.js";
import type { Toolkit } from "./toolkit.js";

const SIDEBAR_ROWS = 12;
const BOLD = 1;

export type Tone = "text" | "muted" | "accent" | "success" | "warning" | "error";

export interface Canvas {
  kit: Toolkit;
  /** Reactive, so that a change of theme shows at once. */
  colour(tone: Tone): unknown;
  view(): View | undefined;
  size(): { width: number; height: number };
}

const STATE_TONES: Record<string, Tone> = { idle: "success", busy: "warning", "needs user": "error" };

function label({ kit, colour }: Canvas, tone: Tone, text: string, props: Record<string, unknown> = {}): unknown {
  return kit.jsx("text", {
    wrapMode: "none",
    ...props,
    get fg() {
      return colour(tone);
    },
    children: text,
  });
}

function row({ kit }: Canvas, children: unknown, props: Record<string, unknown> = {}): unknown {
  return kit.jsx("box", { flexDirection: "row", ...props, children });
}

function cut(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

function mailNotes(view: View): string[] {
  return [
    ...(view.held.length > 0 ? [`${view.held.length} held`] : []),
    ...(view.waiting > 0 ? [`${view.waiting} waiting`] : []),
  ];
}

/** It shares one line with the host's agent and model. */
export function badge(canvas: Canvas): unknown {
  const parts = (): unknown[] => {
    const view = canvas.view();
    if (!view) return [];
    const notes = mailNotes(view);
    return [
      label(canvas, "accent", `⇄ ${cut(view.name, notes.length > 0 ? 14 : 20)}`),
      label(canvas, "muted", ` · ${view.peers.length} online`),
      ...notes.map((note) => label(canvas, "warning", ` · ${note}`)),
    ];
  };
  return row(canvas, parts, { flexShrink: 0 });
}

export function sidebar(canvas: Canvas): unknown {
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
            label(canvas, STATE_TONES[state] ?? "muted", "• "),
            label(canvas, "text", cut(name, 22)),
            label(canvas, "muted", ` ${state}`),
          ]),
          ...notes.map((note) => label(canvas, "muted", `  ${cut(note, 34)}`)),
        ]),
      ...(more > 0 ? [label(canvas, "muted", `and ${more} more: /peers`)] : []),
      ...(view.peers.length === 0 ? [label(canvas, "muted", "None online")] : []),
      ...(view.held.length > 0 ? [label(canvas, "warning", `${view.held.length} held: /peers-inbox`)] : []),
    ];
  };
  return canvas.kit.jsx("box", { children: lines });
}

interface Key {
  name: string;
  ctrl: boolean;
  meta: boolean;
  preventDefault(): void;
}

/** A text that scrolls, for the inside of a dialog. */
export function pageBody(canvas: Canvas, { title, text, keys = {} }: Page, answer: (key: string) => void): unknown {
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
    onKeyDown: (key: Key) => {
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
