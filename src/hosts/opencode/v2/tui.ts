import { z } from "zod";
import type { Screen } from "../../../api/screen.js";
import { COMMANDS } from "../../../features/messaging/commands.js";
import { makePrintable } from "../../../util/text.js";
import { TuiClient } from "../tui/client.js";
import { catchPastes } from "../tui/held-input.js";
import { PromptKeys } from "../tui/keys.js";
import { address, type View } from "../tui/protocol.js";
import { loadToolkit, optional, type Toolkit } from "../tui/toolkit.js";
import { badge, type Canvas, sidebar, type Tone } from "../tui/widgets.js";
import { RPC } from "./rpc.js";
import { createScreen } from "./screen.js";
import type { KeyCommand, TuiContext } from "./tui-api.js";

const found = z.object({ address });
const notice = z.object({ text: z.string(), sessionID: z.string().optional() });
const created = z.object({ sessionID: z.string() });

function colourOf({ theme: { text } }: TuiContext, tone: Tone): unknown {
  if (tone === "text") return text.base;
  return tone === "muted" ? text.muted : text.feedback[tone === "accent" ? "info" : tone].base;
}

/** The service has one instance of our server entry for each directory. Undefined while a session is still loading. */
function directoryOnScreen(ctx: TuiContext): string | undefined {
  const route = ctx.ui.router.current();
  if (route.type === "session") return ctx.data.session.get(route.sessionID)?.location.directory;
  return (ctx.location ?? ctx.data.location.default()).directory;
}

function bindKeys({ keymap }: TuiContext, keys: PromptKeys, terminal: TuiClient): void {
  // Read once: a layer that followed the keymap would itself change it.
  const submitKeys = keymap.shortcuts("input.submit");
  keymap.layer(() => ({
    mode: "global",
    priority: 10,
    commands: [
      ...submitKeys.map((bind) => ({ bind, run: () => keys.enter() })),
      { bind: "tab", run: () => keys.tab() },
    ],
  }));
  keymap.layer(() => ({
    mode: "autocomplete",
    priority: 10,
    commands: ["next", "prev"].map((way) => ({ id: `prompt.autocomplete.${way}`, run: () => keys.browse() })),
  }));
  // The server gives the other commands their rows.
  const commands = COMMANDS.filter(({ freeText }) => freeText).map(
    ({ name, description }): KeyCommand => ({
      id: `peermesh.${name}`,
      title: description,
      group: "Peers",
      palette: true,
      slash: { name, arguments: true },
      run: (words) => (words ? void terminal.run({ name, words }) : keys.pick(name)),
    }),
  );
  keymap.layer(() => ({ mode: "global", commands }));
}

/** The host's commands are in its keymap, and the user's, with MCP prompts, on its server. */
function slashNamesOf(ctx: TuiContext): string[] | undefined {
  const directory = directoryOnScreen(ctx);
  if (directory === undefined || typeof ctx.keymap.commands !== "function") return undefined;
  return ctx.data.location.command
    .list({ directory })
    ?.map(({ name }) => name)
    .concat(ctx.keymap.commands().flatMap(({ slash }) => (slash ? [slash.name, ...(slash.aliases ?? [])] : [])));
}

/** The call also loads a directory again that the service has evicted. */
async function findServer(ctx: TuiContext, { connection }: TuiClient): Promise<void> {
  const directory = directoryOnScreen(ctx);
  if (directory === undefined) return;
  const answer = found.parse(await ctx.client.rpc(RPC).address({}, { location: { directory } }));
  if (directory === directoryOnScreen(ctx)) connection.connect(answer.address);
}

function followRoute(ctx: TuiContext, kit: Toolkit, { connection }: TuiClient): () => void {
  let served: string | undefined;
  return kit.createRoot((dispose) => {
    kit.createEffect(() => {
      const route = ctx.ui.router.current();
      const directory = directoryOnScreen(ctx);
      // A plugin's page leaves the name where it is.
      if (route.type === "plugin" || directory === undefined) return;
      if (directory !== served) connection.moveOn();
      served = directory;
      connection.show(route.type === "session" ? route.sessionID : null);
    });
    return dispose;
  });
}

function followNotices(ctx: TuiContext, terminal: TuiClient, screen: Screen): () => void {
  return ctx.client.rpc(RPC).events.on("notice", ({ data, location }) => {
    const { text, sessionID } = notice.safeParse(data).data ?? {};
    const route = ctx.ui.router.current();
    if (text === undefined) return;
    if (route.type === "session" && route.sessionID === sessionID) terminal.answer(makePrintable(text)).catch(() => {});
    else if (!sessionID && location?.directory === directoryOnScreen(ctx)) screen.toast(makePrintable(text), "warning");
  });
}

export async function setup(given: unknown): Promise<(() => void) | undefined> {
  // Version 1 may call this too, with a context that has no screen.
  if (!(given as Partial<TuiContext> | undefined)?.ui?.router) return undefined;
  const ctx = given as TuiContext;
  const kit = await loadToolkit();
  const [view, setView] = kit?.createSignal<View | undefined>(undefined) ?? [() => undefined, () => {}];
  const canvas: Canvas | undefined = kit && {
    kit,
    view,
    colour: (tone) => colourOf(ctx, tone),
    size: () => ctx.renderer,
  };
  const screen = createScreen(ctx, canvas, () => keys.prompt);
  // A terminal that cannot say what is on its screen stays away, and its server keeps the name on the last prompt.
  const seek = (): void => void (kit && findServer(ctx, terminal).catch(() => {}));
  const terminal: TuiClient = new TuiClient(screen, seek, setView);
  const keys: PromptKeys = new PromptKeys(terminal, screen, {
    // A dialog takes the focus from the prompt.
    focused: () => ctx.renderer.currentFocusedRenderable,
    slashNames: () => slashNamesOf(ctx),
  });
  const stops = [() => terminal.connection.close()];

  optional("single Enter", () => bindKeys(ctx, keys, terminal));
  optional("whole pastes", () => stops.push(catchPastes(ctx.renderer, keys)));
  optional("answers from the server", () => stops.push(followNotices(ctx, terminal, screen)));
  if (canvas) {
    optional("badge or sidebar", () => {
      ctx.ui.slot({ append: "prompt.footer", render: () => badge(canvas) });
      ctx.ui.slot({ append: "sidebar.content", render: () => sidebar(canvas) });
    });
    optional("way to the server", () => {
      stops.push(followRoute(ctx, canvas.kit, terminal));
      stops.push(ctx.data.on("server.connected", seek));
      // The host shows a new session before its server has it.
      stops.push(
        ctx.data.on("session.created", ({ data }) =>
          terminal.connection.created(created.safeParse(data).data?.sessionID ?? ""),
        ),
      );
    });
  }
  return () => {
    for (const stop of stops) stop();
  };
}
