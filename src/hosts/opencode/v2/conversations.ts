import { z } from "zod";
import type { Conversations, HiddenAgent } from "../../../sessions/conversations.js";
import { lazy } from "../../../util/lazy.js";
import type { Context } from "./api.js";

const message = lazy(() =>
  z.object({
    id: z.string(),
    type: z.string(),
    text: z.string().optional(),
    content: z.array(z.object({ type: z.string(), text: z.string().optional() })).optional(),
    finish: z.string().nullish(),
    error: z.object({ message: z.string() }).nullish(),
  }),
);
type Message = z.infer<typeof message>;

function joinText({ text, content = [] }: Message): string {
  return text ?? content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

export function createConversations(ctx: Context, tell: Conversations["tell"]): Conversations {
  const { session } = ctx;
  const readMessages = async (sessionID: string): Promise<Message[]> =>
    z
      .array(z.unknown())
      .parse(await session.context({ sessionID }))
      .flatMap((one) => message.safeParse(one).data ?? [])
      .filter(({ type }) => type === "user" || type === "assistant");
  return {
    tell,
    async read(sessionID) {
      const messages = await readMessages(sessionID);
      const undo = z
        .object({ revert: z.object({ messageID: z.string() }) })
        .safeParse(await session.get({ sessionID }));
      const end = messages.findIndex(({ id }) => id === undo.data?.revert.messageID);
      return (end < 0 ? messages : messages.slice(0, end)).map((one) => ({ role: one.type, text: joinText(one) }));
    },
    async suggestTitle(sessionID, title) {
      if (!(await session.get({ sessionID })).title) await session.update({ sessionID, title });
    },
    createChild: async (parentID, title, agent) =>
      (await session.create({ parentID, title, agent: agent.name, location: { directory: ctx.location.directory } }))
        .id,
    async ask(sessionID, text, parentId, agent) {
      const { model } = await session.get({ sessionID: parentId });
      if (model) await session.switchModel({ sessionID, model });
      await session.prompt({ sessionID, text });
      await session.wait({ sessionID });
      const answer = (await readMessages(sessionID)).at(-1);
      if (answer?.type !== "assistant") throw new Error(`the ${agent.role} did not answer`);
      if (answer.error) throw new Error(`the ${agent.role} failed: ${answer.error.message}`);
      if (!answer.finish || answer.finish === "length" || answer.finish === "tool-calls")
        throw new Error(`the ${agent.role}'s answer broke off`);
      return joinText(answer);
    },
    stop: (sessionID) => session.interrupt({ sessionID }),
    prompt: (sessionID, text) => session.prompt({ sessionID, text }),
  };
}

/** Hooks enforce the list of tools, because the user's permission rules outrank a plugin's. */
export async function registerAgent(ctx: Context, hidden: HiddenAgent): Promise<void> {
  await ctx.session.hook("context", ({ agent, tools }) => {
    if (agent !== hidden.name) return;
    for (const name of Object.keys(tools)) if (!hidden.tools.includes(name)) delete tools[name];
  });
  await ctx.tool.hook("execute.before", ({ agent, tool }) => {
    if (agent === hidden.name && !hidden.tools.includes(tool)) throw new Error(hidden.explainRefusal(tool));
  });
  await ctx.agent.transform((agents) =>
    agents.update(hidden.name, (agent) =>
      Object.assign(agent, { mode: "primary", hidden: true, system: hidden.prompt }),
    ),
  );
}
