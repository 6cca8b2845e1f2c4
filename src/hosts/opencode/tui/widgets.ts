import type { Page } from "../../../api/screen.js";
import type { View } from "../../../api/terminal.js";
import type { KeyEvent } from "./held-input.js";
import type { Toolkit } from "./toolkit.js";

export const BOLD = 1;

export type Colour = "text" | "muted" | "accent" | "success" | "warning" | "error";

export interface Canvas {
  kit: Toolkit;
  /** Reactive, so that a change of theme shows at once. */
  colour(name: Colour): unknown;
  view(): View | undefined;
  /** Reactive. It moves on only when an age on screen would change. */
  now(): number;
  size(): { width: number; height: number };
}

export function label(
  { kit, colour }: Canvas,
  name: Colour,
  text: string,
  props: Record<string, unknown> = {},
): unknown {
  return kit.jsx("text", {
    wrapMode: "none",
    ...props,
    get fg() {
      return colour(name);
    },
    children: text,
  });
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
