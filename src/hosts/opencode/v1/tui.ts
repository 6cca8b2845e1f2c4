import type { TuiPluginApi } from "@opencode-ai/plugin/tui";
import type { Feature } from "../../../api/feature.js";
import { formatOffNotice } from "../../../api/opencode-version.js";
import { ignore } from "../../../util/errors.js";
import type { PromptKeys } from "../tui/keys.js";
import { type CommandRow, startTui } from "../tui/start.js";
import { renderBadge, renderNeedLine, renderSidebar } from "../tui/team-widgets.js";
import { BEACON_EVENT, createBeacon, parseAnnouncement, SEEK } from "./beacon.js";
import { createDialogs, createToast } from "./screen.js";

interface PaletteEntry {
  command: { slashName?: string; slashAliases?: string[] };
}

function bindKeys(api: TuiPluginApi, keys: PromptKeys, rows: CommandRow[]): void {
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
  const commands = rows.map(({ name, description }) => ({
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
function trackSlashNames(api: TuiPluginApi): () => string[] | undefined {
  let served: string[] | undefined;
  const load = async (): Promise<void> => {
    served = (await api.client.command.list()).data?.map(({ name }) => name);
  };
  const refresh = (): void => void load().catch(ignore("without the list, only full command names are taken"));
  refresh();
  return () => {
    if (typeof api.keymap.getCommandEntries !== "function") return undefined;
    refresh();
    const entries: PaletteEntry[] = api.keymap.getCommandEntries({ visibility: "reachable", namespace: "palette" });
    return served?.concat(
      entries.flatMap(({ command }) => [command.slashName ?? [], command.slashAliases ?? []].flat()),
    );
  };
}

export async function tui(features: readonly Feature[], api: TuiPluginApi): Promise<void> {
  const notice = formatOffNotice(api.app?.version ?? "");
  if (notice) return api.ui.toast({ title: "peermesh", message: notice, variant: "warning" });
  const canSubmit = typeof api.keymap?.dispatchCommand === "function";
  await startTui(features, {
    renderer: api.renderer,
    colour: (name) => api.theme.current[name === "muted" ? "textMuted" : name === "accent" ? "primary" : name],
    toast: createToast(api),
    attention: api.attention,
    showSession: api.route?.navigate && ((sessionID) => api.route.navigate("session", { sessionID })),
    createDialogs: (canvas) => createDialogs(api, canvas),
    focused: () => (api.ui?.dialog?.open ? undefined : api.renderer.currentFocusedRenderable),
    slashNames: trackSlashNames(api),
    isHome: () => api.route.current.name === "home",
    submit: canSubmit ? () => api.keymap.dispatchCommand("prompt.submit") : undefined,
    bindKeys: (keys, rows) => bindKeys(api, keys, rows),
    addWidgets(canvas) {
      const badge = () => renderBadge(canvas);
      const slots = {
        home_prompt_right: badge,
        session_prompt_right: badge,
        app_bottom: () => renderNeedLine(canvas, 2),
        sidebar_content: () => renderSidebar(canvas),
      };
      api.slots.register({ order: 150, slots });
    },
    seek: async () => api.client.tui.publish({ body: createBeacon(SEEK) }),
    reportRoute(connection) {
      const route = api.route.current;
      const sessionId = "params" in route ? route.params?.sessionID : undefined;
      // Other routes, such as a plugin's page, leave the name where it is. So does the placeholder id of --continue.
      if (route.name === "home") connection.show(null);
      else if (route.name === "session" && typeof sessionId === "string" && sessionId.startsWith("ses"))
        connection.show(sessionId);
    },
    watchServer(connection) {
      const stop = api.event.on(BEACON_EVENT, ({ properties }) => {
        const address = parseAnnouncement(properties.command);
        if (address) connection.connect(address);
      });
      api.lifecycle.onDispose(stop);
      connection.start();
    },
    onDispose: (stop) => api.lifecycle.onDispose(stop),
  });
}
