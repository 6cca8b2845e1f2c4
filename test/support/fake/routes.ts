/** The part of OpenCode 1's HTTP API that the plugin and the driver use. */
import { listAgents } from "./agents.js";
import type { Instance } from "./instance.js";
import type { FakeServer } from "./server.js";

interface Call {
  /** The path's `:session` and `:id`. */
  session?: string;
  id?: string;
  body: ReturnType<typeof JSON.parse>;
  query: URLSearchParams;
  server: FakeServer;
}

const ROUTES: Record<string, (instance: Instance, call: Call) => unknown> = {
  "POST /global/dispose": (_, { server }) => server.disposeInstances(),
  "POST /log": (_, { server, body }) => void server.logged.push(body.message),
  "POST /tui/show-toast": (_, { server, body }) => void server.toast(body.message),
  "GET /agent": ({ config }) => listAgents(config),
  "GET /config/providers": ({ config }) => ({
    providers: Object.keys(config.provider).map((id) => ({ id, models: config.provider[id].models })),
  }),
  "GET /command": ({ config }) => Object.keys(config.command ?? {}).map((name) => ({ name })),

  "GET /permission": ({ permissions }) => permissions.list(),
  "POST /permission/:id/reply": ({ permissions }, { id, body }) => permissions.reply(id, body.reply),
  "POST /session/:session/permissions/:id": ({ permissions }, { id, body }) => permissions.reply(id, body.response),

  "POST /session": ({ store, directory }, { body }) => store.create({ title: "New session", ...body, directory }),
  "GET /session/status": ({ turns }) => Object.fromEntries(turns.listBusy().map((id) => [id, { type: "busy" }])),
  "GET /session/:session": ({ store }, { session }) => store.get(session),
  "PATCH /session/:session": ({ store }, { session, body }) =>
    store.update(session, { ...body, time: { ...store.get(session).time, ...body.time } }),
  "DELETE /session/:session": ({ store }, { session }) => store.delete(session),
  "GET /session/:session/children": ({ store }, { session }) => store.listChildren(session),
  "GET /session/:session/message": ({ store }, { session, query }) =>
    store.listMessages(session).slice(-Number(query.get("limit"))),
  "GET /session/:session/message/:id": ({ store }, { session, id }) => store.getMessage(session, id),
  "POST /session/:session/revert": ({ store }, { session, body }) => store.update(session, { revert: body }),
  "POST /session/:session/unrevert": ({ store }, { session }) => store.update(session, { revert: undefined }),

  "POST /session/:session/message": ({ turns }, { session, body }) => turns.prompt(session, body),
  "POST /session/:session/prompt_async": ({ turns }, { session, body, server }) => {
    turns.prompt(session, body).catch((error) => server.logged.push(error.stack));
    return new Response(null, { status: 204 });
  },
  "POST /session/:session/abort": ({ turns }, { session }) => turns.abort(session),
  "POST /session/:session/summarize": ({ turns }, { session }) => turns.compact(session),
  "POST /session/:session/command": async (instance, { session, body }) => {
    const text = instance.config.command[body.command].template.replaceAll("$ARGUMENTS", () => body.arguments);
    const parts = [{ type: "text" as const, text }];
    await instance.callHook("command.execute.before", { ...body, sessionID: session }, { parts });
    return instance.turns.prompt(session, { parts });
  },
};

export function findRoute(method: string, path: string) {
  for (const [pattern, route] of Object.entries(ROUTES)) {
    const match = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(`${method} ${path}`);
    if (match) return { route, ids: { ...match.groups } };
  }
  throw new Error(`The fake host has no route ${method} ${path}. Add it to routes.ts and to the contract test.`);
}
