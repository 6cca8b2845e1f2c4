import { z } from "zod";
import { type ChildSessions, type Model, model, rule } from "../../../sessions/child-sessions.js";
import { nonce } from "../../../util/ids.js";
import { lazy } from "../../../util/lazy.js";
import { OWN_ID_PREFIX } from "../message-ids.js";
import type { Context } from "./api.js";

const rules = lazy(() => z.array(rule));
const ruledSession = lazy(() =>
  z.object({ agent: z.string().nullish(), model: model.nullish(), permissions: rules.nullish() }),
);
const messages = lazy(() => z.array(z.object({ model: model.optional().catch(undefined) })));
const agentList = lazy(() =>
  z.object({
    data: z.array(z.object({ id: z.string(), hidden: z.boolean().optional(), permissions: rules })),
  }),
);
const modelList = lazy(() => z.object({ data: z.array(model.omit({ variant: true })) }));

export function createChildSessions(ctx: Context): ChildSessions {
  const sessions = ctx.session;
  /** A session that runs on the default model names it only in its answers. */
  const findLastModel = async (sessionID: string): Promise<Model | undefined> =>
    messages.parse(await sessions.context({ sessionID })).findLast((message) => message.model)?.model;
  return {
    async readRights(sessionID, calling) {
      const [found, listed] = await Promise.all([sessions.get({ sessionID }), ctx.agent.list()]);
      const session = ruledSession.parse(found);
      return {
        agent: calling ?? session.agent ?? "",
        model: session.model ?? (await findLastModel(sessionID)),
        rules: session.permissions ?? [],
        agents: agentList
          .parse(listed)
          .data.map(({ id, hidden, permissions }) => ({ name: id, hidden: hidden === true, rules: permissions })),
      };
    },
    listModels: async () => modelList.parse(await ctx.model.list()).data,
    async create({ parent, title, agent, model, rules }) {
      return (await sessions.create({ parentID: parent, title, agent, model, permissions: rules })).id;
    },
    async start({ id: sessionID, directory }, text, ready) {
      // A child session starts in its parent's directory, whatever location it is given.
      if (directory !== ctx.location.directory) {
        await sessions.move({ sessionID, directory });
        await sessions.wait({ sessionID });
      }
      // The host stores an id once, so the second call only starts the turn.
      const prompt = { sessionID, id: `${OWN_ID_PREFIX}t${nonce()}`, text };
      await sessions.prompt({ ...prompt, resume: false });
      await ready();
      await sessions.prompt({ ...prompt, resume: true });
    },
    load: ({ directory }) => ctx.agent.list({ location: { directory } }),
    async interrupt({ id }) {
      await sessions.interrupt({ sessionID: id });
    },
    remove: ({ id }) => sessions.remove({ sessionID: id }),
  };
}
