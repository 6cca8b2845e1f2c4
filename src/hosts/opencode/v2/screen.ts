import type { Screen } from "../../../api/screen.js";
import type { Prompt } from "../tui/keys.js";
import { openSession } from "../tui/opening.js";
import { type Canvas, pageBody } from "../tui/widgets.js";
import type { TuiContext } from "./tui-api.js";

function dialogsOf({ ui: { dialog } }: TuiContext, canvas: Canvas): Screen["dialogs"] {
  /** Showing a dialog resets the size. */
  const large = <T>(shown: Promise<T>): Promise<T> => {
    dialog.set({ size: "large" });
    return shown;
  };
  return {
    select: (title, placeholder, options) => large(dialog.select({ title, placeholder, options })),
    prompt: (title, value, placeholder = "Your message") => large(dialog.prompt({ title, value, placeholder })),
    page: (page) =>
      large(
        new Promise((resolve) => {
          const answer = (key: string): void => {
            resolve(key);
            dialog.clear();
          };
          dialog.show(
            () => pageBody(canvas, page, answer),
            () => setTimeout(resolve, 0, undefined),
          );
        }),
      ),
  };
}

export function createScreen(ctx: TuiContext, canvas: Canvas | undefined, promptOf: () => Prompt | undefined): Screen {
  return {
    toast: (message, variant) => ctx.ui.toast?.show({ title: "peermesh", message, variant }),
    dialogs: canvas && typeof ctx.ui.dialog?.select === "function" ? dialogsOf(ctx, canvas) : undefined,
    isFree: () => promptOf()?.plainText === "",
    openSession: async (line) =>
      typeof ctx.keymap?.dispatch === "function" &&
      openSession(
        {
          renderer: ctx.renderer,
          promptOf,
          isHome: () => ctx.ui.router.current().type === "home",
          submit: () => ctx.keymap.dispatch("prompt.submit"),
        },
        line,
      ),
  };
}
