import type { TuiPluginApi } from "@opencode-ai/plugin/tui";
import type { Dialogs, Screen } from "../../../api/screen.js";
import { pause } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { awaitAnswer, type Canvas, renderPage } from "../tui/widgets.js";

const CLEAR_MS = 50;

export function createDialogs({ ui }: TuiPluginApi, canvas: Canvas): Dialogs | undefined {
  if (typeof ui?.dialog?.replace !== "function" || typeof ui.DialogSelect !== "function") return undefined;
  const open = <T>(render: (answer: (value: T) => void) => unknown): Promise<T | undefined> =>
    awaitAnswer<T>(ui.dialog, (answer, onClose) => {
      ui.dialog.replace(() => render(answer), onClose);
      ui.dialog.setSize("large");
    });
  return {
    select: (title, placeholder, options) =>
      open((answer) => ui.DialogSelect({ title, placeholder, options, onSelect: ({ value }) => answer(value) })),
    prompt: (title, value, placeholder) =>
      open((answer) => ui.DialogPrompt({ title, value, placeholder, onConfirm: answer })),
    page: (page) => open((answer) => renderPage(canvas, page, answer)),
  };
}

/**
 * A toast that is showing while another route opens ends up hidden beneath that route, and so does each toast that
 * replaces it. So after a change of route we first show one that expires at once.
 */
export function createToast(api: TuiPluginApi): Screen["toast"] {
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
    if (cleared) cleared.then(() => show()).catch(ignore("there is no other place to show it"));
    else show();
  };
}
