import { z } from "zod";
import { PLAN_COMMAND } from "../../../features/messaging/commands.js";
import { PLANNER, PLANNER_PROMPT, PLANNER_TOOLS, type PlanHost } from "../../../features/plan/planner.js";
import { type Choice, type Client, readSession, unwrap } from "./api.js";

/** The host runs `` !`cmd` `` in the filled template, and appends the words to one that has no placeholder. */
const TAKES_NO_WORDS = "$999999999";

/** The host's own rules, which the planner's blanket denial would otherwise replace. */
const SECRETS = { "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow" };

const rule = z.union([z.string().transform((action) => ({ "*": action })), z.record(z.string(), z.string())]);
const rules = z.union([z.string().transform((action) => ({ "*": { "*": action } })), z.record(z.string(), rule)]);

interface Config {
  command?: Record<string, object>;
  agent?: Record<string, object | undefined>;
  permission?: unknown;
}

/** The last rule that matches wins, so the user's limits on reading come again after the denial. */
function plannerPermissions(given: unknown): object {
  const users: Record<string, Record<string, string> | undefined> = rules.safeParse(given).data ?? {};
  const after = (name: string, defaults: object): [string, object] => {
    const own = { ...users["*"], ...users[name] };
    const kept = "*" in own ? [] : Object.entries(defaults).filter(([pattern]) => !(pattern in own));
    return [name, { ...Object.fromEntries(kept), ...own }];
  };
  return Object.fromEntries([
    ["*", "deny"],
    ...PLANNER_TOOLS.map((tool) => after(tool, { "*": "allow", ...(tool === "read" && SECRETS) })),
    after("external_directory", { "*": "ask" }),
  ]);
}

/** Adds /plan and its planner. False if the user has a /plan of their own. */
export function configurePlan(config: Config): boolean {
  if (config.command?.[PLAN_COMMAND.name]) return false;
  config.command ??= {};
  config.command[PLAN_COMMAND.name] = { description: PLAN_COMMAND.description, template: TAKES_NO_WORDS };
  config.agent ??= {};
  const permission = plannerPermissions(config.permission);
  config.agent[PLANNER] = { mode: "primary", hidden: true, prompt: PLANNER_PROMPT, permission };
  return true;
}

function textOf(parts: { type: string; text?: string; synthetic?: boolean; ignored?: boolean }[]): string {
  return parts
    .flatMap((part) => (part.type === "text" && !part.synthetic && !part.ignored ? part.text : []))
    .join("\n");
}

export function createPlanHost(
  client: Client,
  toChoice: (sessionId: string) => Promise<Choice>,
  tell: PlanHost["tell"],
): PlanHost {
  const { session } = client;
  return {
    tell,
    async conversation(id) {
      const messages = (await unwrap(session.messages({ path: { id }, query: { limit: 50 } }))) ?? [];
      const undone = z.object({ messageID: z.string() }).safeParse((await readSession(client, id))?.revert).data;
      const end = messages.findIndex(({ info }) => info.id === undone?.messageID);
      const standing = undone ? messages.slice(0, Math.max(end, 0)) : messages;
      return standing.map(({ info, parts }) => ({ role: info.role, text: textOf(parts) }));
    },
    async createPlanner(parentID, title) {
      const created = await unwrap(session.create({ body: { parentID, title } }));
      if (!created) throw new Error("this session no longer exists.");
      return created.id;
    },
    async ask(id, text, parentId) {
      const body = { ...(await toChoice(parentId)), agent: PLANNER, parts: [{ type: "text" as const, text }] };
      const answer = await unwrap(session.prompt({ path: { id }, body }));
      if (!answer) throw new Error("the planner's session was deleted");
      const { error, finish } = answer.info;
      if (error) throw new Error(`the planner failed: ${error.data.message ?? error.name}`);
      if (finish === "length" || finish === "tool-calls") throw new Error("the planner's answer broke off");
      return textOf(answer.parts);
    },
    stop: (id) => unwrap(session.abort({ path: { id } })),
    inUndo: async (id) => Boolean((await readSession(client, id))?.revert),
    prompt: async (id, text) =>
      unwrap(session.promptAsync({ path: { id }, body: { ...(await toChoice(id)), parts: [{ type: "text", text }] } })),
  };
}
