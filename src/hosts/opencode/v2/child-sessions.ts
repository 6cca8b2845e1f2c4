import { z } from "zod";
import type { ChildSessions, Model, Rule } from "../../../sessions/child-sessions.js";
import { nonce } from "../../../util/ids.js";
import { OURS } from "../message-ids.js";
import type { Context } from "./api.js";

type Named = { sessionID: string };

interface Children {
  create(input: {
    parentID: string;
    title: string;
    agent: string;
    model?: Model;
    permissions: Rule[];
  }): Promise<{ id: string }>;
  prompt(input: Named & { id: string; text: string; resume: boolean }): Promise<unknown>;
  context(input: Named): Promise<unknown>;
  move(input: Named & { directory: string }): Promise<unknown>;
  wait(input: Named): Promise<unknown>;
  interrupt(input: Named): Promise<unknown>;
  remove(input: Named): Promise<unknown>;
}

const rules = z.array(z.object({ action: z.string(), resource: z.string(), effect: z.enum(["allow", "ask", "deny"]) }));
const model = z.object({ providerID: z.string(), id: z.string(), variant: z.string().optional() });
const ruledSession = z.object({ agent: z.string().nullish(), model: model.nullish(), permissions: rules.nullish() });
const messages = z.array(z.object({ model: model.optional().catch(undefined) }));
const agentList = z.object({
  data: z.array(z.object({ id: z.string(), hidden: z.boolean().optional(), permissions: rules })),
});

export function createChildSessions(ctx: Context): ChildSessions {
  const sessions = ctx.session as Context["session"] & Children;
  /** A session that runs on the default model names it only in its answers. */
  const lastModel = async (sessionID: string): Promise<Model | undefined> =>
    messages.parse(await sessions.context({ sessionID })).findLast((message) => message.model)?.model;
  return {
    async readRights(sessionID, calling) {
      const [found, listed] = await Promise.all([sessions.get({ sessionID }), ctx.agent.list()]);
      const session = ruledSession.parse(found);
      return {
        agent: calling ?? session.agent ?? "",
        model: session.model ?? (await lastModel(sessionID)),
        rules: session.permissions ?? [],
        agents: agentList
          .parse(listed)
          .data.map(({ id, hidden, permissions }) => ({ name: id, hidden: hidden === true, rules: permissions })),
      };
    },
    async create({ parent, title, agent, model, rules }) {
      return (await sessions.create({ parentID: parent, title, agent, model, permissions: rules })).id;
    },
    async start({ id: sessionID, directory }, text, ready) {
      // A child is born in its parent's directory, whatever location it is given.
      if (directory !== ctx.location.directory) {
        await sessions.move({ sessionID, directory });
        await sessions.wait({ sessionID });
      }
      // The host stores an id once, so the second call only starts the turn.
      const prompt = { sessionID, id: `${OURS}t${nonce()}`, text };
      await sessions.prompt({ ...prompt, resume: false });
      await ready();
      await sessions.prompt({ ...prompt, resume: true });
    },
    async interrupt({ id }) {
      await sessions.interrupt({ sessionID: id });
    },
    async remove({ id }) {
      await sessions.remove({ sessionID: id });
    },
  };
}
