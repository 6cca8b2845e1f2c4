import type { Dialogs } from "../../../api/screen.js";
import { awaitAnswer, type Canvas, renderPage } from "../tui/widgets.js";
import type { TuiContext } from "./tui-api.js";

export function createDialogs({ ui: { dialog } }: TuiContext, canvas: Canvas): Dialogs | undefined {
  if (typeof dialog?.select !== "function") return undefined;
  /** Showing a dialog resets the size. */
  const large = <T>(shown: Promise<T>): Promise<T> => {
    dialog.set({ size: "large" });
    return shown;
  };
  return {
    select: (title, placeholder, options) => large(dialog.select({ title, placeholder, options })),
    prompt: (title, value, placeholder) => large(dialog.prompt({ title, value, placeholder })),
    page: (page) =>
      large(
        awaitAnswer<string>(dialog, (answer, onClose) => dialog.show(() => renderPage(canvas, page, answer), onClose)),
      ),
  };
}
