import { z } from "zod";
import { PLAN_COMMAND } from "../../../features/messaging/commands.js";
import { PLANNER, PLANNER_PROMPT, PLANNER_TOOLS, type PlanHost } from "../../../features/plan/planner.js";
import { PlanDoor } from "../../../features/plan/start.js";
import type { Lodger } from "../lodger.js";
import { type Context, describe } from "./api.js";

type InSession = { sessionID: string };

interface Agent {
  mode: string;
  hidden: boolean;
  system?: string;
}

/** What /plan uses of the plugin API, beyond `Context`. */
interface PlanContext {
  agent: { transform(edit: (agents: { update(id: string, edit: (agent: Agent) => void): void }) => void): unknown };
  tool: { hook(name: "execute.before", run: (call: { tool: string; agent: string }) => void): unknown };
  session: {
    hook(name: "context", run: (request: { agent: string; tools: Record<string, unknown> }) => void): unknown;
    create(input: object): Promise<{ id: string }>;
    get(input: InSession): Promise<{ model?: object }>;
    switchModel(input: InSession & { model: object }): Promise<unknown>;
    prompt(input: InSession & { text: string }): Promise<unknown>;
    wait(input: InSession): Promise<unknown>;
    interrupt(input: InSession): Promise<unknown>;
    context(input: InSession): Promise<unknown>;
  };
}

const message = z.object({
  id: z.string(),
  type: z.string(),
  text: z.string().optional(),
  content: z.array(z.object({ type: z.string(), text: z.string().optional() })).optional(),
  finish: z.string().nullish(),
  error: z.object({ message: z.string() }).nullish(),
});
type Message = z.infer<typeof message>;

function textOf({ text, content = [] }: Message): string {
  return text ?? content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

function createPlanHost(ctx: Context, { session }: PlanContext, tell: PlanHost["tell"]): PlanHost {
  const said = async (sessionID: string): Promise<Message[]> =>
    z
      .array(z.unknown())
      .parse(await session.context({ sessionID }))
      .flatMap((one) => message.safeParse(one).data ?? [])
      .filter(({ type }) => type === "user" || type === "assistant");
  return {
    tell,
    async conversation(sessionID) {
      const messages = await said(sessionID);
      const undo = z
        .object({ revert: z.object({ messageID: z.string() }) })
        .safeParse(await session.get({ sessionID }));
      const end = messages.findIndex(({ id }) => id === undo.data?.revert.messageID);
      return (end < 0 ? messages : messages.slice(0, end)).map((one) => ({ role: one.type, text: textOf(one) }));
    },
    createPlanner: async (parentID, title) =>
      (await session.create({ parentID, title, agent: PLANNER, location: { directory: ctx.location.directory } })).id,
    async ask(sessionID, text, parentId) {
      const { model } = await session.get({ sessionID: parentId });
      if (model) await session.switchModel({ sessionID, model });
      await session.prompt({ sessionID, text });
      await session.wait({ sessionID });
      const answer = (await said(sessionID)).at(-1);
      if (answer?.type !== "assistant") throw new Error("the planner did not answer");
      if (answer.error) throw new Error(`the planner failed: ${answer.error.message}`);
      if (!answer.finish || answer.finish === "length" || answer.finish === "tool-calls")
        throw new Error("the planner's answer broke off");
      return textOf(answer);
    },
    stop: (sessionID) => session.interrupt({ sessionID }),
    inUndo: async (sessionID) => (await describe(ctx, sessionID))?.inUndo === true,
    prompt: (sessionID, text) => session.prompt({ sessionID, text }),
  };
}

/** Adds /plan and its planner. The allow-list is kept by hooks, since the user's permission rules outrank a plugin's. */
export async function registerPlan(ctx: Context, lodger: Lodger, tell: PlanHost["tell"]): Promise<void> {
  const api = ctx as unknown as PlanContext;
  const door = PlanDoor.open(lodger, ctx.location.directory, createPlanHost(ctx, api, tell));
  if (!door) return;
  await api.session.hook("context", ({ agent, tools }) => {
    if (agent !== PLANNER) return;
    for (const name of Object.keys(tools)) if (!PLANNER_TOOLS.includes(name)) delete tools[name];
  });
  await api.tool.hook("execute.before", ({ agent, tool }) => {
    if (agent === PLANNER && !PLANNER_TOOLS.includes(tool))
      throw new Error(`The planner can only read and search, so ${tool} is not available. Answer with the plan.`);
  });
  await api.agent.transform((agents) =>
    agents.update(PLANNER, (agent) => Object.assign(agent, { mode: "primary", hidden: true, system: PLANNER_PROMPT })),
  );
  await ctx.command.transform((commands) =>
    commands.add({
      ...PLAN_COMMAND,
      execute: async ({ sessionID, prompt }) => tell(sessionID, await door.command(sessionID, prompt.text)),
    }),
  );
}
