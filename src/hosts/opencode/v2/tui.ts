import { z } from "zod";
import type { Feature } from "../../../api/feature.js";
import { commandResult } from "../../../api/terminal.js";
import { ignore } from "../../../util/errors.js";
import { makePrintable } from "../../../util/text.js";
import type { TuiClient } from "../tui/client.js";
import type { PromptKeys } from "../tui/keys.js";
import { address } from "../tui/protocol.js";
import { type CommandRow, startTui } from "../tui/start.js";
import { renderBadge, renderNeedLine, renderSidebar } from "../tui/team-widgets.js";
import { setUpOptional } from "../tui/toolkit.js";
import type { Colour } from "../tui/widgets.js";
import type { RawEvent } from "./api.js";
import { RPC } from "./rpc.js";
import { createDialogs } from "./screen.js";
import type { KeyCommand, TuiContext } from "./tui-api.js";

const found = z.object({ address });
const notice = z.object({ text: z.string(), sessionID: z.string().optional(), isNews: z.boolean().optional() });
const created = z.object({ sessionID: z.string() });

function pickColour({ theme: { text } }: TuiContext, name: Colour): unknown {
  if (name === "text") return text.base;
  return name === "muted" ? text.muted : text.feedback[name === "accent" ? "info" : name].base;
}

/** A worker may have a directory of its own, but a look at it leaves the terminal with its parent. */
function findRootDirectory(ctx: TuiContext, sessionId: string): string | undefined {
  const session = ctx.data.session.get(sessionId);
  return (session?.parentID && findRootDirectory(ctx, session.parentID)) || session?.location.directory;
}

/** The directory on screen, which has its own instance of our server entry. Undefined while a session is loading. */
function findDirectory(ctx: TuiContext): string | undefined {
  const route = ctx.ui.router.current();
  if (route.type === "session") return findRootDirectory(ctx, route.sessionID);
  return (ctx.location ?? ctx.data.location.default()).directory;
}

function bindKeys({ keymap }: TuiContext, keys: PromptKeys, rows: CommandRow[]): void {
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
    commands: ["next", "prev"].map((direction) => ({
      id: `prompt.autocomplete.${direction}`,
      run: () => keys.browse(),
    })),
  }));
  const commands = rows.map(
    ({ name, description }): KeyCommand => ({
      id: `peermesh.${name}`,
      title: description,
      group: "Peers",
      palette: true,
      slash: { name, arguments: true },
      run: (words) => keys.pick(name, words),
    }),
  );
  keymap.layer(() => ({ mode: "global", commands }));
}

/** The host's commands are in its keymap, and the user's, with MCP prompts, on its server. */
function listSlashNames(ctx: TuiContext): string[] | undefined {
  const directory = findDirectory(ctx);
  if (directory === undefined || typeof ctx.keymap.commands !== "function") return undefined;
  return ctx.data.location.command
    .list({ directory })
    ?.map(({ name }) => name)
    .concat(ctx.keymap.commands().flatMap(({ slash }) => (slash ? [slash.name, ...(slash.aliases ?? [])] : [])));
}

/** Fits a text into a toast. */
function keepEnds(text: string): string {
  const lines = text.split("\n");
  return lines.length > 5 ? [...lines.slice(0, 2), "…", ...lines.slice(-2)].join("\n") : text;
}

function watchNotices(ctx: TuiContext, client: TuiClient): () => void {
  return ctx.client.rpc(RPC).events.on("notice", ({ data, location }) => {
    const { text, sessionID, isNews } = notice.safeParse(data).data ?? {};
    const route = ctx.ui.router.current();
    if (text === undefined) return;
    if (route.type === "session" && route.sessionID === sessionID) {
      // The notice of an older server has only the text.
      const result = commandResult.safeParse(data).data ?? commandResult.parse(text);
      // News comes at any moment, so a page for it would replace the user's dialog, such as the review of a plan.
      if (isNews) client.toast({ ...result, text: keepEnds(text) });
      else client.show({ ...result, text: makePrintable(text) }).catch(ignore("there is no other place to show it"));
    } else if (!sessionID && location?.directory === findDirectory(ctx)) client.toast({ text, tone: "warning" });
  });
}

export async function setup(features: readonly Feature[], given: unknown): Promise<(() => void) | undefined> {
  // Version 1 may call this too, with a context that has no screen.
  if (!(given as Partial<TuiContext> | undefined)?.ui?.router) return undefined;
  const ctx = given as TuiContext;
  const stops: (() => void)[] = [];
  const createdIds = new Set<string>();
  let served: string | undefined;
  const client = await startTui(features, {
    renderer: ctx.renderer,
    colour: (name) => pickColour(ctx, name),
    toast: (message, variant) => ctx.ui.toast?.show({ title: "peermesh", message, variant }),
    attention: ctx.attention,
    showSession: ctx.ui.router.navigate && ((sessionID) => ctx.ui.router.navigate?.({ type: "session", sessionID })),
    createDialogs: (canvas) => createDialogs(ctx, canvas),
    // A dialog takes the focus from the prompt.
    focused: () => ctx.renderer.currentFocusedRenderable,
    slashNames: () => listSlashNames(ctx),
    isHome: () => ctx.ui.router.current().type === "home",
    isAheadOfServer() {
      const route = ctx.ui.router.current();
      return route.type === "session" && !createdIds.has(route.sessionID);
    },
    submit: typeof ctx.keymap?.dispatch === "function" ? () => ctx.keymap.dispatch("prompt.submit") : undefined,
    bindKeys: (keys, rows) => bindKeys(ctx, keys, rows),
    addWidgets(canvas) {
      ctx.ui.slot({ append: "prompt.footer", render: () => renderBadge(canvas) });
      ctx.ui.slot({ append: "session.composer.top", render: () => renderNeedLine(canvas, 0) });
      ctx.ui.slot({ append: "home.footer", render: () => renderNeedLine(canvas, 2) });
      ctx.ui.slot({ append: "sidebar.content", render: () => renderSidebar(canvas) });
    },
    async seek(connection) {
      const directory = findDirectory(ctx);
      if (directory === undefined) return;
      const answer = found.parse(await ctx.client.rpc(RPC).address({}, { location: { directory } }));
      if (directory === findDirectory(ctx)) connection.connect(answer.address);
    },
    reportRoute(connection) {
      const route = ctx.ui.router.current();
      const directory = findDirectory(ctx);
      // A plugin's page leaves the name where it is.
      if (route.type === "plugin" || directory === undefined) return;
      if (directory !== served) connection.switchServer();
      served = directory;
      connection.show(route.type === "session" ? route.sessionID : null);
    },
    watchServer(connection, seek) {
      stops.push(ctx.data.on("server.connected", seek));
      // The host shows a new session before its server has it.
      const onCreated = ({ data }: RawEvent): void => {
        const sessionId = created.safeParse(data).data?.sessionID ?? "";
        createdIds.add(sessionId);
        connection.onSessionCreated(sessionId);
      };
      stops.push(ctx.data.on("session.created", onCreated));
    },
    onDispose: (stop) => stops.push(stop),
  });
  setUpOptional("answers from the server", () => stops.push(watchNotices(ctx, client)));
  return () => {
    for (const stop of stops) stop();
  };
}
