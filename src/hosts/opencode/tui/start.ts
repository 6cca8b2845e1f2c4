import type { Feature } from "../../../api/feature.js";
import { findNextAgeChange } from "../../../api/rows.js";
import type { Dialogs, Screen } from "../../../api/screen.js";
import type { View } from "../../../api/terminal.js";
import { ignore } from "../../../util/errors.js";
import { type Attention, notify } from "./attention.js";
import { TuiClient } from "./client.js";
import type { Connection } from "./client-connection.js";
import { catchPastes } from "./held-input.js";
import { type KeyHost, PromptKeys } from "./keys.js";
import { type HomeScreen, openSession } from "./opening.js";
import { loadToolkit, setUpOptional } from "./toolkit.js";
import type { Canvas } from "./widgets.js";

export type CommandRow = { name: string; description: string };

/** What differs between the TUIs of OpenCode 1 and 2. */
export interface TuiHost extends KeyHost, HomeScreen, Pick<Canvas, "colour">, Pick<Screen, "toast" | "showSession"> {
  attention: Attention | undefined;
  createDialogs(canvas: Canvas): Dialogs | undefined;
  /** `rows` are for the host's list of commands. The server adds the other commands to it. */
  bindKeys(keys: PromptKeys, rows: CommandRow[]): void;
  addWidgets(canvas: Canvas): void;
  /** Asks the server for its address. */
  seek(connection: Connection): Promise<unknown>;
  /** Tells `connection` what is on screen. It runs again whenever the host's state that it reads changes. */
  reportRoute(connection: Connection): void;
  /** Subscribes to the host's events about the server. */
  watchServer(connection: Connection, seek: () => void): void;
  onDispose(stop: () => void): void;
}

/** The keys are bound when this resolves. */
export async function startTui(features: readonly Feature[], host: TuiHost): Promise<TuiClient> {
  const kit = await loadToolkit();
  const [view, setView] = kit?.createSignal<View | undefined>(undefined) ?? [() => undefined, () => {}];
  const [now, setNow] = kit?.createSignal(Date.now()) ?? [Date.now, () => {}];
  const canvas: Canvas | undefined = kit && { kit, view, now, colour: host.colour, size: () => host.renderer };
  let ageTimer: NodeJS.Timeout | undefined;
  /** Draws the view now, and again when an age in it changes. */
  const draw = (shown: View | undefined): void => {
    clearTimeout(ageTimer);
    setNow(Date.now());
    setView(shown);
    const wait = findNextAgeChange(shown?.team?.rows ?? [], Date.now());
    if (wait !== undefined) ageTimer = setTimeout(draw, wait, shown).unref();
  };
  const screen: Screen = {
    toast: host.toast,
    notify: (text, isQuiet) => void notify(host.attention, text, isQuiet),
    showSession: host.showSession,
    columns: () => host.renderer.width,
    dialogs: canvas && host.createDialogs(canvas),
    isFree: () => keys.prompt?.plainText === "",
    isHome: () => client.connection.isHome,
    openSession: (line) => openSession(host, () => keys.prompt, line),
  };
  // Without the toolkit we cannot tell what is on screen, so we do not connect. The name then follows the last prompt.
  const seek = (): void => void (kit && host.seek(client.connection).catch(ignore("the connection seeks again")));
  const client: TuiClient = new TuiClient(screen, seek, draw);
  const keys: PromptKeys = new PromptKeys(client, host);
  await client.start(features);

  const rows = client.commands.filter(({ freeText }) => freeText === "terminal");
  setUpOptional("single Enter", () => host.bindKeys(keys, rows));
  setUpOptional("whole pastes", () => host.onDispose(catchPastes(host.renderer, keys)));
  if (!canvas) return client;
  setUpOptional("badge or sidebar", () => host.addWidgets(canvas));
  setUpOptional("way to the server", () => {
    host.onDispose(() => client.connection.close());
    host.onDispose(() => clearTimeout(ageTimer));
    canvas.kit.createRoot((dispose) => {
      host.onDispose(dispose);
      canvas.kit.createEffect(() => host.reportRoute(client.connection));
    });
    host.watchServer(client.connection, seek);
  });
  return client;
}
