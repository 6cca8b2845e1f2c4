import { z } from "zod";
import type { ChildSessions, Rule } from "../../../sessions/child-sessions.js";
import { lazy } from "../../../util/lazy.js";
import { type Client, hostSession, toChoice, unwrap } from "./transcript.js";

const rules = lazy(() =>
  z
    .array(z.object({ permission: z.string(), pattern: z.string(), action: z.enum(["allow", "ask", "deny"]) }))
    .transform((all) =>
      all.map(({ permission, pattern, action }): Rule => ({ action: permission, resource: pattern, effect: action })),
    ),
);
const ruledSession = lazy(() => hostSession.extend({ permission: rules.nullish() }));
const agentList = lazy(() => z.array(z.object({ name: z.string(), hidden: z.boolean().nullish(), permission: rules })));
const providerList = lazy(() =>
  z.object({
    providers: z.array(z.object({ id: z.string(), models: z.record(z.string(), z.unknown()) })),
  }),
);

export function createChildSessions(client: Client, home: string): ChildSessions {
  const listAgents = (directory: string): Promise<unknown> => unwrap(client.app.agents({ query: { directory } }));
  return {
    async readRights(id, calling) {
      const [found, listed] = await Promise.all([unwrap(client.session.get({ path: { id } })), listAgents(home)]);
      const session = ruledSession.parse(found);
      return {
        agent: calling ?? session.agent ?? "",
        model: session.model,
        rules: session.permission ?? [],
        agents: agentList
          .parse(listed)
          .map(({ name, hidden, permission }) => ({ name, hidden: hidden === true, rules: permission })),
      };
    },
    async listModels() {
      const { providers } = providerList.parse(await unwrap(client.config.providers({ query: { directory: home } })));
      return providers.flatMap(({ id: providerID, models }) => Object.keys(models).map((id) => ({ providerID, id })));
    },
    async create({ parent, title, directory, agent, model, rules }) {
      const permission = rules.map(({ action, resource, effect }) => ({
        permission: action,
        pattern: resource,
        action: effect,
      }));
      const body = { parentID: parent, title, agent, model, permission };
      return hostSession.parse(await unwrap(client.session.create({ body, query: { directory } }))).id;
    },
    async start(child, text, ready) {
      const { id, directory } = child;
      // This makes the host load that directory, and our plugin in it, before the prompt arrives.
      await listAgents(directory);
      await ready();
      await unwrap(
        client.session.promptAsync({
          path: { id },
          query: { directory },
          body: { ...toChoice(child), parts: [{ type: "text", text }] },
        }),
      );
    },
    load: ({ directory }) => listAgents(directory),
    async interrupt({ id, directory }) {
      await unwrap(client.session.abort({ path: { id }, query: { directory } }));
    },
    remove: ({ id, directory }) => unwrap(client.session.delete({ path: { id }, query: { directory } })),
  };
}
