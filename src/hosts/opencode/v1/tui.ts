import type { TuiPluginApi } from "@opencode-ai/plugin/tui";
import { COMMANDS } from "../../../features/messaging/commands.js";
import { TuiClient } from "../tui/client.js";
import { catchPastes } from "../tui/held-input.js";
import { PromptKeys } from "../tui/keys.js";
import type { View } from "../tui/protocol.js";
import { loadToolkit, optional, type Toolkit } from "../tui/toolkit.js";
import { badge, type Canvas, sidebar, type Tone } from "../tui/widgets.js";
import { offNotice } from "../versions.js";
import { announced, BEACON_EVENT, beacon, SEEK } from "./beacon.js";
import { createScreen } from "./screen.js";

const THEME_KEYS = {
  text: "text",
  muted: "textMuted",
  accent: "primary",
  success: "success",
  warning: "warning",
  error: "error",
} as const;

interface PaletteEntry {
  command: { slashName?: string; slashAliases?: string[] };
}

function followRoute(api: TuiPluginApi, kit: Toolkit, terminal: TuiClient): void {
  const stop = kit.createRoot((dispose) => {
    kit.createEffect(() => {
      const route = api.route.current;
      const sessionId = "params" in route ? route.params?.sessionID : undefined;
      // Other routes, such as a plugin's page, leave the name where it is. So does the stand-in id of --continue.
      if (route.name === "home") terminal.connection.show(null);
      else if (route.name === "session" && typeof sessionId === "string" && sessionId.startsWith("ses"))
        terminal.connection.show(sessionId);
    });
    return dispose;
  });
  api.lifecycle.onDispose(stop);
}

function bindKeys(api: TuiPluginApi, keys: PromptKeys): void {
  const bound = (command: string, cmd: () => boolean): unknown[] =>
    api.tuiConfig.keybinds.get(command).map(({ key }: { key: unknown }) => ({ key, cmd }));
  const layer = api.keymap.registerLayer({
    priority: 10,
    bindings: [
      ...bound("input.submit", () => keys.enter()),
      ...bound("prompt.autocomplete.next", () => keys.browse()),
      ...bound("prompt.autocomplete.prev", () => keys.browse()),
      { key: "tab", cmd: () => keys.tab() },
    ],
  });
  api.lifecycle.onDispose(layer);
  // The server gives the other commands their rows.
  const commands = COMMANDS.filter(({ freeText }) => freeText).map(({ name, description }) => ({
    name: `peermesh.${name}`,
    title: description,
    category: "Peers",
    namespace: "palette",
    slashName: name,
    run: () => keys.pick(name),
  }));
  api.lifecycle.onDispose(api.keymap.registerLayer({ commands }));
}

/** The host's commands are in its keymap, and the user's, with skills and MCP prompts, on its server. */
function slashNamesOf(api: TuiPluginApi): () => string[] | undefined {
  let served: string[] | undefined;
  const load = (): void => {
    api.client.command.list().then(
      ({ data }) => {
        served = data?.map(({ name }) => name);
      },
      () => {},
    );
  };
  optional("list of commands", load);
  return () => {
    if (typeof api.keymap.getCommandEntries !== "function") return undefined;
    optional("list of commands", load);
    const entries: PaletteEntry[] = api.keymap.getCommandEntries({ visibility: "reachable", namespace: "palette" });
    return (
      served && [
        ...served,
        ...entries.flatMap(({ command }) => [command.slashName ?? [], command.slashAliases ?? []].flat()),
      ]
    );
  };
}

export async function tui(api: TuiPluginApi): Promise<void> {
  const notice = offNotice(api.app?.version ?? "");
  if (notice) return api.ui.toast({ title: "peermesh", message: notice, variant: "warning" });
  const kit = await loadToolkit();
  const [view, setView] = kit?.createSignal<View | undefined>(undefined) ?? [() => undefined, () => {}];
  const canvas: Canvas | undefined = kit && {
    kit,
    view,
    colour: (tone: Tone) => api.theme.current[THEME_KEYS[tone]],
    size: () => api.renderer,
  };
  const screen = createScreen(api, canvas, () => keys.prompt);
  const seek = (): void => void api.client.tui.publish({ body: beacon(SEEK) }).catch(() => {});
  const terminal = new TuiClient(screen, () => optional("way to the server", seek), setView);
  const keys: PromptKeys = new PromptKeys(terminal, screen, {
    focused: () => (api.ui?.dialog?.open ? undefined : api.renderer.currentFocusedRenderable),
    slashNames: slashNamesOf(api),
  });

  optional("single Enter", () => bindKeys(api, keys));
  optional("whole pastes", () => api.lifecycle.onDispose(catchPastes(api.renderer, keys)));
  if (!canvas) return;
  optional("badge or sidebar", () => {
    const slots = {
      home_prompt_right: () => badge(canvas),
      session_prompt_right: () => badge(canvas),
      sidebar_content: () => sidebar(canvas),
    };
    api.slots.register({ order: 150, slots });
  });
  // A terminal that cannot say what is on its screen stays away, and its server keeps the name on the last prompt.
  optional("way to the server", () => {
    followRoute(api, canvas.kit, terminal);
    const stop = api.event.on(BEACON_EVENT, ({ properties }) => {
      const address = announced(properties.command);
      if (address) terminal.connection.connect(address);
    });
    api.lifecycle.onDispose(stop);
    api.lifecycle.onDispose(() => terminal.connection.close());
    terminal.connection.start();
  });
}
