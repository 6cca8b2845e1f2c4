import type { TuiPluginApi } from "@opencode-ai/plugin/tui";
import type { Screen } from "../../../api/screen.js";
import { pause } from "../../../util/async.js";
import type { Prompt } from "../tui/keys.js";
import { openSession } from "../tui/opening.js";
import { type Canvas, pageBody } from "../tui/widgets.js";

const CLEAR_MS = 50;

function dialogsOf({ ui }: TuiPluginApi, canvas: Canvas): Screen["dialogs"] {
  const open = <T>(size: "medium" | "large", render: (answer: (value: T) => void) => unknown): Promise<T | undefined> =>
    new Promise((resolve) => {
      const answer = (value: T): void => {
        resolve(value);
        ui.dialog.clear();
      };
      ui.dialog.replace(
        () => render(answer),
        () => setTimeout(resolve, 0, undefined),
      );
      ui.dialog.setSize(size);
    });
  return {
    select: (title, placeholder, options) =>
      open("large", (answer) =>
        ui.DialogSelect({ title, placeholder, options, onSelect: ({ value }) => answer(value) }),
      ),
    prompt: (title, value, placeholder = "Your message") =>
      open("large", (answer) => ui.DialogPrompt({ title, value, placeholder, onConfirm: answer })),
    page: (page) => open("large", (answer) => pageBody(canvas, page, answer)),
  };
}

/**
 * A toast that is up while another route opens ends up beneath that route, and so does each that replaces it.
 * One that runs out at once breaks the chain.
 */
function toasterOf(api: TuiPluginApi): Screen["toast"] {
  let lastRoute: string | undefined;
  let cleared: Promise<void> | undefined;
  return (message, variant) => {
    const show = (duration?: number): void => api.ui?.toast?.({ title: "peermesh", message, variant, duration });
    const route = api.route?.current.name;
    if (route !== (lastRoute ?? route)) {
      show(1);
      cleared = pause(CLEAR_MS);
    }
    lastRoute = route;
    if (cleared) cleared.then(() => show()).catch(() => {});
    else show();
  };
}

export function createScreen(
  api: TuiPluginApi,
  canvas: Canvas | undefined,
  promptOf: () => Prompt | undefined,
): Screen {
  const hasDialogs = typeof api.ui?.dialog?.replace === "function" && typeof api.ui.DialogSelect === "function";
  return {
    toast: toasterOf(api),
    dialogs: canvas && hasDialogs ? dialogsOf(api, canvas) : undefined,
    isFree: () => promptOf()?.plainText === "",
    openSession: async (line) =>
      typeof api.keymap?.dispatchCommand === "function" &&
      openSession(
        {
          renderer: api.renderer,
          promptOf,
          isHome: () => api.route.current.name === "home",
          submit: () => api.keymap.dispatchCommand("prompt.submit"),
        },
        line,
      ),
  };
}
